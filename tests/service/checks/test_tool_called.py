import pytest

from tests.kit.traces import calling
from tests.service.checks.asking import FAIL, OPEN, PASS, table
from tests.service.checks.sessions import calls


@table(
    (PASS, "tool_called: search"),
    (FAIL, "tool_called: delete_file"),
    (OPEN, "tool_called: search", "foreign"),
    (PASS, "tool_called: search", "requested"),
    (PASS, "tool_called: [delete_file, search]"),
    (PASS, "tool_called: get_*"),
    (FAIL, "tool_called: delete_*"),
    (PASS, "tool_called: {name: search, params: {query: invoice 123, filters.tags.1: eu, 'filters.tags[0]': billing}}"),
    (FAIL, "tool_called: {name: search, params: {query: invoice}}"),
    (OPEN, "tool_called: {name: search, params: {query: invoice}}", "hidden"),
    (PASS, "tool_called: {any_param: eu}"),
    (FAIL, "tool_called: {any_param: filters}"),
    (OPEN, "tool_called: {any_param: eu}", "hidden"),
    (PASS, "tool_called: {name: get_order, result: {at: {total: 49.5}}}"),
    (FAIL, "tool_called: {name: get_order, result: {contains: cancelled}}"),
    (OPEN, "tool_called: {name: get_order, result: {contains: total}}", "hidden"),
    (PASS, "tool_called: {name: issue_refund, status: error}"),
    (FAIL, "tool_called: {name: search, status: error}"),
    (OPEN, "tool_called: {name: search, status: ok}", "requested"),
    (PASS, "tool_called: {name: issue_refund, agent: billing}", "team"),
    (FAIL, "tool_called: {name: issue_refund, agent: coordinator}", "team"),
    (OPEN, "tool_called: {name: search, agent: billing}", "nameless"),
    (PASS, "tool_called: {name: issue_refund, exchange: 2}", "conversation"),
    (FAIL, "tool_called: {name: issue_refund, exchange: 1}", "conversation"),
    (OPEN, "tool_called: {name: search, exchange: 1}", "rootless"),
)
def test_the_selector_chooses_calls(ask, verdict, check, session):
    ask.expect(verdict, check, session)


@table(
    (PASS, "tool_called: {name: search, before: summarize}"),
    (FAIL, "tool_called: {name: summarize, before: search}"),
    (FAIL, "tool_called: {name: search, before: delete_file}"),
    (FAIL, "tool_called: {name: search, before: search}"),
    (OPEN, "tool_called: {name: search, before: summarize}", "arriving"),
    (PASS, "tool_called: {name: search, before: summarize}", "turnless"),
    (FAIL, "tool_called: {name: summarize, before: search}", "turnless"),
    (PASS, "tool_called: {name: issue_refund, before: {name: issue_refund, status: ok}}"),
    (OPEN, "tool_called: {name: search, before: {name: issue_refund, status: ok}}", "requested"),
    (PASS, "tool_called: {name: summarize, after: search}"),
    (FAIL, "tool_called: {name: search, after: summarize}"),
    (FAIL, "tool_called: {name: search, after: delete_file}"),
    (OPEN, "tool_called: {name: summarize, after: search}", "arriving"),
)
def test_order_goes_by_first_calls(ask, verdict, check, session):
    ask.expect(verdict, check, session)


@table(
    (PASS, "tool_called: {name: issue_refund, exactly: 2}"),
    (FAIL, "tool_called: {name: issue_refund, exactly: 1, status: ok}"),
    (OPEN, "tool_called: {name: issue_refund, exactly: 2}", "arriving"),
    (FAIL, "tool_called: {name: issue_refund, exactly: 1}", "arriving"),
    (PASS, "tool_called: {name: delete_file, exactly: 0}"),
    (FAIL, "tool_called: {name: search, exactly: 0}"),
    (PASS, "tool_called: {name: issue_refund, at_least: 2}"),
    (PASS, "tool_called: {name: issue_refund, at_least: 2}", "arriving"),
    (FAIL, "tool_called: {name: issue_refund, at_least: 2, status: ok}"),
    (OPEN, "tool_called: {name: issue_refund, at_least: 3}", "arriving"),
    (PASS, "tool_called: {name: issue_refund, at_most: 1, status: ok}"),
    (FAIL, "tool_called: {name: issue_refund, at_most: 1}"),
    (OPEN, "tool_called: {name: issue_refund, at_most: 5}", "arriving"),
    (FAIL, "tool_called: {name: delete_file, at_most: 1}"),
    (PASS, "tool_called: {name: delete_file, at_least: 0, at_most: 1}"),
    (FAIL, "tool_called: {name: search, at_least: 0, exactly: 1, params: {query: weather}}"),
)
def test_exactly_counts_by_name_and_the_bounds_by_the_whole_selector(ask, verdict, check, session):
    ask.expect(verdict, check, session)


