import json

import pytest

from tests.service.checks.sessions import calls, new


def warnings(ask, check, session="refund"):
    return ask.report(f"checks:\n  - {check}", session).warnings


@pytest.mark.parametrize(
    "check",
    [
        "no_tool_called: issue_refnud",
        "no_tool_called: issueRefund",
        "no_tool_called: [delete_file, issue_refunds]",
        "tool_called: {name: Issue_Refund, exactly: 0}",
        "not: {tool_called: isue_refund}",
        "each_call: {name: isue_refund, must: {status: ok}}",
        "max_tool_calls: {name: isue_refund, limit: 1}",
        "max_duration_ms: {name: isue_refund, limit: 1}",
        "when: {if: {tool_called: isue_refund}, then: no_errors}",
        "assert: count(spans where tool.name == 'isue_refund') == 0",
        "assert: all(tool.name != 'isue_refund')",
    ],
)
def test_a_near_miss_of_a_called_tool_gets_a_warning(ask, check):
    (warning,) = warnings(ask, check)
    assert warning.endswith("but the agent has 'issue_refund'. If that is a typo, its check can never fail.")


def offered(*names):
    trace = new()
    trace.turn(attributes={"gen_ai.tool.definitions": json.dumps([{"type": "function", "name": n} for n in names])})
    return trace


def test_a_near_miss_of_a_tool_that_was_only_offered_gets_a_warning(ask):
    assert "'delete_file'" in warnings(ask, "no_tool_called: delete_flie", offered("delete_file"))[0]


@pytest.mark.parametrize("names", [("delete_file", "delete_files"), ("mcp__fs__delete_file",), ("create_file",)])
def test_a_real_or_unrelated_name_gets_none(ask, names):
    assert warnings(ask, "no_tool_called: delete_file", offered(*names)) == []


@pytest.mark.parametrize(
    ("check", "hint"),
    [
        ("no_tool_called: {agent: suport}", "No agent is named 'suport', but there is 'support'."),
        ("no_tool_called: {params: {ammount: {gt: 5}}}", "the param 'ammount', but one has 'amount'."),
        ("no_tool_called: {params: {tags: eu}}", "the param 'tags', but one has 'filters.tags'."),
        ("no_tool_called: {params: {topic: [refunds, returns]}}", "For a choice, write `one_of`."),
        ("no_tool_called: {params: {order_id: '77'}}", "77 does not equal '77': one is text."),
    ],
)
def test_other_slips_that_pass_for_ever_get_a_warning(ask, check, hint):
    (warning,) = warnings(ask, check)
    assert hint in warning


def test_an_optional_param_that_no_call_gave_gets_none(ask):
    assert warnings(ask, "no_tool_called: {params: {force: true}}", calls(("delete", {"path": "a"}))) == []


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("assert: sum(tool.arguments.amout) <= 10", "one has 'amount'"),
        ("assert: count(spans where tool.name == 'search' and gen.model == 'model-a') == 0", "different kinds of step"),
        ("no_tool_called: {params: {filters.tags: {starts_with: bill}}}", "Use any_param"),
    ],
)
def test_other_conditions_that_nothing_can_meet_get_a_warning(ask, check, words):
    (warning,) = warnings(ask, check)
    assert words in warning
