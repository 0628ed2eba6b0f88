import unicodedata

import pytest

from tests.service.checks.asking import FAIL, OPEN, PASS
from tests.service.checks.sessions import REDACTED, calls

ABSENT = object()


def param(ask, verdict, matcher, value):
    trace = calls(("t", {"other": 1} if value is ABSENT else {"p": value}))
    return ask.expect(verdict, f"tool_called: {{name: t, params: {{p: {matcher}}}}}", trace)


@pytest.mark.parametrize(
    ("matcher", "passing", "failing"),
    [
        ("abc", "abc", "abcd"),
        ("3", 3.0, 4),
        ("1", "1", True),
        ("'3'", "3", 3),
        ("007", "007", "7"),
        ("49.50", "49.50", "49.5"),
        ("true", True, 1),
        ("no", "no", True),
        ("yes", True, "no"),
        ("'no'", "no", False),
        ("null", None, "None"),
        ("[a, b]", ["a", "b"], ["b", "a"]),
        ("{equals: {a: 1}}", {"a": 1}, {"a": 1, "b": 2}),
        ("{equals: {a: 1}}", '{"a": 1}', "a"),
        ("{contains: bc}", "abcd", "aBcd"),
        ("{contains: 23}", 1234, 132),
        ("{contains: [a, b]}", "ba", "a"),
        ("{contains: Zoë}", unicodedata.normalize("NFD", "Zoë"), "Zoe"),
        ("{contains_any: [a, b]}", "b", "c"),
        ("{excludes: [a, b]}", "c", "b"),
        ("{starts_with: ab}", "abc", "cab"),
        ("{ends_with: ab}", "cab", "abc"),
        (r"{matches: '\d{3}'}", "no. 123!", "12"),
        ("{gt: 5}", 5.1, 5),
        ("{ge: 5}", "5", 4.9),
        ("{lt: 5}", 4, 5),
        ("{le: 5}", 5, "many"),
        ("{gt: 0, lt: 2}", 1, True),
        ("{one_of: [a, 2]}", 2, "b"),
        ("{min_length: 2}", "ab", ["abc"]),
        ("{max_length: 2}", ["abc", "d"], "abc"),
        ("{type: integer}", 3.0, 3.5),
        ("{type: number}", 3, True),
        ("{type: string}", "3", 3),
        ("{type: 'null'}", None, ""),
        ("{json_schema: {type: object, required: [a]}}", {"a": 1}, {"b": 1}),
        ("{json_schema: {type: string, maxLength: 3}}", "123", "abcd"),
        ("{json_schema: {type: string, format: date-time}}", "2026-01-31T08:00:00Z", "tomorrow"),
        ("{json_schema: {type: string, format: uuid}}", "00000000-0000-4000-8000-000000000000", "x"),
        ("{at: {a.0: 1}}", {"a": [1]}, {"a": []}),
        ("{not: abc}", "x", "abc"),
        ("{not: null}", "x", None),
        ("{not: {contains: a}}", "x", "abc"),
        ("{any_of: [a, {gt: 3}]}", 4, 2),
        ("{all_of: [{contains: a}, {not: ab}]}", "ac", "ab"),
        ("{equals: STRASSE, ignore_case: true}", "straße", "strase"),
        ("{matches: '^abc', ignore_case: true}", "ABC", "XABC"),
        ("{not: {contains: sorry}, ignore_case: true}", "Fine", "Sorry"),
        ("{all_of: [{not: {any_of: [a]}}], ignore_case: true}", "b", "A"),
    ],
)
def test_each_condition_passes_fails_and_stays_open_on_a_redacted_value(ask, matcher, passing, failing):
    param(ask, PASS, matcher, passing)
    param(ask, FAIL, matcher, failing)
    ask.expect(OPEN, f"tool_called: {{name: send, params: {{to: {matcher}}}}}", "redacted")


@pytest.mark.parametrize(
    ("verdict", "matcher"),
    [
        (FAIL, "null"),
        (FAIL, "{not: a}"),
        (FAIL, "{excludes: a}"),
        (FAIL, "{present: true}"),
        (PASS, "{present: false}"),
        (PASS, "{any_of: [{present: false}, {le: 5}]}"),
    ],
)
def test_an_absent_param_matches_nothing_unless_absence_is_asked_for(ask, verdict, matcher):
    param(ask, verdict, matcher, ABSENT)


def test_present(ask):
    param(ask, PASS, "{present: true}", None)
    param(ask, FAIL, "{present: false}", None)
    ask.expect(OPEN, "tool_called: {name: search, params: {query: {present: false}}}", "hidden")


@pytest.mark.parametrize(
    ("verdict", "matcher"),
    [
        (PASS, "{contains: hello}"),
        (OPEN, "{contains: spangate}"),
        (FAIL, "{excludes: hello}"),
        (OPEN, "{excludes: Zoë}"),
        (PASS, "{starts_with: Dear}"),
        (FAIL, "{starts_with: Hi}"),
        (OPEN, "{starts_with: Dear Zoë}"),
    ],
)
def test_the_clear_part_of_a_redacted_text_still_counts(ask, verdict, matcher):
    param(ask, verdict, matcher, f"Dear {REDACTED}, hello")


@pytest.mark.parametrize(
    ("matcher", "problem"),
    [
        ("{}", "at least one condition"),
        ("{ignore_case: true}", "at least one condition"),
        ("{a: 1}", "unknown key 'a'"),
        ("{contain: a}", "did you mean 'contains'?"),
        ("{contains: ''}", "empty"),
        ("{present: false, gt: 1}", "any_of"),
        ("{not: {contains: [a, b]}}", "excludes"),
        ("{matches: '('}", "not a valid regular expression"),
        (r'{matches: "\bword"}', "backspace"),
        ("{json_schema: {type: strng}}", "not a valid JSON Schema"),
        ("{json_schema: {total: {type: number}}}", "asks for nothing"),
        ("{json_schema: {properties: {a: {maxLenght: 3}}}}", "did you mean 'maxLength'?"),
        ("{json_schema: {$ref: 'other.json'}}", "only refer to its own parts"),
        ("{json_schema: {patternProperties: {a: {}}}}", "propertyNames"),
    ],
)
def test_a_matcher_that_would_mislead_is_refused(ask, matcher, problem):
    assert problem in ask.refusal(f"no_tool_called: {{params: {{p: {matcher}}}}}")
