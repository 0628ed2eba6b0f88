"""Chat messages in any vendor's shape, read into one.

The shape follows the model API or framework (OpenAI, Anthropic, Gemini, Bedrock, LangChain, Vercel, OTel),
not the instrumentation that carries it, so every dialect shares this reader.
"""

from dataclasses import dataclass, field
from typing import Any

from .content import as_text, decode, first, label, obscured, shown

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "aimessagechunk": "assistant",
    "chatbot": "assistant",
    "developer": "system",
    "function": "tool",
}
_LANGCHAIN_TYPES = frozenset({"human", "ai", "system", "tool", "AIMessageChunk"})
_CONTAINERS = ("messages", "choices", "generations", "candidates", "contents", "output", "message", "input")
_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "refusal"})
_REQUEST_ENDINGS = ("_call", "-call", "tool_use")
_RESULT_ENDINGS = ("_call_response", "tool_result", "tool-result", "_call_output")
_STANDARD_ROLES = frozenset({"system", "user", "assistant", "tool"})
_STANDARD_KEYS = frozenset({"role", "parts", "finish_reason"})
_DEEPEST = 8


@dataclass(slots=True)
class Request:
    """A tool call as the model asked for it."""

    name: str | None
    call_id: str | None
    arguments: Any


@dataclass(slots=True)
class Result:
    """A tool's result as it was handed back to the model."""

    call_id: str | None
    name: str | None
    value: Any
    failed: bool | None = None


@dataclass(slots=True)
class Message:
    role: str
    text: str | None = None
    # It has text, or content of an unknown kind, that was not captured.
    withheld: bool = False
    # Its parts are visible, so a request among them would be seen.
    parts_shown: bool = True
    requests: list[Request] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    @property
    def from_user(self) -> bool:
        """Several APIs send tool results under the user's role."""
        return self.role == "user" and not self.results


def read_messages(value: Any, role: str) -> list[Message] | None:
    """The messages in a value, or None when it holds none. `role` is for those that state none."""
    found: list[Message] = []
    _collect(decode(value), role, found, 0)
    return found or None


def read_message(body: dict[str, Any], role: str) -> Message:
    stated = body.get("role") or body.get("type")
    role = stated.lower() if isinstance(stated, str) and stated != "message" else role
    message = Message(_ROLES.get(role, role))
    content = first(body, "parts", "content", "blocks")
    texts: list[Any] = []
    if shown(content) is None and content is not None:
        message.withheld, message.parts_shown = True, False
    elif isinstance(content, list):
        for part in content:
            _read_part(part, message, texts)
    elif isinstance(content, dict) and message.role != "tool":
        _read_part(content if "type" in content or "text" in content else as_text(content), message, texts)
    elif content is not None:
        texts.append(content)
    if refusal := body.get("refusal"):
        texts.append(refusal)
    if texts:
        readable = [as_text(text) for text in texts if shown(text) is not None]
        message.text = "".join(readable) or None
        message.withheld |= len(readable) < len(texts)
    _read_listed_calls(body, message)
    if message.role == "tool" and not message.results:
        value = content if isinstance(content, dict) or message.text is None else message.text
        failed = True if body.get("status") == "error" else None
        message.results.append(Result(label(first(body, "tool_call_id", "id")), label(body.get("name")), value, failed))
        message.text = None
    if content is None and not message.requests and message.text is None:
        message.withheld, message.parts_shown = True, False
    return message


def text_message(value: Any, role: str) -> list[Message] | None:
    """One message from plain text."""
    return [Message(role, value)] if isinstance(value, str) and value and shown(value) else None


def last_text(messages: list[Message] | None, role: str) -> str | None:
    for message in reversed(messages or ()):
        if message.role == role and not message.results:
            return None if message.withheld or message.requests else message.text
    return None


def tool_names(definitions: Any) -> list[str]:
    """The names in a list of tool definitions."""
    definitions = decode(definitions)
    names = []
    for definition in definitions if isinstance(definitions, list) else ():
        definition = decode(definition)
        if isinstance(definition, dict):
            inner = first(definition, "function", "toolSpec")
            definition = (inner if isinstance(inner, dict) else definition).get("name")
        if name := label(definition):
            names.append(name)
    return names


def _standard_message(body: Any) -> Message | None:
    """The commonest message, OpenTelemetry's with one part, or None for any other.

    Each model input repeats the history, so most of a session's reading is spent here.
    """
    try:
        role, (part,) = body["role"], body["parts"]
        kind = part["type"]
        if role not in _STANDARD_ROLES or not body.keys() <= _STANDARD_KEYS:
            return None
        if kind == "text" and role != "tool" and isinstance(text := part["content"], str) and label(text):
            return Message(role, text)
        if kind == "tool_call" and role == "assistant" and len(part) == 4:
            return Message(role, requests=[Request(label(part["name"]), label(part["id"]), part["arguments"])])
        if kind == "tool_call_response" and len(part) == 3 and isinstance(response := part["response"], str):
            return Message(role, results=[Result(label(part["id"]), None, response)])
    except (KeyError, TypeError, ValueError):
        pass
    return None


