from itertools import product

import pytest

from tests.service.checks.asking import FAIL, OPEN, PASS, table

# On the session `requested`, which shows no status.
CHECKS = {PASS: "{tool_called: search}", FAIL: "{no_tool_called: search}", OPEN: "no_errors"}
RANK = [FAIL, OPEN, PASS].index
NOT = {PASS: FAIL, FAIL: PASS, OPEN: OPEN}


@pytest.mark.parametrize(("a", "b"), list(product(CHECKS, repeat=2)))
def test_logic_has_three_values(ask, a, b):
    ask.expect(min(a, b, key=RANK), f"all_of: [{CHECKS[a]}, {CHECKS[b]}]", "requested")
    ask.expect(max(a, b, key=RANK), f"any_of: [{CHECKS[a]}, {CHECKS[b]}]", "requested")
    ask.expect(max(NOT[a], b, key=RANK), f"when: {{if: {CHECKS[a]}, then: {CHECKS[b]}}}", "requested")


@pytest.mark.parametrize("inner", CHECKS)
def test_not_leaves_the_undecided_undecided(ask, inner):
    ask.expect(NOT[inner], f"not: {CHECKS[inner]}", "requested")


@pytest.mark.parametrize(
    ("verdict", "condition", "then", "otherwise"),
    [
        (PASS, PASS, PASS, FAIL),
        (FAIL, FAIL, PASS, FAIL),
        (OPEN, FAIL, PASS, OPEN),
        (OPEN, OPEN, PASS, FAIL),
        (FAIL, OPEN, FAIL, FAIL),
        (PASS, OPEN, PASS, PASS),
    ],
)
def test_else_applies_when_the_condition_fails(ask, verdict, condition, then, otherwise):
    check = f"when: {{if: {CHECKS[condition]}, then: {CHECKS[then]}, else: {CHECKS[otherwise]}}}"
    ask.expect(verdict, check, "requested")


@table(
    (OPEN, "not: {tool_called: delete_file}", "arriving"),
    (PASS, "not: {no_tool_called: search}", "arriving"),
    (OPEN, "when: {if: {tool_called: delete_file}, then: {max_steps: 0}}", "arriving"),
    (FAIL, "not: {assert: tool.latency_ms > 200}"),
    (FAIL, "not: {not: {assert: tool.latency_ms < 200}}"),
    (FAIL, "when: {if: {assert: tool.name == 'issue_refund'}, then: {tool_called: approve}}"),
)
def test_turning_a_check_round_opens_no_way_to_pass(ask, verdict, check, session):
    ask.expect(verdict, check, session)
