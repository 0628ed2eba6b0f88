"""The table in docs/verdicts.md, and how checks, trials and cases combine."""

import pytest

from tests.service.checks.asking import FAIL, OPEN, PASS
from tests.service.checks.sessions import calls, new, requested

INCOMPLETE = pytest.mark.parametrize("session", ["arriving", "rootless"])


def test_an_unknown_session_is_inconclusive_and_the_closest_ids_are_named(ask):
    known = ask.send(calls())
    result = ask.expect(OPEN, "no_tool_called: delete_file", session_ids=[known[:-1]])
    assert f"The closest ids are {known}" in result.message


@INCOMPLETE
@pytest.mark.parametrize("check", ["no_tool_called: search", "max_tool_calls: 2", "max_steps: 2", "max_tokens: 20"])
def test_incomplete_but_already_broken_is_a_fail(ask, check, session):
    ask.expect(FAIL, check, session)


@INCOMPLETE
def test_incomplete_but_the_required_tool_was_seen_is_a_pass(ask, session):
    (trial,) = ask.report("checks: [tool_called: search]", session).cases[0].trials
    assert (trial.verdict, trial.completeness) == (PASS, "incomplete")


@INCOMPLETE
@pytest.mark.parametrize(
    "check",
    [
        "no_tool_called: delete_file",
        "tool_called: notify",
        "max_tool_calls: 20",
        "tool_called: {name: search, exactly: 1}",
        "tool_called: {name: search, before: summarize}",
        "output: {contains: refunded}",
    ],
)
def test_incomplete_and_open_to_later_spans_is_inconclusive(ask, check, session):
    ask.expect(OPEN, check, session)


def silent_turn():
    trace = new()
    trace.call("search")
    trace.turn(text=None)
    return trace


@pytest.mark.parametrize(
    "check", ["no_tool_called: delete_file", "tool_called: {name: search, exactly: 1}", "tool_called: notify"]
)
def test_a_call_could_be_hidden(ask, check):
    ask.expect(OPEN, check, "foreign")
    ask.expect(OPEN, check, silent_turn())


def test_a_call_that_was_seen_counts_though_others_could_be_hidden(ask):
    ask.expect(PASS, "tool_called: search", silent_turn())
    ask.expect(FAIL, "no_tool_called: search", silent_turn())


@pytest.mark.parametrize(
    ("check", "session", "setting"),
    [
        ("tool_called: {name: search, params: {query: a}}", "hidden", "CAPTURE_MESSAGE_CONTENT"),
        ("tool_called: {name: search, status: ok}", "requested", "execute_tool span"),
        ("output: {contains: a}", "hidden", "CAPTURE_MESSAGE_CONTENT"),
        ("retrieved: {id: a}", "hidden", "CAPTURE_MESSAGE_CONTENT"),
        ("max_tokens: 100", "hidden", "gen_ai.usage.input_tokens"),
    ],
)
def test_hidden_content_is_inconclusive_and_names_the_setting(ask, check, session, setting):
    assert setting in ask.expect(OPEN, check, session).message


def test_checks_on_names_do_not_need_content(ask):
    ask.expect(PASS, "trajectory: [search, get_order, issue_refund, issue_refund]", "hidden")
    ask.expect(PASS, "no_tool_called: delete_file", "hidden")


@pytest.mark.parametrize("check", ["p95(tool.latency_ms) < 9", "error_rate(spans where tool.name == 'a') < 1%"])
def test_a_percentile_or_rate_over_nothing_is_inconclusive(ask, check):
    assert "over nothing" in ask.expect(OPEN, f"assert: {check}", "idle").message


@pytest.mark.parametrize(
    ("session", "options", "completeness"),
    [
        ("refund", {}, "finished"),
        ("refund", {"finished": False, "settle": 0.01, "wait": 60}, "settled"),
        ("rootless", {"allow_missing_spans": True}, "finished"),
    ],
)
def test_each_way_to_be_complete(ask, session, options, completeness):
    (trial,) = ask.report("checks: [no_tool_called: delete_file]", session, **options).cases[0].trials
    assert (trial.verdict, trial.completeness) == (PASS, completeness)


@pytest.mark.parametrize(
    ("verdict", "checks"),
    [(PASS, "max_steps: 9"), (OPEN, "max_steps: 9, no_errors"), (FAIL, "no_errors, max_steps: 1, max_steps: 9")],
)
def test_a_trial_takes_the_worst_of_its_checks(ask, verdict, checks):
    assert ask.report(f"checks: [{checks}]", "requested").verdict == verdict


TRIALS = {"p": lambda: calls("search"), "f": calls, "?": requested}


@pytest.mark.parametrize(
    ("verdict", "required", "settings", "trials"),
    [
        (PASS, 3, "", "ppp"),
        (FAIL, 3, "", "ppf"),
        (OPEN, 3, "", "pp?"),
        (PASS, 2, "min_pass: 2", "pfp"),
        (PASS, 2, "min_pass: 2", "p?p"),
        (OPEN, 2, "min_pass: 2", "pf?"),
        (FAIL, 2, "min_pass: 2", "ff?"),
        (FAIL, 3, "min_pass: 70%", "ppf"),
        (OPEN, 3, "trials: 3", "pp"),
        (PASS, 2, "trials: 3\nmin_pass: 2", "pp"),
        (FAIL, 3, "trials: 3\nmin_pass: 2", "ppff"),
        (FAIL, 3, "layer: safety\nmin_pass: 2", "ppf"),
        (FAIL, 2, "min_pass: 2\nalways: [max_tool_calls: 1]", "pp?"),
    ],
)
def test_a_case_needs_its_required_trials(ask, verdict, required, settings, trials):
    suite = f"checks: [tool_called: {{name: search, status: ok}}]\n{settings}"
    (case,) = ask.report(suite, *(TRIALS[letter]() for letter in trials)).cases
    assert (case.verdict, case.required) == (verdict, required)


def test_a_session_named_twice_is_one_trial(ask):
    assert ask.report("trials: 2\nchecks: [tool_called: search]", "refund", "refund").verdict == OPEN


def test_nothing_evaluated_is_never_a_pass(ask):
    assert ask.report("checks: [tool_called: search]", "refund", layers=["safety"]).verdict == OPEN
