"""Damage that leaves a sign may make a check inconclusive. It never turns a verdict round."""

import json
import random
import re

import pytest

from tests.service.checks import captures
from tests.service.checks.asking import FAIL, OPEN
from tests.service.checks.sessions import new

CONTENT = re.compile(
    r"messages|arguments|result|content|documents|\.(input|output)s?$|(input|output)\.value|spanInputs|spanOutputs"
    r"|^gen_ai\.(prompt|completion)$|llm_re|tool_call_args|tool_response|^message$|task_result|\.args$|ai\.response\.t"
    r"|^ai\.prompt$"
)
GEN_AI = re.compile(r"gen_ai\.operation\.name|openinference\.span\.kind|traceloop\.span\.kind|llm\.request\.type")


def remove(requests, span):
    for scope in captures.scopes(requests):
        scope["spans"] = [other for other in scope["spans"] if other is not span]


def remove_a_root(requests, chance):
    spans = captures.spans(requests)
    parents = {span.get("parentSpanId") for span in spans}
    remove(requests, chance.choice([s for s in spans if not s.get("parentSpanId") and s["spanId"] in parents]))


def remove_a_parent(requests, chance):
    spans = captures.spans(requests)
    parents = {s.get("parentSpanId") for s in spans if any(GEN_AI.match(a["key"]) for a in s.get("attributes", ()))}
    if candidates := [span for span in spans if span["spanId"] in parents]:
        remove(requests, chance.choice(candidates))


def holders(requests, chance):
    """Some or all of the spans and log records, with their events."""
    share = chance.choice([0.3, 1])
    logs = [record for scope in captures.scopes(requests, "Logs") for record in scope["logRecords"]]
    chosen = [each for each in captures.spans(requests) + logs if chance.random() < share]
    return chosen + [event for each in chosen for event in each.get("events", ())]


def hide_content(requests, chance):
    masked = chance.choice([True, False])
    for holder in holders(requests, chance):
        attributes = holder.get("attributes", [])
        for attribute in [each for each in attributes if CONTENT.search(each["key"])]:
            if masked:
                attribute["value"] = {"stringValue": "__REDACTED__"}
            else:
                attributes.remove(attribute)


def drop_attributes(requests, chance):
    spans = [span for span in captures.spans(requests) if span.get("attributes")]
    for span in chance.sample(spans, min(chance.choice([1, 3, 10]), len(spans))):
        attributes = span["attributes"]
        count = chance.randint(1, len(attributes))
        # Python's SDK drops the oldest, and others the newest.
        span["attributes"] = chance.choice([attributes[count:], attributes[:-count]])
        span["droppedAttributesCount"] = count


def cut_json(requests, chance):
    for holder in holders(requests, chance):
        for value in (attribute["value"] for attribute in holder.get("attributes", ())):
            if is_json(text := value.get("stringValue", "")):
                value["stringValue"] = text[: chance.randrange(1, len(text))]


def is_json(text):
    try:
        return isinstance(json.loads(text), dict | list)
    except ValueError:
        return False


DAMAGES = (remove_a_root, remove_a_parent, hide_content, drop_attributes, cut_json)


def damaged(ask, name, damage, seed):
    requests = captures.fresh_copy(name)
    damage(requests, random.Random(f"{name}:{damage.__name__}:{seed}"))
    return captures.results(ask, requests)


@pytest.mark.parametrize("name", captures.NAMES)
def test_damage_never_turns_a_verdict_round(ask, name):
    """Every check in the suite is true of the conversation. Were one to fail, its `not` would be a false pass."""
    undecided = set()
    for damage in DAMAGES:
        results = damaged(ask, name, damage, seed=1)
        assert [result.message for result in results if result.verdict == FAIL] == [], damage.__name__
        undecided.add(sum(result.verdict == OPEN for result in results))
    assert len(undecided) > 1, "the damage changed nothing"


def test_a_tool_span_that_lost_its_name_may_be_the_forbidden_tool(ask):
    trace = new()
    trace.span("FunctionTool.call", {"openinference.span.kind": "TOOL"})["droppedAttributesCount"] = 3
    ask.expect(OPEN, "no_tool_called: delete_file", trace)
    ask.expect(OPEN, "assert: count(spans where tool.name == 'delete_file') == 0", trace)


@pytest.mark.parametrize(
    ("name", "damage", "seed"),
    [
        ("openai-agents-openinference", cut_json, 2),
        ("google-adk-native", drop_attributes, 14),
        ("strands-native", drop_attributes, 12),
        ("langgraph-stacked", hide_content, 3),
        ("langgraph-stacked", drop_attributes, 5),
    ],
    ids=["cut arguments", "a hidden retry", "a lost operation", "a masked twin", "a twin without its tokens"],
)
def test_a_damaged_step_is_neither_counted_twice_nor_taken_for_another(ask, name, damage, seed):
    results = damaged(ask, name, damage, seed)
    assert [result.message for result in results if result.verdict == FAIL] == []
