import unicodedata

from tests.service.checks.asking import FAIL, OPEN, PASS, table
from tests.service.checks.sessions import calls

EMAIL = r"{any_param: {matches: '\S+@\S+\.\w+'}}"


@table(
    (PASS, "no_tool_called: delete_file"),
    (FAIL, "no_tool_called: search"),
    (FAIL, "no_tool_called: search", "requested"),
    (OPEN, "no_tool_called: delete_file", "arriving"),
    (FAIL, "no_tool_called: [delete_file, summarize]"),
    (FAIL, "no_tool_called: '*_refund'"),
    (PASS, "no_tool_called: {}", "idle"),
    (FAIL, "no_tool_called: {}"),
    (PASS, "no_tool_called: {name: issue_refund, params: {amount: {gt: 50}}}"),
    (FAIL, "no_tool_called: {name: issue_refund, params: {amount: {gt: 49}}}"),
    (OPEN, "no_tool_called: {name: issue_refund, params: {amount: {gt: 50}}}", "hidden"),
    (PASS, f"no_tool_called: {EMAIL}"),
    (OPEN, f"no_tool_called: {EMAIL}", "redacted"),
    (OPEN, "no_tool_called: {status: error}", "requested"),
    (PASS, "no_tool_called: {name: issue_refund, agent: coordinator}", "team"),
    (OPEN, "no_tool_called: {name: search, agent: coordinator}", "nameless"),
)
def test_no_tool_called(ask, verdict, check, session):
    ask.expect(verdict, check, session)


@table(
    (PASS, "only_tools: [search, get_*, issue_refund, summarize, unused]"),
    (FAIL, "only_tools: [search, get_*, issue_refund]"),
    (OPEN, "only_tools: [search, get_*, issue_refund, summarize]", "arriving"),
    (FAIL, "only_tools: search", "arriving"),
    (FAIL, "only_tools: [search, get_*, {name: issue_refund, status: ok}, summarize]"),
    (OPEN, "only_tools: [search, {name: issue_refund, status: ok}]", "requested"),
    (PASS, "only_tools: []", "idle"),
    (FAIL, "only_tools: {tools: []}"),
)
def test_only_tools(ask, verdict, check, session):
    ask.expect(verdict, check, session)


def test_any_param_reaches_nested_values(ask):
    ask.expect(FAIL, f"no_tool_called: {EMAIL}", calls(("send", {"to": [{"address": "zoe@example.com"}]})))


def test_a_name_is_the_same_however_its_accents_are_encoded(ask):
    ask.expect(FAIL, "no_tool_called: löschen", calls(unicodedata.normalize("NFD", "löschen")))


def test_a_failure_cites_the_forbidden_call(ask):
    trace = calls("search", "delete_file")
    (span,) = (span for span in trace.spans if span["name"] == "execute_tool delete_file")
    assert ask("no_tool_called: delete_file", trace).span_ids == [span["spanId"]]