def _collect(node: Any, role: str, found: list[Message], depth: int) -> None:
    if depth > _DEEPEST:
        return
    if isinstance(node, list):
        if len(node) == 2 and node[0] in ("user", "human") and isinstance(node[1], str):
            found.append(Message("user", node[1]))
            return
        for item in node:
            if message := _standard_message(item):
                found.append(message)
            else:
                _collect(item, role, found, depth + 1)
        return
    if not isinstance(node, dict):
        return
    kind = label(node.get("type")) or ""
    if "role" in node or "parts" in node:
        found.append(read_message(node, role))
    elif isinstance(inner := node.get("kwargs" if "lc" in node else "data"), dict) and kind:
        _collect(inner, role, found, depth + 1)
    elif kind in _LANGCHAIN_TYPES or kind == "message" or "tool_calls" in node:
        found.append(read_message(node, role))
    elif kind in _TEXT_TYPES or kind.endswith(_REQUEST_ENDINGS + _RESULT_ENDINGS):
        # The Responses API lists calls and results beside messages, and Anthropic's content may come bare.
        found.append(read_message({"parts": [node]}, "tool" if kind.endswith(_RESULT_ENDINGS) else role))
    elif isinstance(content := node.get("content"), dict):
        _collect(content, role, found, depth + 1)
    elif (inner := first(node, *_CONTAINERS)) is not None:
        _collect(inner, role, found, depth + 1)
    elif depth and isinstance(text := node.get("text"), str) and ("finish_reason" in node or "generation_info" in node):
        found.append(Message(role, text))


def _read_listed_calls(body: dict[str, Any], message: Message) -> None:
    """Calls beside the content. LangChain repeats there the ones that the content already holds."""
    listed: list[Any] = []
    for key in ("tool_calls", "invalid_tool_calls", "function_call"):
        if calls := body.get(key):
            calls = decode(calls)
            listed += calls if isinstance(calls, list) else [calls]
    if not listed and isinstance(extra := body.get("additional_kwargs"), dict):
        listed = calls if isinstance(calls := extra.get("tool_calls"), list) else []
    if listed:
        requests = [_request(call if isinstance(call, dict) else {}) for call in listed]
        ids = {request.call_id for request in requests}
        message.requests = [request for request in message.requests if request.call_id not in ids] + requests


def _read_part(part: Any, message: Message, texts: list[Any]) -> None:
    if not isinstance(part, dict):
        texts.append(part)
        return
    kind = label(part.get("type") or part.get("block_type")) or ""
    if kind in _TEXT_TYPES:
        texts.append(first(part, "content", "text", "refusal"))
    elif kind.endswith(_RESULT_ENDINGS):
        message.results.append(_result(part))
    elif kind.endswith(_REQUEST_ENDINGS) or kind == "function":
        request = _request(part)
        if request.name is None and kind.endswith("_call") and not kind.endswith(("tool_call", "function_call")):
            request.name = kind.removesuffix("_call")  # a provider's own tool, such as web_search_call
        message.requests.append(request)
    elif isinstance(call := first(part, "function_call", "functionCall", "toolUse"), dict):
        message.requests.append(_request(call))
    elif isinstance(answer := first(part, "function_response", "functionResponse", "toolResult"), dict):
        message.results.append(_result(answer))
    elif not kind and part.get("text") is not None and not part.get("thought"):
        texts.append(part["text"])
    elif obscured(kind) or (not kind and any(isinstance(value, str) and obscured(value) for value in part.values())):
        message.withheld, message.parts_shown = True, False


def _request(call: dict[str, Any]) -> Request:
    inner = first(call, "function", "custom")
    inner = inner if isinstance(inner, dict) else call
    return Request(
        label(first(inner, "name", "toolName")),
        label(first(call, "call_id", "toolCallId", "toolUseId", "id")),
        first(inner, "arguments", "input", "args", "action", "server_tool_call"),
    )


def _result(part: dict[str, Any]) -> Result:
    value = first(part, "response", "result", "output", "content", "server_tool_call_response")
    failed = part.get("is_error") is True or part.get("status") == "error"
    if isinstance(value, dict) and value.keys() == {"type", "value"}:  # Vercel
        failed, value = str(value["type"]).startswith("error"), value["value"]
    return Result(
        label(first(part, "tool_use_id", "call_id", "toolCallId", "toolUseId", "id")),
        label(first(part, "name", "toolName")),
        value,
        failed or None,
    )
