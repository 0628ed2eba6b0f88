"""Claude Code and the Claude Agent SDK. Arguments and answers travel in log records."""

import re
from typing import Any

from ..content import CUT, decode, first, label, shown
from ..messages import Message, text_message
from ..sighting import Sighting
from ..telemetry import Event, Span
from .base import Dialect

_PREFIX = "claude_code."
_LONGEST_VALUE = 512
_LONGEST_RESULT = 60_000
_CUT_NOTE = re.compile(r"(?:…|\.\.\.)?\s*\[(?:\d+ chars|(?i:truncated)[^\]]{0,60})\]$")


class ClaudeCode(Dialect):
    name = "claude-code"
    content_fix = (
        "set OTEL_LOG_USER_PROMPTS, OTEL_LOG_ASSISTANT_RESPONSES, OTEL_LOG_TOOL_DETAILS and OTEL_LOG_TOOL_CONTENT "
        "to 1, and OTEL_LOGS_EXPORTER to otlp"
    )
    always_emits_tool_spans = True
    exclusive = True

    def read(self, span: Span) -> Sighting | None:
        if not span.name.startswith(_PREFIX):
            return None
        get = span.attributes.get
        seen = Sighting("inner", agent=label(get("agent_id")))
        match span.name.removeprefix(_PREFIX):
            case "interaction":
                seen.kind, seen.inputs = "workflow", text_message(get("user_prompt"), "user")
                seen.outputs = _answers(span)
            case "llm_request":
                _read_model(span, seen)
            case "tool":
                _read_tool(span, seen)
            # The tool span's own status is always unset: its children tell how it went.
            case "tool.execution":
                seen.decides_parent = "success" in span.attributes or None
                seen.failed, seen.error = get("success") in (False, "false") or None, label(get("error"))
            case "tool.blocked_on_user" if get("decision") == "reject":
                seen.decides_parent, seen.failed, seen.error = True, True, "permission was refused"
        return seen

    def span_key(self, span: Span) -> str | None:
        if span.name == "claude_code.tool":
            return label(first(span.attributes, "tool_use_id", "gen_ai.tool.call.id"))
        return label(span.attributes.get("request_id")) if span.name == "claude_code.llm_request" else None

    def log_key(self, log: Event) -> str | None:
        key = {"tool_result": "tool_use_id", "assistant_response": "request_id"}.get(log.name.removeprefix(_PREFIX))
        return label(log.attributes.get(key)) if key else None


def _logs(span: Span, name: str) -> list[Event]:
    return [event for event in span.events if event.name.removeprefix(_PREFIX) == name]


def _answers(span: Span) -> list[Message] | None:
    texts = [shown(log.attributes.get("response")) for log in _logs(span, "assistant_response")]
    # The log holds the text alone, so it does not show whether tools were requested too.
    return [
        Message("assistant", _marked(text, None), parts_shown=False) for text in texts if isinstance(text, str)
    ] or None


def _read_model(span: Span, seen: Sighting) -> None:
    attributes = span.attributes
    seen.kind, seen.provider = "model", label(attributes.get("gen_ai.system"))
    seen.model = label(first(attributes, "model", "gen_ai.request.model"))
    seen.response_id = label(first(attributes, "gen_ai.response.id", "request_id"))
    seen.input_tokens = seen.count(attributes, "input_tokens")
    seen.output_tokens = seen.count(attributes, "output_tokens")
    seen.cached_tokens = seen.count(attributes, "cache_read_tokens")
    seen.cache_write_tokens = seen.count(attributes, "cache_creation_tokens")
    seen.add_cache_to_input()
    seen.failed = attributes.get("success") in (False, "false") or None
    seen.outputs = _answers(span)


def _read_tool(span: Span, seen: Sighting) -> None:
    attributes = span.attributes
    seen.kind, seen.name = "tool", label(first(attributes, "tool_name", "gen_ai.tool.name"))
    seen.call_id = label(first(attributes, "tool_use_id", "gen_ai.tool.call.id"))
    seen.undecided = True
    for log in _logs(span, "tool_result"):
        seen.arguments = _marked(decode(log.attributes.get("tool_input")), _LONGEST_VALUE)
        if "success" in log.attributes:
            seen.undecided, seen.failed = None, log.attributes["success"] in (False, "false") or None
            seen.error = label(log.attributes.get("error"))
    if output := span.event("tool.output"):
        seen.result = _marked(first(output.attributes, "output", "content", "result"), _LONGEST_RESULT)


def _marked(value: Any, limit: int | None) -> Any:
    """The value, with a mark on each text that reached the length at which Claude Code cuts."""
    if isinstance(value, dict):
        return {key: _marked(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item, limit) for item in value]
    if isinstance(value, str) and (_CUT_NOTE.search(value[-80:]) or (limit and len(value) >= limit)):
        return value[:-80] + _CUT_NOTE.sub("", value[-80:]) + CUT
    return value
