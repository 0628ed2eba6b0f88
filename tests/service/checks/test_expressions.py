import pytest

from spangate.errors import SpangateError
from tests.service.checks.asking import FAIL, OPEN, PASS, table
from tests.service.checks.sessions import calls, new

VARS = {"REQUIRED": ["refund-policy", "other"], "LIMIT": 5}
REFUND = 'tool.name == "issue_refund"'


def result(ask, expression, session="refund"):
    return ask.report({"vars": VARS, "checks": [{"assert": expression}]}, session).cases[0].trials[0].checks[0]


def expect(ask, verdict, expression, session="refund"):
    found = result(ask, expression, session)
    assert found.verdict == verdict, found.message
    assert verdict != OPEN or "Fix: " in found.message, found.message


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        (f"count(spans where {REFUND})", 2),
        ('count(spans where step.kind == "model")', 6),
        ("count(tool.name)", 6),
        ("count(tool.latency_ms > 50)", 2),
        ("count(retrieval.doc_ids)", 2),
        ("count(spans where tool.error)", 1),
        ("count(spans where tool.status_code >= 400)", 1),
        ('count(spans where tool.error contains "timed")', 1),
        ('count(spans where tool.error matches "a")', 0),
        ('count(spans where tool.name starts_with "get_" or tool.name in ["search"])', 3),
        ('count(spans where tool.name != "search")', 5),
        ('count(spans where user.policy == "standard" and tool.status == "ok")', 5),
        ('count(spans where service.name == "shop" and tool.turn == 2)', 2),
        ("count(spans where count(retrieval.doc_ids) < 3)", 1),
        ("count(spans where all(score > 0.1 for score in retrieval.scores))", 1),
        ("count(len(tool.name) > 9)", 3),
        ("sum(gen.input_tokens) + sum(gen.output_tokens)", 90),
        ("sum(tool.arguments.amount)", 99),
        ("min(retrieval.scores)", 0.4),
        ("max(tool.latency_ms)", 300),
        (f"mean(tool.latency_ms where {REFUND})", 200),
        (f"median(tool.latency_ms where {REFUND})", 200),
        (f"p50(tool.latency_ms where {REFUND})", 100),
        ("p83(tool.latency_ms)", 100),
        ("p99.9(tool.latency_ms)", 300),
        (f"error_rate(spans where {REFUND})", "50%"),
        ("error_rate(sessions)", 1),
        ("len(tool.arguments.filters.tags)", 2),
        ("trace.duration_ms", 511),
        ("trace.tokens / trace.turns * 2 - LIMIT", 25),
        ("trace.tool_calls", 6),
    ],
)
def test_each_measure_has_its_value_only_on_a_complete_session(ask, measure, value):
    expect(ask, PASS, f"{measure} == {value}")
    expect(ask, FAIL, f"{measure} != {value}")
    if measure != "error_rate(sessions)":
        assert result(ask, f"{measure} == {value}", "arriving").verdict == OPEN


