"""A record depends on nothing but its telemetry, and no telemetry makes extraction raise."""

import json
import random
import re
import secrets
from dataclasses import replace
from functools import cache
from pathlib import Path

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spangate_extractor
from spangate_extractor import Session, Telemetry, extract
from spangate_extractor.otlp_json import logs_from_json, traces_from_json
from spangate_extractor.telemetry import Event, Span
from tests.extractor.captures import FOLDERS, name_of
from tests.extractor.sender import Sender, calls, record_of, tokens

RECORD = pydantic.TypeAdapter(Session)
TRACE = "ab" * 16
# Every quoted name in the extractor, so that odd values land on the keys that it really reads.
NAMES = sorted(
    {
        name
        for path in Path(spangate_extractor.__file__).parent.rglob("*.py")
        for name in re.findall(r'"([\w./]+)"', path.read_text(encoding="utf-8"))
    }
)
SCALARS = [
    *(None, True, False, 0, -1, 7, 2**63 - 1, 0.5, float("nan"), float("inf"), 1e308),
    *("", " ", "\0", "é😀", "7", "1e999", "{", "[", '"', "{}", "[]", "null", "__REDACTED__", "[spangate:cut]"),
    *('"\\ud83d"', "{'a': {1, 2}, (1,): b'\\xff'}", "{**a}", "A(b=<c>, **d)", "[" * 300 + "]" * 300, "9" * 5000),
]


@cache
def telemetry_of(folder):
    telemetry = Telemetry()
    for line in (folder / "otlp.jsonl").read_text(encoding="utf-8").splitlines():
        telemetry.add_spans(traces_from_json(document := json.loads(line))[0].resource_spans)
        telemetry.add_logs(logs_from_json(document)[0].resource_logs)
    return telemetry


def odd(rng, depth=0):
    choice = rng.random() * (0.55 if depth > 3 else 1)
    if choice < 0.55:
        return rng.choice(SCALARS if choice < 0.35 else NAMES)
    if choice < 0.7:
        return [odd(rng, depth + 1) for _ in range(rng.randrange(3))]
    value = {rng.choice(NAMES): odd(rng, depth + 1) for _ in range(rng.randrange(5))}
    return value if choice < 0.9 else json.dumps(value)


def damaged(value, rng):
    """The value with one part, at any depth of it or of its JSON, cut or replaced."""
    if isinstance(value, str) and value.startswith(("{", "[")) and rng.random() < 0.8:
        try:
            return json.dumps(damaged(json.loads(value), rng))
        except (ValueError, RecursionError):
            pass
    if value and isinstance(value, dict | list) and rng.random() < 0.85:
        key, copy = rng.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
        copy[key] = damaged(value[key], rng)
        return copy
    return value[: rng.randrange(len(value))] if value and isinstance(value, str) and rng.random() < 0.3 else odd(rng)


def damaged_attributes(attributes, rng):
    changed = {key: damaged(value, rng) if rng.random() < 0.2 else value for key, value in attributes.items()}
    return changed | {rng.choice(NAMES): odd(rng) for _ in range(rng.randrange(4))}


def damaged_telemetry(telemetry, rng):
    def event(each):
        return replace(each, attributes=damaged_attributes(each.attributes, rng), body=damaged(each.body, rng))

    def span(each):
        each = replace(each, attributes=damaged_attributes(each.attributes, rng), events=list(map(event, each.events)))
        other = rng.choice(telemetry.spans)
        changes = {"parent_id": other.span_id, "span_id": other.span_id, "start": 0, "end": other.start, "dropped": 1}
        changes |= {"name": other.name, "status": 2, "attributes": other.attributes | each.attributes}
        return replace(each, **{key: value for key, value in changes.items() if rng.random() < 0.05})

    return Telemetry(list(map(span, telemetry.spans)), list(map(event, telemetry.logs)))


