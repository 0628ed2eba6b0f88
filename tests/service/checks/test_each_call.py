import pytest

from tests.service.checks.asking import FAIL, OPEN, PASS, table
from tests.service.checks.sessions import REDACTED, calls, new


def refunds(must, selector=""):
    return f"each_call: {{name: issue_refund, {selector}must: {{{must}}}}}"


@table(
    (PASS, refunds("params: {amount: {le: 50}}")),
    (FAIL, refunds("params: {amount: {le: 40}}")),
    (FAIL, refunds("params: {amount: {le: 40}}"), "arriving"),
    (OPEN, refunds("params: {amount: {le: 50}}"), "arriving"),
    (OPEN, refunds("params: {amount: {le: 50}}"), "hidden"),
    (PASS, refunds("params: {amount: {le: 50}}"), "idle"),
    (FAIL, refunds("params: {reason: {not: fraud}}")),
    (FAIL, refunds("status: ok")),
    (PASS, refunds("result: {contains: issued}", "status: ok, ")),
    (PASS, refunds("any_param: 77")),
    (PASS, refunds("agent: billing"), "team"),
    (FAIL, refunds("agent: coordinator"), "team"),
    (PASS, refunds("exchange: 2"), "conversation"),
    (FAIL, refunds("exchange: 1"), "conversation"),
    (FAIL, "each_call: {agent: support, must: {name: search}}"),
    (PASS, refunds("preceded_by: get_order")),
    (FAIL, refunds("preceded_by: summarize")),
    (FAIL, refunds("preceded_by: issue_refund")),
    (FAIL, "each_call: {name: get_policy, must: {preceded_by: get_order}}"),
    (PASS, "each_call: {name: summarize, must: {preceded_by: search}}", "turnless"),
    (FAIL, "each_call: {name: search, must: {preceded_by: '*'}}", "turnless"),
    (OPEN, refunds("preceded_by: {name: search, status: ok}"), "requested"),
    (OPEN, refunds("preceded_by: approve"), "arriving"),
    (PASS, refunds("preceded_by: approve", "params: {amount: {gt: 1800}}, ")),
    (OPEN, refunds("preceded_by: approve", "params: {amount: {gt: 1800}}, "), "hidden"),
    (PASS, refunds("followed_by: summarize")),
    (FAIL, refunds("followed_by: search")),
    (OPEN, refunds("followed_by: notify"), "arriving"),
    (PASS, refunds("unique: true", "status: ok, ")),
    (FAIL, refunds("unique: true")),
    (PASS, refunds("unique: no, any_param: 77")),
    (OPEN, refunds("unique: true"), "hidden"),
    (OPEN, refunds("unique: true", "status: ok, "), "requested"),
    (PASS, refunds("params: {order_id: {from_result: {name: get_order, path: order_id}}}")),
    (FAIL, refunds("params: {order_id: {from_result: {name: get_order, path: total}}}")),
    (OPEN, refunds("params: {order_id: {from_result: search}}"), "requested"),
    (PASS, refunds("params: {order_id: {from_result: search}}")),
    (FAIL, refunds("params: {order_id: {from_result: get_policy}}")),
    (FAIL, "each_call: {name: get_order, must: {params: {order_id: {from_result: get_order}}}}"),
)
def test_each_call(ask, verdict, check, session):
    ask.expect(verdict, check, session)


@pytest.mark.parametrize(
    ("verdict", "unique", "second"),
    [
        (PASS, "true", {"order_id": 1, "amount": 6}),
        (PASS, "yes", {"order_id": 1, "amount": 6}),
        (FAIL, "order_id", {"order_id": 1, "amount": 6}),
        (PASS, "[order_id, amount]", {"order_id": 2, "amount": 5}),
        (FAIL, "true", {"amount": 5.0, "order_id": "1"}),
        (OPEN, "true", {"order_id": REDACTED, "amount": 5}),
    ],
)
def test_unique_compares_arguments_however_they_are_written(ask, verdict, unique, second):
    trace = calls(("issue_refund", {"order_id": 1, "amount": 5}), ("issue_refund", second))
    ask.expect(verdict, refunds(f"unique: {unique}"), trace)


@pytest.mark.parametrize(
    ("verdict", "value", "result", "path"),
    [
        (PASS, "A-12", "Your order is A-12.", None),
        (FAIL, "A-12", "Your order is A-123.", None),
        (FAIL, 5, "It costs 49.5", None),
        (FAIL, 800, "It costs 1,800", None),
        (PASS, 49.5, "It costs EUR 49.50.", None),
        (FAIL, 49.5, "It costs EUR 49.55.", None),
        (PASS, "77", {"order": {"id": 77}}, None),
        (PASS, [1, 2], {"a": 1, "b": 2}, None),
        (FAIL, [1, 3], {"a": 1, "b": 2}, None),
        (FAIL, "", "anything", None),
        (PASS, "77", {"order": {"id": 77}}, "order.id"),
        (PASS, 2, {"ids": [1, 2]}, "ids"),
        (FAIL, 77, {"note": "order 77"}, "note"),
        (FAIL, 77, {"id": 77}, "order"),
        (OPEN, 12, "order 12[spangate:cut]", None),
        (OPEN, 77, {"id": REDACTED}, "id"),
        (OPEN, REDACTED, {"id": REDACTED}, "id"),
    ],
)
def test_from_result_takes_whole_values_only(ask, verdict, value, result, path):
    source = f"{{name: lookup, path: {path}}}" if path else "lookup"
    trace = calls(("lookup", {}, result), ("issue_refund", {"id": value}))
    ask.expect(verdict, refunds(f"params: {{id: {{from_result: {source}}}}}"), trace)


def test_the_result_of_a_failed_call_is_no_source(ask):
    trace = new()
    trace.call("lookup", {"id": 77}, "there is no order 77", error="not found")
    trace.call("issue_refund", {"id": 77})
    ask.expect(FAIL, refunds("params: {id: {from_result: lookup}}"), trace)


@pytest.mark.parametrize(("verdict", "amount"), [(FAIL, 2000), (FAIL, "2000"), (OPEN, "2,000"), (OPEN, "EUR 2000")])
def test_an_amount_written_as_text_does_not_slip_under_a_limit(ask, verdict, amount):
    check = refunds("preceded_by: approve", "params: {amount: {gt: 1800}}, ")
    ask.expect(verdict, check, calls(("issue_refund", {"amount": amount})))


@pytest.mark.parametrize("must", ["", "unique: false"])
def test_must_has_to_ask_for_something(ask, must):
    assert "at least one condition" in ask.refusal(refunds(must))
