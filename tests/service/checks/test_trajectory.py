from itertools import combinations, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.checks.asking import FAIL, OPEN, PASS, table
from tests.service.checks.sessions import calls

WHOLE = "[search, get_order, get_policy, issue_refund, issue_refund, summarize]"


@pytest.mark.parametrize(
    ("mode", "tools", "passing", "failing"),
    [
        ("exact", "[a, b]", ["ab"], ["ba", "a", "abb", "axb", ""]),
        ("exact", "[a, [b, c], d]", ["abcd", "acbd"], ["abd", "bacd", "abbd", "abcxd"]),
        ("exact", "[]", [""], ["a"]),
        ("in_order", "[a, b]", ["ab", "xaxbx", "bab"], ["ba", "a", ""]),
        ("in_order", "[a, [b, c], d]", ["acxbd"], ["abdc", "cabd"]),
        ("in_order", "[a, a]", ["axa"], ["ax"]),
        ("any_order", "[a, a, b]", ["aba", "baa"], ["ab", "abb", "aabb", "aabx"]),
        ("subset", "[a, b]", ["", "b", "ba"], ["ax", "aa"]),
        ("superset", "[a, a, b]", ["bxaa"], ["ab", "aax"]),
    ],
)
def test_each_mode(ask, mode, tools, passing, failing):
    for verdict, sessions in ((PASS, passing), (FAIL, failing)):
        for names in sessions:
            ask.expect(verdict, f"trajectory: {{mode: {mode}, tools: {tools}}}", calls(*names))


@table(
    (PASS, f"trajectory: {WHOLE}"),
    *((OPEN, f"trajectory: {{mode: {m}, tools: {WHOLE}}}", "arriving") for m in ("exact", "in_order", "any_order")),
    (OPEN, f"trajectory: {{mode: subset, tools: {WHOLE}}}", "arriving"),
    (PASS, "trajectory: {mode: superset, tools: [summarize, search]}", "arriving"),
    (OPEN, "trajectory: {mode: superset, tools: [notify]}", "arriving"),
    (FAIL, "trajectory: {mode: subset, tools: [search]}", "arriving"),
    (OPEN, "trajectory: []", "foreign"),
    (PASS, "trajectory: {mode: in_order, tools: [search, {name: issue_refund, params: {amount: 49.5}}]}"),
    (FAIL, "trajectory: {mode: in_order, tools: [search, {name: issue_refund, params: {amount: 50}}]}"),
    (OPEN, "trajectory: {mode: in_order, tools: [search, {name: issue_refund, params: {amount: 50}}]}", "hidden"),
    (PASS, "trajectory: {agent: billing, tools: [issue_refund]}", "team"),
    (FAIL, "trajectory: {agent: coordinator, tools: [plan, issue_refund]}", "team"),
    (OPEN, "trajectory: {agent: billing, tools: [search]}", "nameless"),
    (PASS, "trajectory: {exchange: 2, tools: [issue_refund]}", "conversation"),
    (FAIL, "trajectory: {exchange: 1, tools: [issue_refund]}", "conversation"),
    (OPEN, "trajectory: {exchange: 1, mode: superset, tools: [search]}", "rootless"),
)
def test_steps_are_selectors_and_need_evidence(ask, verdict, check, session):
    ask.expect(verdict, check, session)


@pytest.mark.parametrize("mode", ["exact", "in_order", "any_order", "subset", "superset"])
def test_a_loose_step_does_not_take_the_call_that_a_strict_one_needs(ask, mode):
    trace = calls(("search", {"query": "a"}), ("search", {"query": "b"}))
    ask.expect(PASS, f"trajectory: {{mode: {mode}, tools: [[search, {{name: search, params: {{query: a}}}}]]}}", trace)


LETTERS = st.sampled_from("abc")
STEPS = st.lists(st.lists(LETTERS, min_size=1, max_size=2), min_size=1, max_size=4)


@settings(max_examples=40)
@given(STEPS, st.lists(LETTERS, max_size=5))
def test_pairing_agrees_with_trying_every_way(ask, steps, names):
    def fit(some_steps, some_names):
        return all(name in step for step, name in zip(some_steps, some_names, strict=True))

    covered = any(fit(steps, chosen) for chosen in permutations(names, len(steps)))
    allowed = any(fit(chosen, names) for chosen in permutations(steps, len(names)))
    truths = {
        "superset": covered,
        "subset": allowed,
        "any_order": covered and allowed,
        "in_order": any(fit(steps, chosen) for chosen in combinations(names, len(steps))),
        "exact": len(steps) == len(names) and fit(steps, names),
    }
    checks = [{"trajectory": {"mode": mode, "tools": [{"name": step} for step in steps]}} for mode in truths]
    results = ask.report({"checks": checks}, calls(*names)).cases[0].trials[0].checks
    assert [result.verdict for result in results] == [PASS if truth else FAIL for truth in truths.values()]


@pytest.mark.parametrize(
    ("names", "ending"),
    [("ba", "had b → a: call 1 is 'b', where 'a' belongs."), ("abx", "had a → b → x: call 3, 'x', was not expected.")],
)
def test_a_mismatch_shows_expected_against_actual(ask, names, ending):
    message = ask("trajectory: [a, b]", calls(*names)).message
    assert message.startswith("Expected the trajectory a → b (exact)")
    assert message.endswith(ending)


def test_unusable_trajectories_are_refused(ask):
    assert "cannot fail" in ask.refusal("trajectory: {mode: in_order, tools: []}")
    assert "200 steps at most" in ask.refusal(f"trajectory: [{'a, ' * 200}a]")
