"""The JSON Schema of a suite, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from ..checks.registry import Registry
from .model import Suite

_SCALARS = {"type": ["string", "number", "boolean", "array", "null"]}


def suite_schema(registry: Registry) -> dict[str, Any]:
    references, schema = models_json_schema([(model, "validation") for model in (Suite, *registry.values())])
    definitions = schema["$defs"]
    checks = {key: references[check, "validation"] for key, check in registry.items()}
    checks["not"] = {"$ref": "#/$defs/AnyCheck"}
    checks["citations"] = {"anyOf": [checks["citations"], {"const": True}]}
    del definitions["Not"]
    one_check = {
        "type": "object",
        "properties": checks,
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    definitions["AnyCheck"] = {"anyOf": [one_check, {"enum": ["no_errors", "citations", "grounded"]}]}
    root = definitions.pop("Suite") | {
        "title": "spangate suite",
        "patternProperties": {"^x-": {}},
        "anyOf": [{"required": [key]} for key in ("cases", "checks", "aggregate")],
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_expand(root), "$defs": _expand(definitions)}


def _expand(node: Any) -> Any:
    """Write out the short forms that the models mark."""
    if isinstance(node, list):
        return [_expand(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("x-any-check"):
        return {"$ref": "#/$defs/AnyCheck"}
    full = {key: _expand(value) for key, value in node.items() if key not in ("x-or-one", "x-shorthand")}
    if node.get("x-or-one") and "items" in full:
        return {"anyOf": [full, full["items"]]}
    if shorthand := node.get("x-shorthand"):
        return {"anyOf": [full, {"allOf": [_SCALARS, full["properties"][shorthand]]}]}
    return full
