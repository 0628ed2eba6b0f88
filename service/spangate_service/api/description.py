"""The parts of the OpenAPI document that routes' signatures do not give, and the page that shows it."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from ..formats import MEDIA_TYPES
from ..request import AssertRequest
from .bodies import JSON, REPEATED, SINGLE, YAML

_SUITE = """\
name: billing
cases:
  - id: refund-invoice
    checks:
      - tool_called: {name: search, params: {query: {contains: invoice}}}
      - no_tool_called: delete_file
"""
_EXAMPLES = {
    "one session": {
        "suite": {"checks": [{"tool_called": "search"}, {"max_tokens": 4000}]},
        "session_ids": ["sess_a1b2c3d4"],
        "finished": True,
        "wait": 2,
    },
    "a run": {"suite": _SUITE, "run_id": "ci-481", "layers": ["behaviour"], "wait": 2},
    "stored traffic": {"suite": _SUITE, "service": "shop", "since": "24h", "sample": 500, "seed": 1, "wait": 0},
}
_REFERENCE = "#/components/schemas/{model}"
SUITE_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            JSON: {
                "schema": {"$ref": _REFERENCE.format(model="AssertRequest")},
                "examples": {name: {"value": value} for name, value in _EXAMPLES.items()},
            },
            YAML[0]: {"schema": {"type": "string"}, "example": _SUITE},
        },
    },
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "array", "items": {"type": "string"}}}
        for name in (*REPEATED, "config")
    ]
    + [{"name": name, "in": "query", "schema": {"type": "string"}} for name in SINGLE],
}
# What `?format=` gives in place of a report's JSON.
OTHER_FORMATS: dict[str, Any] = {"content": {kind: {} for kind in MEDIA_TYPES.values() if kind != JSON}}
_PAGE = """<!doctype html><html lang="en"><title>spangate API</title><link rel="icon" href="data:,">
<link rel="stylesheet" href="/docs/assets/swagger-ui.css"><div id="api"></div>
<script src="/docs/assets/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "/openapi.json", dom_id: "#api", validatorUrl: null})</script></html>"""


def describe(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        if "security" not in document:
            schema = AssertRequest.model_json_schema(ref_template=_REFERENCE)
            components = document.setdefault("components", {})
            components["schemas"] = components.get("schemas", {}) | schema.pop("$defs") | {"AssertRequest": schema}
            components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{}, {"token": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    app.add_route("/docs", lambda _: HTMLResponse(_PAGE, headers={"X-Frame-Options": "DENY"}), include_in_schema=False)
    # Swagger UI from an installed package: FastAPI's own page would load it from another site.
    spec = find_spec("fastapi_swagger")
    assert spec and spec.origin
    app.mount("/docs/assets", StaticFiles(directory=Path(spec.origin).parent / "resources"))
