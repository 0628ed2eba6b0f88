"""Python reprs, which some tracers record in place of JSON. They are parsed and never evaluated."""

import ast
import re
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

_LONGEST = 100_000
_OBJECT = re.compile(r"\[?[A-Z][\w.]*\(\s*\w+=|\[?<[\w.]+ object at ")
# A quoted text, or else a value that has no repr to read, such as <dict: 10 keys>.
_OPAQUE = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<==)<[^<>]{1,200}>""")
_UNREADABLE = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, PydanticSerializationError)


def is_object_repr(text: str) -> bool:
    """Such as `Response(message=...)`."""
    return _OBJECT.match(text) is not None


def read_repr(text: str) -> Any:
    """The data that a repr spells, with each `Class(field=...)` as an object. Else the text itself."""
    if len(text) > _LONGEST:
        return text
    source = _OPAQUE.sub(lambda match: match[1] or "'<REDACTED>'", text) if "=<" in text else text
    try:
        return from_json(to_json(_value(ast.parse(source.strip(), mode="eval").body)))
    except _UNREADABLE:
        return text


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(args=[], keywords=[_, *_] as fields):
            return {field.arg: _value(field.value) for field in fields}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {key and ast.literal_eval(key): _value(value) for key, value in zip(keys, values, strict=True)}
    return ast.literal_eval(node)
