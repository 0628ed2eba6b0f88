"""The first real difference between a regressed trial and the baseline's."""

import json
import secrets

import pytest

from tests.kit.cli import cli
from tests.kit.reports import case, report_of, suite
from tests.kit.traces import Trace

SUITE = suite(case("a", {"output": {"contains": "Refunded"}}))


def session(
    output="Sorry.", document="policy", text="30 days", tools=("get_order", "refund"), order=1, error=None, at=0
):
    trace = Trace(secrets.token_hex(4), output=output)
    trace.retrieval("refunds", [{"id": document, "content": text}])
    for name in tools:
        trace.call(name, {"order": order, "at": at}, error=error if name == "refund" else None)
    trace.turn(text=output)
    return trace


def difference(embedded, before, now):
    baseline = report_of(embedded, SUITE, {"a": before})
    return report_of(embedded, SUITE, {"a": [now]}, baseline).cases[0].baseline.difference


@pytest.mark.parametrize(
    ("change", "summary"),
    [
        ({"document": "faq"}, "step 1: the retrieval lost 'policy' and gained 'faq'"),
        ({"text": "30 d"}, "step 1: the retrieval gave other text for 'policy'"),
        ({"tools": ("refund",)}, "step 2: tool 'get_order' is gone"),
        ({"tools": ("get_order", "ask", "refund")}, "step 3: tool 'ask' is new"),
        ({"tools": ("browse", "refund")}, "step 2: tool 'browse' in place of tool 'get_order'"),
        ({"order": 2}, "step 2: argument 'order' of tool 'get_order' changed from 1 to 2"),
        ({"error": "boom"}, "step 3: tool 'refund' now fails (boom)"),
        ({}, "step 4: the answer changed from 'Refunded.' to 'Sorry.'"),
    ],
)
def test_it_names_the_first_difference(embedded, change, summary):
    assert difference(embedded, [session("Refunded.")], session(**change)).summary == summary


def test_an_argument_that_varies_among_passing_trials_is_no_difference(embedded):
    found = difference(embedded, [session("Refunded.", at=1), session("Refunded.", at=2)], session(at=3, error="boom"))
    assert found.summary.startswith("step 3")


def test_calls_of_one_turn_have_no_order(embedded):
    def parallel(output, names):
        trace = Trace(secrets.token_hex(4), output=output)
        trace.turn(*((name, name, {}) for name in names))
        trace.turn(text=output)
        return trace

    assert "the answer" in difference(embedded, [parallel("Refunded.", "ab")], parallel("Sorry.", "ba")).summary


def test_two_report_files_are_enough(embedded, tmp_path):
    for name, trace in (("old", session("Refunded.")), ("new", session(tools=("refund",)))):
        (tmp_path / f"{name}.json").write_bytes(report_of(embedded, SUITE, {"a": [trace]}).to_json())
    result = cli("report", tmp_path / "new.json", "--baseline", tmp_path / "old.json", "--fail-on-verdict")
    assert result.code == 1
    assert "first difference: step 2: tool 'get_order' is gone" in result.out
    assert "tokens 45 → 30, latency 61 ms → 41 ms" in result.out


def test_diff_compares_two_sessions(tmp_path):
    old, new = session(), session(order=2)
    (tmp_path / "spans.json").write_text(json.dumps([old.document(), new.document()]))
    result = cli("diff", old.session, new.session, "--from", tmp_path / "spans.json")
    assert "- 2. get_order(at=0, order=1)\n+ 2. get_order(at=0, order=2)" in result.out
    assert "First difference: step 2: argument 'order'" in result.out
    assert "No difference" in cli("diff", old.session, old.session, "--from", tmp_path / "spans.json").out
