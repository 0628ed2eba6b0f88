"""Small traces in the OpenTelemetry GenAI conventions, as OTLP/JSON."""

import json
import secrets
import time

from spangate_extractor.otlp_json import traces_from_json

MS = 1_000_000


def any_value(value):
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"stringValue": value}


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def messages(role, text=None, parts=()):
    parts = [*([{"type": "text", "content": text}] if text is not None else []), *parts]
    return json.dumps([{"role": role, "parts": parts}]) if parts else None


class Trace:
    """One exchange of an agent. Steps follow each other in the order in which they are added.

    None leaves a value out, as with content capture off. Each method gives its span, a dictionary to change at will.
    """

    def __init__(self, session="s1", input="Hello", output="Done.", *, agent="support", attributes=None, resource=None):
        self.session, self.trace_id, self.spans = session, secrets.token_hex(16), []
        self.resource = {"service.name": "shop"} | (resource or {})
        self._now, self.root = time.time_ns(), None
        own = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": session,
            "gen_ai.input.messages": messages("user", input),
            "gen_ai.output.messages": messages("assistant", output),
        }
        self.root = self.span(f"invoke_agent {agent}", own | (attributes or {}), ms=1)

    def span(self, name, attributes, *, parent=None, ms=10, error=None):
        parent = parent or self.root
        span = {
            "traceId": self.trace_id,
            "spanId": secrets.token_hex(8),
            "parentSpanId": parent["spanId"] if parent else "",
            "name": name,
            "startTimeUnixNano": str(self._now),
            "endTimeUnixNano": str(self._now + ms * MS),
            "attributes": key_values(attributes),
            "status": {"code": 2, "message": error} if error else {},
        }
        self._now += ms * MS
        for outer in filter(None, (parent, self.root)):
            outer["endTimeUnixNano"] = str(self._now)
        self.spans.append(span)
        return span

    def turn(self, *requests, text="…", tokens=(10, 5), model="model-a", attributes=None, **options):
        """A model call. Each request is a call id, a tool's name and its arguments."""
        parts = [{"type": "tool_call", "id": id, "name": name, "arguments": given} for id, name, given in requests]
        own = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model,
            "gen_ai.output.messages": messages("assistant", None if parts else text, parts),
            "gen_ai.usage.input_tokens": tokens and tokens[0],
            "gen_ai.usage.output_tokens": tokens and tokens[1],
        }
        return self.span(f"chat {model}", own | (attributes or {}), **options)

    def tool(self, name, arguments=None, result=None, *, call_id=None, attributes=None, **options):
        """A tool's span alone."""
        own = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
            "gen_ai.tool.call.result": result if result is None or isinstance(result, str) else json.dumps(result),
        }
        return self.span(f"execute_tool {name}", own | (attributes or {}), **options)

    def call(self, name, arguments=None, result="ok", **options):
        """A turn that asks for one tool, then that tool's span."""
        call_id, arguments = f"call_{secrets.token_hex(4)}", arguments or {}
        self.turn((call_id, name, arguments), parent=options.get("parent"))
        return self.tool(name, arguments, result, call_id=call_id, **options)

    def retrieval(self, query, documents, *, attributes=None, **options):
        """Each document is a dictionary with any of id, source, score and content."""
        own = {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.retrieval.query.text": query,
            "gen_ai.retrieval.documents": None if documents is None else json.dumps(documents),
        }
        return self.span("retrieval", own | (attributes or {}), **options)

    def document(self, spans=None):
        scope = {"spans": self.spans if spans is None else spans}
        return {"resourceSpans": [{"resource": {"attributes": key_values(self.resource)}, "scopeSpans": [scope]}]}

    def protobuf(self, spans=None):
        return traces_from_json(self.document(spans))[0].SerializeToString()


def calling(*tools, session="s1", **options):
    """A trace that calls these tools, one a turn, and then answers. Each is a name, or a name and its arguments."""
    trace = Trace(session, **options)
    for tool in tools:
        trace.call(*([tool] if isinstance(tool, str) else tool))
    trace.turn(text=options.get("output", "Done."))
    return trace