@table(
    (PASS, "any(doc_id in retrieval.doc_ids for doc_id in REQUIRED)"),
    (FAIL, "all(doc_id in retrieval.doc_ids for doc_id in REQUIRED)"),
    (OPEN, "any(doc_id in retrieval.doc_ids for doc_id in REQUIRED)", "hidden"),
    (OPEN, '"secrets" not in retrieval.doc_ids', "idle"),
    (OPEN, "count(spans where any(score < 0.1 for score in retrieval.scores)) == 0", "idle"),
    (PASS, "all(cited in retrieval.doc_ids for cited in answer.citations)"),
    (PASS, 'any(source contains "help." for source in retrieval.sources)'),
    (PASS, 'retrieval.contents contains "We ship in two days." and retrieval.query == "refund rules"'),
    (PASS, 'answer.format == "markdown" and "49.50" in answer.text'),
    (OPEN, '"sorry" not in answer.text', "hidden"),
    (OPEN, '"Zoë" not in answer.text', "redacted"),
    (PASS, 'gen.model == "model-a" and gen.prompt_version == "v7"'),
    (OPEN, "count(spans where gen.temperature > 0) == 0"),
    (PASS, 'count(spans where tool.name == "webSearch" and user.plan == "free") == 0'),
    (OPEN, 'count(spans where tool.name == "search" and user.plan == "free") == 0'),
    (PASS, 'user.plan == "free" or trace.turns == 6'),
    (FAIL, 'user.plan == "free" and trace.turns == 7'),
    (OPEN, 'not user.plan == "free"'),
    (PASS, f"count(spans where {REFUND}) >= 2", "arriving"),
    (FAIL, f"count(spans where {REFUND}) <= 1", "arriving"),
    (FAIL, "max(tool.latency_ms) < 200", "arriving"),
    (FAIL, "sum(gen.input_tokens) < 10", "arriving"),
    (OPEN, "sum(gen.input_tokens) < 10", "hidden"),
    (OPEN, 'p95(tool.latency_ms where tool.name == "billingApi") < 200'),
    (OPEN, 'error_rate(spans where tool.name == "billingApi") <= 0.5%'),
    (OPEN, f"error_rate(spans where {REFUND}) <= 0.5%", "requested"),
    (OPEN, f"count(spans where {REFUND}) / count(tool.name) < 1", "idle"),
    (OPEN, 'count(spans where tool.name == "delete_file") == 0', "foreign"),
    (OPEN, 'count(spans where step.kind == "model") <= 3', "turnless"),
    (PASS, 'count(spans where step.kind == "tool") == 2', "turnless"),
    (OPEN, "count(spans) <= 3", "turnless"),
    (OPEN, "count(tool.arguments.items) <= 4", "hidden"),
    (OPEN, "count(spans where tool.status_code == 200) == 0"),
    (OPEN, 'count(spans where retrieval.doc_ids == "shipping") == 0'),
)
def test_logic_has_three_values(ask, verdict, check, session):
    expect(ask, verdict, check, session)


@table(
    (PASS, "tool.latency_ms <= 300"),
    (FAIL, "tool.latency_ms <= 100"),
    (FAIL, "not tool.latency_ms > 100"),
    (OPEN, "tool.latency_ms <= 100", "idle"),
    (PASS, '"search" in tool.name'),
    (FAIL, '"sea" in tool.name'),
    (FAIL, '"invoice" not in tool.arguments.query'),
    (FAIL, 'tool.arguments.filters.tags != ["billing", "eu"]'),
    (OPEN, "tool.arguments.order_id != tool.arguments.amount"),
    (FAIL, "all(len(tool.name) < 10)"),
    (OPEN, f"count(sessions where {REFUND}) == 0"),
    (FAIL, f"count(sessions where any({REFUND})) == 0"),
)
def test_a_bare_field_is_never_read_the_lenient_way(ask, verdict, check, session):
    expect(ask, verdict, check, session)


def test_the_nearest_attribute_wins(ask):
    trace = new(attributes={"user.tier": "root"}, resource={"user.tier": "resource", "region-id": "eu"})
    trace.call("a", attributes={"user.tier": "own"})
    trace.call("b")
    tiers = 'all(user.tier == "own" where tool.name == "a") and all(user.tier == "root" where tool.name == "b")'
    expect(ask, PASS, f'{tiers} and `region-id` == "eu"', trace)


def test_a_dropped_attribute_may_have_been_the_one(ask):
    trace = new(attributes={"user.policy": "standard"})
    trace.call("a")["droppedAttributesCount"] = 1
    trace.turn()["droppedAttributesCount"] = 1
    expect(ask, OPEN, 'count(spans where tool.name == "a" and user.policy == "restricted") == 0', trace)
    expect(ask, OPEN, 'error_rate(spans where step.kind == "model") == 0', trace)


def test_an_error_without_a_message_may_say_anything(ask):
    trace = new()
    trace.call("a")["status"] = {"code": 2}
    expect(ask, OPEN, 'count(spans where tool.error contains "timeout") == 0', trace)
    expect(ask, PASS, "count(spans where tool.error != null) == 1", trace)


