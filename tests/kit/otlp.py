"""OTLP requests by hand, for what an exporter would not send or would not show of the answer."""

import time

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spangate_extractor.otlp_json import logs_from_json
from tests.kit.traces import key_values

PROTOBUF, JSON = "application/x-protobuf", "application/json"
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def post(server, body, kind=PROTOBUF, coding="identity", path="/v1/traces", **headers):
    return server.http.post(path, content=body, headers={"Content-Type": kind, "Content-Encoding": coding} | headers)


def channel(address):
    # Never through a proxy, and never on a connection that another test opened.
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)])


def export(address, body, **options):
    """Spans over gRPC."""
    with channel(address) as opened:
        return ExportTraceServiceResponse.FromString(opened.unary_unary(EXPORT)(body, timeout=60, **options))


def log_record(name, body=None, attributes=None, span=None):
    record = {"eventName": name, "timeUnixNano": str(time.time_ns()), "attributes": key_values(attributes or {})}
    record |= {"body": {"stringValue": body}} if body else {}
    return record | ({"traceId": span["traceId"], "spanId": span["spanId"]} if span else {})


def log_document(*records, resource=None):
    scope = {"logRecords": list(records)}
    return {"resourceLogs": [{"resource": {"attributes": key_values(resource or {})}, "scopeLogs": [scope]}]}


def log_protobuf(*records, resource=None):
    return logs_from_json(log_document(*records, resource=resource))[0].SerializeToString()


def nested(depth):
    """An attribute's value, in OTLP/JSON."""
    value = {"stringValue": "core"}
    for _ in range(depth):
        value = {"arrayValue": {"values": [value]}}
    return value


def field(number, content):
    """A length-delimited protobuf field."""
    head, size = bytearray([number << 3 | 2]), len(content)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content


def stored_span_ids(server, trace):
    answer = server.http.get(f"/traces/{trace.trace_id}")
    return [] if answer.status_code == 404 else sorted(span["span_id"] for span in answer.json()["spans"])


def span_ids(trace):
    return sorted(span["spanId"] for span in trace.spans)
