"""The chat completions that the LLM and gateway contracts ask for, and what makes a reply well formed."""

import json
from collections.abc import Mapping
from typing import Any

import pytest
from jsonschema import Draft202012Validator

Json = Mapping[str, Any]

TRACKING_NUMBER = "ZX-4821"
TOOL_NAME = "track_parcel"
# llama.cpp refuses a pattern that is not anchored.
_PARAMETERS = {
    "type": "object",
    "properties": {"tracking_number": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{4}$"}},
    "required": ["tracking_number"],
    "additionalProperties": False,
}
_TOOL = {
    "type": "function",
    "function": {"name": TOOL_NAME, "description": "Track a parcel: say where it is now.", "parameters": _PARAMETERS},
}


def text_request() -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": "Say hello in one short sentence."}]}


def tool_request() -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": f"Track my parcel {TRACKING_NUMBER}."}], "tools": [_TOOL]}


def message_of(completion: Json) -> Json:
    try:
        message = completion["choices"][0]["message"]
    except (LookupError, TypeError):
        message = None
    assert isinstance(message, Mapping), f"the reply has no choices[0].message: {completion!r:.300}"
    return message


def text_of(completion: Json) -> str:
    message = message_of(completion)
    assert not message.get("tool_calls"), f"expected an answer, but the model called a tool: {message!r:.300}"
    text = message.get("content")
    assert isinstance(text, str) and text.strip(), f"the reply has no text: {message!r:.300}"
    return text


def check_usage(completion: Json) -> None:
    usage = completion.get("usage") or {}
    for key in ("prompt_tokens", "completion_tokens"):
        count = usage.get(key)
        assert isinstance(count, int) and count > 0, f"usage.{key} is {count!r}, so no token limit can be checked"


def check_tool_call(completion: Json) -> None:
    """The reply to `tool_request` is one call that an agent could run."""
    message = message_of(completion)
    calls = message.get("tool_calls") or []
    assert calls, f"the reply has no tool_calls; its text is {message.get('content')!r:.300}"
    assert len(calls) == 1, f"expected one tool call, got {len(calls)}"
    assert calls[0].get("id"), "the tool call has no id, so its result cannot be sent back"
    function = calls[0].get("function") or {}
    assert function.get("name") == TOOL_NAME, f"the model called {function.get('name')!r}, which was not offered"
    text = function.get("arguments")
    assert isinstance(text, str), f"the arguments must be JSON text, not {type(text).__name__}"
    try:
        arguments = json.loads(text)
    except ValueError:
        pytest.fail(f"the arguments are not JSON: {text!r:.300}")
    problems = [error.message for error in Draft202012Validator(_PARAMETERS).iter_errors(arguments)]
    assert not problems, f"the arguments break the tool's schema: {'; '.join(problems)}"
    assert arguments["tracking_number"] == TRACKING_NUMBER, "the argument is not the one that the user gave"
