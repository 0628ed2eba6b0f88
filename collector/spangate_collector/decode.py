"""A request body into a request, leaving out the items that cannot be read."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import zstandard
from google.protobuf.message import DecodeError

from spangate_extractor.otlp_json import MalformedError, Unreadable

from .errors import TooLargeError, UndecodableError, UnsupportedError
from .signals import LOGS, METRICS, Signal
from .wire import Envelope, LogHead, SpanHead

DEFAULT_LIMIT = 64 * 2**20
MOST_ITEMS = 200_000
# Each JSON object or array costs about a hundred bytes of memory, however few it takes to write.
MOST_JSON_CONTAINERS = 4_000_000

# How to start inflating, and how much input to give at once: at the best ratio that yields about 8 MiB.
_CODINGS: dict[str, tuple[Callable[[], Any], int]] = {
    "gzip": (lambda: zlib.decompressobj(wbits=31), 8192),
    "deflate": (zlib.decompressobj, 8192),
    "zlib": (zlib.decompressobj, 8192),
    "zstd": (lambda: zstandard.ZstdDecompressor().decompressobj(), 256),
}


@dataclass(slots=True)
class Export:
    """One request, as bytes and parsed. `unreadable` is what had to be left out of both."""

    signal: Signal
    body: bytes
    request: Any
    unreadable: list[Unreadable] = field(default_factory=list)


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"the request is over {limit} bytes; send smaller batches or raise --max-request-mib")


def inflate(body: bytes, coding: str, limit: int) -> bytes:
    if coding in ("", "identity", "none") or not body:
        return body
    if coding not in _CODINGS:
        raise UnsupportedError(f"Content-Encoding {coding!r} is not supported; use gzip, deflate or zstd")
    start, step = _CODINGS[coding]
    inflater, pieces, size = start(), [], 0
    try:
        for offset in range(0, len(body), step):
            data = body[offset : offset + step]
            while data:
                inflater = start() if inflater.eof else inflater
                pieces.append(inflater.decompress(data))
                if (size := size + len(pieces[-1])) > limit:
                    raise too_large(limit)
                data = inflater.unused_data if inflater.eof else b""
    except (zlib.error, zstandard.ZstdError) as error:
        raise UndecodableError(f"the body is not valid {coding}: {error}") from None
    if not inflater.eof:
        raise UndecodableError(f"the {coding} body is cut short")
    return b"".join(pieces)


def from_protobuf(signal: Signal, body: bytes) -> Export:
    try:
        return Export(signal, body, signal.request.FromString(body))
    except DecodeError:
        pass
    try:
        envelope = Envelope.FromString(body)
        unreadable = _remove_unreadable(signal, envelope)
        body = envelope.SerializeToString()
        return Export(signal, body, signal.request.FromString(body), unreadable)
    except DecodeError:
        raise UndecodableError(f"the body is not an OTLP {signal.name} request in protobuf") from None


def from_json(signal: Signal, body: bytes) -> Export:
    if body.count(b"{") + body.count(b"[") > MOST_JSON_CONTAINERS:
        raise TooLargeError(f"the request holds over {MOST_JSON_CONTAINERS} JSON objects; send smaller batches")
    try:
        document = json.loads(body or b"{}")
    except RecursionError:
        raise UndecodableError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise UndecodableError(f"the body is not valid JSON: {error}") from None
    # Unknown fields are to be ignored, but acknowledging spans sent under the wrong key would lose them.
    others = {"resourceSpans", "resourceLogs", "spans"} & document.keys() if isinstance(document, dict) else set()
    export = from_document(signal, document)
    if not export.body and any(document[key] for key in others):
        raise UndecodableError(f"this is not an OTLP {signal.name} request: it holds {min(others)!r}")
    return export


def from_document(signal: Signal, document: Any) -> Export:
    try:
        request, unreadable = signal.from_json(document)
    except MalformedError as error:
        raise UndecodableError(str(error)) from None
    export = from_protobuf(signal, request.SerializeToString())
    export.unreadable += unreadable
    return export


def check_count(envelope: Any) -> None:
    count = len(envelope.resources)
    for resource in envelope.resources if count <= MOST_ITEMS else ():
        count += len(resource.scopes)
        count += sum(len(scope.items) for scope in resource.scopes) if count <= MOST_ITEMS else 0
    if count > MOST_ITEMS:
        raise TooLargeError(f"the request holds over {MOST_ITEMS} items; send smaller batches")


def _remove_unreadable(signal: Signal, envelope: Any) -> list[Unreadable]:
    """One string that is not UTF-8, or one value nested too deeply, fails protobuf's parse of the whole request."""
    check_count(envelope)
    unreadable = []
    for resource in envelope.resources:
        resource_readable = _parses(signal, {"resource": resource.resource, "schema_url": resource.schema_url})
        for scope in resource.scopes:
            head = {"scope": scope.scope, "schema_url": scope.schema_url}
            scope_readable = resource_readable and _parses(signal, {"scopes": [head]})
            kept = []
            for item in scope.items:
                if scope_readable and _parses(signal, {"scopes": [{"items": [item]}]}):
                    kept.append(item)
                else:
                    unreadable.append(Unreadable(_trace_id(signal, item), "invalid UTF-8, or nested too deeply"))
            scope.items[:] = kept
            if not scope_readable:
                scope.Clear()
        if not resource_readable:
            resource.Clear()
    return unreadable


def _parses(signal: Signal, resource: dict[str, Any]) -> bool:
    try:
        signal.request.FromString(Envelope(resources=[resource]).SerializeToString())
    except DecodeError:
        return False
    return True


def _trace_id(signal: Signal, item: bytes) -> bytes:
    try:
        return b"" if signal is METRICS else bytes((LogHead if signal is LOGS else SpanHead).FromString(item).trace_id)
    except DecodeError:
        return b""
