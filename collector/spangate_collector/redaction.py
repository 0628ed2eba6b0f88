"""Redacting a request in place, before anything is stored or forwarded.

Whatever is removed leaves a mark, so that a check it could have changed is inconclusive.
"""

import hmac
import json
from functools import lru_cache, partial
from typing import Any

import regex
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from spangate_extractor.content import REDACTED
from spangate_extractor.merge.tree import read_span
from spangate_extractor.sighting import Sighting
from spangate_extractor.telemetry import DROPPED_BY_REDACTION, read_spans, read_value

from .decode import Export
from .redaction_rules import Action, Rule, Rules
from .signals import TRACES

_PATTERN_SECONDS = 1.0
_DEEPEST_JSON = 100
# A key in text that is not valid JSON: a Python repr, or JSON that was cut short.
_LOOSE_KEY = regex.compile(r"""["']([\w.-]{1,100})\\*+["']\s*+:|(?<![\w.-])([\w.-]{1,100}+)=""")


class Redactor:
    def __init__(self, rules: Rules, hash_key: str = "") -> None:
        self._rules, self._key = rules, hash_key.encode()
        self._action_for = lru_cache(maxsize=4096)(self._find_action)

    def redact(self, export: Export) -> list[bytes]:
        """Redact the export. Gives the traces in which that changed a span's meaning, and not just its content."""
        request = export.request
        # Fields of a later OTLP version cannot be searched.
        request.DiscardUnknownFields()
        before = _sightings(request) if export.signal is TRACES else []
        spans = [s for r in request.resource_spans for c in r.scope_spans for s in c.spans] if before else []
        if self._rules.hash_queries:
            for span, seen in zip(spans, before, strict=True):
                if seen.query:
                    Redactor(_only(seen.query), self._key.decode())._message(span)
        self._message(request)
        export.body = request.SerializeToString()
        after = _sightings(request) if before else []
        return [
            span.trace_id
            for span, old, new in zip(spans, before, after, strict=True)
            if old.kind != new.kind or bool(old.failed) != bool(new.failed)
        ]

    def _message(self, message: Message) -> None:
        for field, value in message.ListFields():
            if isinstance(value, str):
                setattr(message, field.name, self._text(value))
            elif isinstance(value, AnyValue):
                self._value(value)
            elif isinstance(value, Message):
                self._message(value)
            elif field.message_type and field.message_type.name == "KeyValue":
                self._pairs(value, top=True)
            elif field.message_type:
                for item in value:
                    self._message(item)

    def _pairs(self, pairs: Any, *, top: bool) -> None:
        dropped = []
        for index in reversed(range(len(pairs))):
            pair: KeyValue = pairs[index]
            action = self._action_for(pair.key)
            if action == "drop" and top:
                dropped.append(self._patterns(pair.key))
                del pairs[index]
                continue
            if action:
                pair.value.string_value = self._replacement(action, read_value(pair.value))
            else:
                self._value(pair.value)
            pair.key = self._patterns(pair.key)
        if dropped:
            listed = pairs.add(key=DROPPED_BY_REDACTION).value.array_value.values
            listed.extend(AnyValue(string_value=key) for key in dropped)

    def _value(self, value: AnyValue) -> None:
        match value.WhichOneof("value"):
            case "array_value":
                for item in value.array_value.values:
                    self._value(item)
            case "kvlist_value":
                self._pairs(value.kvlist_value.values, top=False)
            case "string_value" | "bytes_value" | "int_value" | "double_value":
                text = str(read_value(value))
                if (redacted := self._text(text)) != text:
                    value.string_value = redacted

    def _text(self, text: str, depth: int = 0) -> str:
        if text.lstrip().startswith(("{", "[", '"')):
            try:
                document = json.loads(text)
            except (ValueError, RecursionError):
                pass
            else:
                redacted = self._json(document, depth + 1)
                return text if redacted == document else json.dumps(redacted)
        if self._rules.attributes and any(self._action_for(a or b) for a, b in _LOOSE_KEY.findall(text)):
            return REDACTED  # the value's end cannot be found for sure
        return self._patterns(text)

    def _json(self, node: Any, depth: int) -> Any:
        if depth > _DEEPEST_JSON:
            return REDACTED
        if isinstance(node, dict):
            return {
                self._patterns(key): self._replacement(action, value)
                if (action := self._action_for(key))
                else self._json(value, depth + 1)
                for key, value in node.items()
            }
        if isinstance(node, list):
            return [self._json(item, depth + 1) for item in node]
        if isinstance(node, str):
            return self._text(node, depth)
        if node is None or isinstance(node, bool):
            return node
        return node if (redacted := self._patterns(str(node))) == str(node) else redacted

    def _patterns(self, text: str) -> str:
        for rule in self._rules.patterns:
            try:
                if rule.action == "drop":
                    text = REDACTED if rule.expression.search(text, timeout=_PATTERN_SECONDS) else text
                else:
                    text = rule.expression.sub(partial(self._substitute, rule.action), text, timeout=_PATTERN_SECONDS)
            except TimeoutError:
                return REDACTED
        return text

    def _substitute(self, action: Action, match: regex.Match[str]) -> str:
        return self._replacement(action, match[0]) if match[0] else ""

    def _replacement(self, action: Action, value: Any) -> str:
        if action != "hash":
            return REDACTED
        text = value if isinstance(value, str) else json.dumps(value)
        digest = hmac.digest(self._key, text.encode(errors="replace"), "sha256").hex()[:16]
        return f"{REDACTED[:-1]}:{digest}]"

    def _find_action(self, key: str) -> Action | None:
        return next((rule.action for rule in self._rules.attributes if rule.expression.match(key)), None)


def _only(query: str) -> Rules:
    return Rules(
        (), (Rule("hash", regex.compile(rf"(?<![\w.]){regex.escape(query)}(?!\w|\.\w)", cache_pattern=False)),), False
    )


def _sightings(request: Any) -> list[Sighting]:
    return [read_span(span).seen for span in read_spans(request.resource_spans)]
