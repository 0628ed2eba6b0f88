import pytest

from tests.service.checks.asking import FAIL, OPEN, PASS, table
from tests.service.checks.sessions import DOCUMENTS, calls


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        ("content: {contains: 'EUR 1,800'}", "content: {contains: 'EUR 2,000'}"),
        ("id: shipping", "id: warranty"),
        ("id: shipping, content: {contains: two days}", "id: shipping, content: {contains: approval}"),
        ("source: {ends_with: /refunds}", "source: {ends_with: /returns}"),
        ("domain: help.example.com", "domain: [ample.com, other.test]"),
        ("min_score: 0.9", "min_score: 0.91"),
        ("top_k: 1, id: refund-policy", "top_k: 1, id: shipping"),
        ("ids: [shipping, refund-policy]", "ids: [shipping, warranty]"),
        ("ids: 'https://example.com/shipping'", "ids: shipping, min_score: 0.5"),
        ("recall: {golden: [shipping, warranty], at_least: 50%}", "recall: {golden: [shipping, warranty]}"),
        ("documents: all, domain: example.com", "documents: all, min_score: 0.5"),
        ("documents: none, id: secrets", "documents: none, id: shipping"),
        ("query: {contains: refund}", "query: {contains: weather}"),
        ("exchange: 1", "exchange: 2"),
    ],
)
def test_each_key_passes_fails_and_needs_the_documents(ask, passing, failing):
    ask.expect(PASS, f"retrieved: {{{passing}}}")
    ask.expect(FAIL, f"retrieved: {{{failing}}}")
    for session in ("hidden", "idle", "arriving"):
        ask.expect(OPEN, f"retrieved: {{{passing}}}", session)


@table(
    (PASS, "retrieved: {exchange: 2, id: shipping}", "conversation"),
    (FAIL, "retrieved: {exchange: 1, id: shipping}", "conversation"),
    (FAIL, "retrieved: {query: {contains: search}, id: shipping}", "conversation"),
    (PASS, "retrieved: {top_k: 1, ids: [refund-policy, shipping]}", "conversation"),
)
def test_query_exchange_and_top_k_choose_where_to_look(ask, verdict, check, session):
    ask.expect(verdict, check, session)


def retrieving(documents):
    trace = calls()
    trace.retrieval("q", documents)
    return trace


@pytest.mark.parametrize("conditions", ["content: a", "source: a", "domain: a.test", "min_score: 0"])
def test_a_field_that_the_retriever_leaves_out_decides_nothing(ask, conditions):
    ask.expect(OPEN, f"retrieved: {{documents: none, {conditions}}}", retrieving([{"id": "a"}]))


@pytest.mark.parametrize(("verdict", "documents"), [(FAIL, "any"), (FAIL, "all"), (PASS, "none")])
def test_an_empty_retrieval_is_evidence(ask, verdict, documents):
    ask.expect(verdict, f"retrieved: {{documents: {documents}, id: a}}", retrieving([]))


@pytest.mark.parametrize("check", ["retrieved: {id: shipping}", "assert: ('shipping' in retrieval.doc_ids)"])
@pytest.mark.parametrize(("verdict", "kept"), [(PASS, "shipping"), (FAIL, "refund-policy"), (OPEN, None)])
def test_only_what_a_reranker_kept_counts(ask, check, verdict, kept):
    trace = retrieving(DOCUMENTS)
    trace.span("rerank", {"openinference.span.kind": "RERANKER", "reranker.output_documents.0.document.id": kept})
    ask.expect(verdict, check, trace)


def test_recall_is_a_metric_of_the_trial(ask):
    report = ask.report("checks: [retrieved: {recall: {golden: [shipping, a, b, c], at_least: 0.5}}]", "refund")
    (trial,) = report.cases[0].trials
    assert trial.metrics["recall"] == 0.25
    assert "recall was 25% without 'a', 'b', 'c'" in trial.checks[0].message


def test_ids_do_not_go_with_none(ask):
    assert "write two checks" in ask.refusal("retrieved: {documents: none, ids: a}")