def test_a_failure_prints_the_measured_value_and_cites_the_spans(ask):
    found = result(ask, f"count(spans where {REFUND}) <= 1")
    assert f"but count(spans where {REFUND}) is 2 in session" in found.message
    assert len(found.span_ids) == 2


def lasting(milliseconds, error=None):
    trace = new()
    trace.tool("billingApi", {}, "ok", ms=milliseconds - 1, error=error)
    return trace


@pytest.mark.parametrize(
    ("verdict", "check"),
    [
        (PASS, "assert: p75(trace.duration_ms) == 300"),
        (FAIL, "assert: p95(trace.duration_ms) <= 300"),
        (PASS, "assert: median(trace.duration_ms) == 250"),
        (PASS, "assert: count(sessions where trace.duration_ms > 100) == 3"),
        (PASS, 'assert: error_rate(spans where tool.name == "billingApi") == 25%'),
        (FAIL, "assert: error_rate(sessions) <= 0.5%"),
        (FAIL, "assert: trace.duration_ms < 400"),
        (PASS, "assert: max(count(tool.name)) == 1"),
        (PASS, "tool_called: billingApi"),
        (FAIL, "no_errors"),
    ],
)
def test_an_aggregate_is_over_every_session(ask, verdict, check):
    report = ask.report(f"aggregate:\n  - {check}", lasting(100), lasting(200), lasting(300), lasting(400, "boom"))
    assert (report.verdict, report.aggregate[0].verdict) == (verdict, verdict), report.aggregate[0].message


@pytest.mark.parametrize("check", ["assert: p95(trace.duration_ms) <= 3500", "tool_called: search"])
def test_an_aggregate_is_open_while_a_session_is_missing(ask, check):
    ids = [ask.send(calls("search")), "never-sent"]
    assert ask.report(f"aggregate:\n  - {check}", session_ids=ids).aggregate[0].verdict == OPEN


def test_an_aggregate_expression_cannot_hide_inside_another_check(ask):
    with pytest.raises(SpangateError, match=r"line 2: .* one session at a time"):
        ask.report("aggregate:\n  - not: {assert: sum(trace.tokens) > 100}", "refund")


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("count(spans) = 0", "compare with == at column 14: count(spans) ▶= 0"),
        ("count(spans) ==", "ends too early at column 16"),
        ("1 < trace.turns < 3", "at column 17"),
        ("cuont(spans) == 0", "did you mean 'count'?"),
        ("trace.turns < LIMT", "did you mean 'LIMIT'?"),
        ("count(spans)", "not a condition"),
        ('tool.name == "a" or "b"', '"b" is a value and not a condition'),
        ('all(spans where tool.status == "ok")', "all needs a condition"),
        ("sum(spans) < 3", "sum needs a field"),
        ('error_rate(tool.name == "a") < 1%', "write error_rate(spans where"),
        ('count(spans where tool.status == "failed") == 0', "tool.status is never 'failed'"),
        ('count(spans where step.kind in ["tool", "llm"]) == 0', "step.kind is never 'llm'"),
        ('tool.name matches "("', "not a valid regular expression"),
        ("all(d.id == 1 for d in REQUIRED)", "has no fields"),
        ('__import__("os") == 1', "unknown function"),
        ("not " * 50 + "true", "nested more than 40 deep"),
        ("trace.turns == 1 or " * 101 + "true", "at most 2000 characters"),
    ],
)
def test_a_faulty_expression_is_refused_with_its_place(ask, expression, problem):
    with pytest.raises(SpangateError) as refused:
        result(ask, expression)
    assert problem in str(refused.value)


def test_nested_loops_run_out_of_work(ask):
    expression = "all(all(all(a + b + c >= 0 for a in N) for b in N) for c in N)"
    report = ask.report({"vars": {"N": list(range(1000))}, "checks": [{"assert": expression}]}, "idle")
    assert "too much work" in report.cases[0].trials[0].checks[0].message