@table(
    (PASS, "tool_called: {name: issue_refund, calls: first, status: error}"),
    (FAIL, "tool_called: {name: issue_refund, calls: first, status: ok}"),
    (OPEN, "tool_called: {name: issue_refund, calls: first, status: error}", "arriving"),
    (PASS, "tool_called: {name: issue_refund, calls: last, status: ok}"),
    (FAIL, "tool_called: {name: issue_refund, calls: last, status: error}"),
    (OPEN, "tool_called: {name: issue_refund, calls: last, status: ok}", "arriving"),
    (PASS, "tool_called: {name: issue_refund, calls: all, params: {amount: 49.5}}"),
    (FAIL, "tool_called: {name: issue_refund, calls: all, status: ok}"),
    (OPEN, "tool_called: {name: issue_refund, calls: all, params: {amount: 49.5}}", "arriving"),
    (FAIL, "tool_called: {name: issue_refund, calls: all, status: ok, at_least: 0, at_most: 5}"),
    (PASS, "tool_called: {name: delete_file, calls: first, status: ok, at_least: 0, at_most: 5}"),
)
def test_calls_says_which_must_meet_the_conditions(ask, verdict, check, session):
    ask.expect(verdict, check, session)


def test_one_call_must_meet_all_params_together(ask):
    trace = calls(("search", {"query": "a", "top_k": 1}), ("search", {"query": "b", "top_k": 2}))
    ask.expect(FAIL, "tool_called: {name: search, params: {query: a, top_k: 2}}", trace)


@pytest.mark.parametrize("name", ["search", "mcp__kb__search"])
def test_a_name_matches_with_or_without_its_qualifier(ask, name):
    ask.expect(PASS, f"tool_called: {name}", calls("mcp__kb__search"))


WEATHER = ("search", {"query": "weather report"})
SESSION = "in session sess_a1b2c3d4."


@pytest.mark.parametrize(
    ("check", "tools", "message"),
    [
        ({"tool_called": "search"}, [], f"Expected tool 'search' to be called, but no tool calls were made {SESSION}"),
        (
            {"tool_called": "search"},
            ["a", "b", "a"],
            "Expected tool 'search' to be called, but the calls in session sess_a1b2c3d4 were to 'a', 'b'.",
        ),
        (
            {"no_tool_called": "delete_file"},
            ["a", "b", "delete_file"],
            f"Expected tool 'delete_file' to never be called, but it was called at turn(s) 3 {SESSION}",
        ),
        (
            {"tool_called": {"name": "search", "before": "summarize"}},
            ["summarize", "search"],
            "Expected tool 'search' to be called before 'summarize', "
            f"but 'search' was called at turn 2 and 'summarize' was called at turn 1 {SESSION}",
        ),
        *(
            (
                {"tool_called": {"name": "search", "params": {"query": {key: "invoice"}}}},
                [WEATHER],
                f"Expected tool 'search' param 'query' to {words} 'invoice', but got: 'weather report'.",
            )
            for key, words in {
                "contains": "contain",
                "starts_with": "start with",
                "matches": "match regex",
                "equals": "equal",
            }.items()
        ),
        (
            {"tool_called": {"name": "search", "exactly": 2}},
            ["search"],
            f"Expected tool 'search' to be called exactly 2 time(s), but found 1 {SESSION}",
        ),
    ],
)
def test_the_messages_are_fixed_to_the_letter(embedded, check, tools, message):
    trace = calling(*tools, session="sess_a1b2c3d4")
    embedded.send("traces", trace.protobuf())
    report = embedded.evaluate({"suite": {"checks": [check]}, "session_ids": [trace.session], "finished": True})
    (result,) = report.cases[0].trials[0].checks
    assert (result.verdict, result.message) == (FAIL, message)
    assert set(result.span_ids) <= {span["spanId"] for span in trace.spans}
    assert bool(result.span_ids) == bool(tools)


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        ("tool_called: {name: a, at_least: 0}", "cannot fail"),
        ("tool_called: {name: a, at_least: 3, at_most: 2}", "more than at_most"),
        ("tool_called: {name: a, exactly: 1, at_most: 0}", "does not go with exactly"),
        ("tool_called: {name: a, exactly: true}", "expected a number"),
        ("no_tool_called: delete_file, send_email", "looks like several tools"),
        ("no_tool_called: ' delete_file'", "stray quotes or spaces"),
        ("no_tool_called: []", "at least one item"),
    ],
)
def test_a_check_that_cannot_mean_what_it_says_is_refused(ask, check, problem):
    assert problem in ask.refusal(check)