def sound_record(telemetry):
    """The record as JSON, after checking that no dialect raised and that its positions point somewhere."""
    record = extract(telemetry, "s1")
    assert not [gap.message for gap in record.gaps if "dialect's authors" in gap.fix]
    assert all(step.parent is None or step.parent < position for position, step in enumerate(record.steps))
    assert all(call.turn is None or 1 <= call.turn <= len(record.model_calls) for call in record.tool_calls or ())
    return RECORD.dump_json(record)


def shuffled_and_resent(telemetry, rng):
    def mixed(items):
        items = items + rng.sample(items, len(items) // 3)
        return rng.sample(items, len(items))

    return Telemetry(mixed(telemetry.spans), mixed(telemetry.logs))


@pytest.mark.parametrize("folder", FOLDERS, ids=name_of)
def test_a_recording_whole_or_damaged_gives_one_record_in_any_order(folder):
    rng, whole = random.Random(folder.name), telemetry_of(folder)
    for telemetry in (whole, *(damaged_telemetry(whole, rng) for _ in range(3))):
        assert sound_record(shuffled_and_resent(telemetry, rng)) == sound_record(telemetry)


@pytest.mark.parametrize("seed", range(4))
def test_any_attribute_of_any_type_gives_a_record(seed):
    rng = random.Random(seed)
    keys = [name for name in NAMES if "." in name]

    def attributes():
        return {rng.choice(keys if rng.random() < 0.7 else NAMES): odd(rng) for _ in range(rng.choice([3, 30]))}

    def span(number):
        events = [Event(rng.choice(keys), 1, attributes(), odd(rng)) for _ in range(rng.randrange(2))]
        parent, start = f"{rng.randrange(9):016x}", rng.randrange(9)
        return Span(TRACE, f"{number:016x}", parent, rng.choice(NAMES), start, 5, attributes(), events=events)

    for _ in range(40):
        assert sound_record(Telemetry([span(number) for number in range(8)]))


@settings(max_examples=12)
@given(st.data())
def test_batching_order_and_resends_do_not_change_a_stored_session(backend, data):
    trace = Sender(secrets.token_hex(4))
    agent = trace.agent("support", {"gen_ai.conversation.id": "inner"}, input="Hi")
    for _ in range(2):
        trace.call("search", {"query": "a"}, parent=agent)
    trace.turn(text="Done", parent=agent)
    resent = data.draw(st.lists(st.sampled_from(range(7)), max_size=4))
    pending = [trace.spans[index] for index in data.draw(st.permutations([*range(7), *resent]))]
    while pending:
        size = data.draw(st.integers(1, 5))
        backend.send("traces", trace.protobuf(pending[:size]))
        del pending[:size]

    record = backend.service.load(trace.session)[0]
    assert record == record_of(trace)
    assert (calls(record), tokens(record)) == (["search", "search"], (30, 15))


def nested(attributes_of, depth=5000):
    return [
        Span(TRACE, f"{n + 1:016x}", f"{n:016x}" if n else "", "step", n + 1, 2 * depth - n, attributes_of(n))
        for n in range(depth)
    ]


@pytest.mark.parametrize(
    ("operation", "steps"), [("invoke_agent", 5000), ("chat", 1), ("execute_tool", 5000), ("retrieval", 1)]
)
def test_spans_nested_5000_deep_give_a_record(operation, steps):
    spans = nested(lambda n: {"gen_ai.operation.name": operation, "gen_ai.tool.name": f"tool{n}"})

    assert len(extract(Telemetry(spans), "s1").steps) == steps


@pytest.mark.parametrize("length", [1, 2, 50])
def test_a_cycle_or_a_self_parent_keeps_its_calls_and_has_no_root(length):
    spans = nested(lambda n: {"tool.name": f"tool{n}"}, length)
    spans[0].parent_id = spans[-1].span_id

    record = extract(Telemetry(spans), "s1")
    assert calls(record) == [f"tool{n}" for n in range(length)]
    assert record.gaps[0].kind == "root_missing"
