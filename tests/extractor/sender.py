"""Spans and log records in any dialect, and what spangate makes of them."""

import json

from spangate_extractor import Telemetry, extract
from spangate_extractor.otlp_json import logs_from_json, traces_from_json
from tests.kit.traces import MS, Trace, any_value, key_values, messages


def structured(value):
    """An OTLP value that keeps its objects as key-value lists."""
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [structured(item) for item in value]}}
    return {} if value is None else any_value(value)


def pairs(attributes):
    return [{"key": key, "value": structured(value)} for key, value in attributes.items() if value is not None]


class Sender(Trace):
    """A trace under a root that no dialect knows, unless `root` gives its attributes. `start` is in milliseconds.

    Objects among the attributes are sent as JSON text, as most instrumentations do.
    """

    def __init__(self, session="s1", *, name="request", root=None, scope="app", resource=None, start=None):
        super().__init__(session, resource=resource)
        self.scope, self.logs = scope, []
        self.root["name"] = name
        if start is not None:
            self._now = (start + 1) * MS
            self.root.update(startTimeUnixNano=str(start * MS), endTimeUnixNano=str(self._now))
        self.root["attributes"] = key_values(_encoded({"session.id": session} | (root or {})))

    def span(self, name, attributes, *, scope=None, events=(), fields=None, **options):
        span = super().span(name, _encoded(attributes), **options)
        span.update(fields or {}, scope=scope)
        for event in events:
            self.event(span, *event)
        return span

    def agent(self, name, attributes=None, *, input=None, output=None, **options):
        own = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": name,
            "gen_ai.input.messages": messages("user", input),
            "gen_ai.output.messages": messages("assistant", output),
        }
        return self.span(f"invoke_agent {name}", own | (attributes or {}), **options)

    def event(self, span, name, attributes):
        event = {"name": name, "timeUnixNano": span["startTimeUnixNano"], "attributes": pairs(attributes)}
        span.setdefault("events", []).append(event)

    def log(self, span, name, attributes=None, body=None):
        log = {"eventName": name, "attributes": pairs(attributes or {}), "body": structured(body)}
        log["timeUnixNano"] = str(int((span or self.root)["startTimeUnixNano"]) + len(self.logs))
        self.logs.append(log | ({"traceId": span["traceId"], "spanId": span["spanId"]} if span else {}))

    def document(self, spans=None):
        chosen = self.spans if spans is None else spans
        scopes = [{"scope": {"name": span.get("scope") or self.scope}, "spans": [span]} for span in chosen]
        return {"resourceSpans": [{"resource": {"attributes": key_values(self.resource)}, "scopeSpans": scopes}]}

    def log_request(self):
        return logs_from_json({"resourceLogs": [{"scopeLogs": [{"logRecords": self.logs}]}]})[0]

    def send(self, embedded):
        embedded.send("traces", self.protobuf())
        if self.logs:
            embedded.send("logs", self.log_request().SerializeToString())


def _encoded(attributes):
    def holds_objects(value):
        return isinstance(value, dict) or (isinstance(value, list) and any(map(holds_objects, value)))

    return {key: json.dumps(value) if holds_objects(value) else value for key, value in attributes.items()}


def during(span, other, *, inset=1):
    """Move a span inside another's time."""
    span["startTimeUnixNano"] = str(int(other["startTimeUnixNano"]) + inset * MS)
    span["endTimeUnixNano"] = str(int(other["endTimeUnixNano"]) - inset * MS)
    return span


def record_of(*senders):
    telemetry = Telemetry()
    for sender in senders:
        request, unreadable = traces_from_json(sender.document())
        assert not unreadable
        telemetry.add_spans(request.resource_spans)
        telemetry.add_logs(sender.log_request().resource_logs)
    return extract(telemetry, senders[0].session)


def calls(record, *fields):
    """Each tool call's name, or a tuple of its name and these fields."""
    return [(c.name, *(getattr(c, f) for f in fields)) if fields else c.name for c in record.tool_calls or ()]


def tokens(record):
    return record.usage.input_tokens, record.usage.output_tokens


def gaps(record):
    return {gap.kind: gap for gap in record.gaps}


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def asks(call_id, name, arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}]}


def answers(call_id, response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}
