"""Hand-written attributes."""

import pytest

from spangate_extractor.record import Document
from tests.extractor.sender import Sender, calls, record_of, tokens


def test_every_hand_written_attribute_is_read():
    trace = Sender()
    found = {"retrieval.doc_ids": ["a", "b"], "retrieval.sources": "kb/a, kb/b", "retrieval.scores": "[0.9, 0.4]"}
    trace.span("retrieve", {"retrieval.query": "refunds", "retrieval.top_k": 2} | found)
    trace.span("gen", {"gen.model": "m", "gen.temperature": 0.2, "gen.prompt_version": "v3", "gen.output_tokens": 40})
    trace.span("call", {"tool.name": "billingApi", "tool.request": {"id": 1}, "tool.latency_ms": 120})
    trace.span("answer", {"answer.text": "Yes [a]", "answer.citations": ["a"], "answer.format": "markdown"})

    record = record_of(trace)
    (retrieval,), (turn,) = record.retrievals, record.model_calls
    assert (retrieval.query, retrieval.top_k) == ("refunds", 2)
    assert retrieval.documents == [Document("a", "kb/a", 0.9), Document("b", "kb/b", 0.4)]
    assert (turn.model, turn.temperature, turn.prompt_version, tokens(record)) == ("m", 0.2, "v3", (None, 40))
    assert calls(record, "arguments", "duration_ms", "turn") == [("billingApi", {"id": 1}, 120, None)]
    assert (record.output, record.citations, record.answer_format) == ("Yes [a]", ["a"], "markdown")
    assert record.dialects == ["plain"]


@pytest.mark.parametrize(
    ("attributes", "status"),
    [
        ({}, "ok"),
        ({"tool.status_code": 200, "tool.error": ""}, "ok"),
        ({"tool.status_code": "OK", "tool.error": False}, "ok"),
        ({"tool.status_code": 503}, "error"),
        ({"tool.status_code": "404"}, "error"),
        ({"tool.status_code": 200, "tool.error": "timed out"}, "error"),
        ({"tool.status_code": "[REDACTED]"}, "unknown"),
    ],
)
def test_a_calls_status_comes_from_its_code_and_error(attributes, status):
    trace = Sender()
    trace.span("call", {"tool.name": "api"} | attributes)

    assert calls(record_of(trace), "status") == [("api", status)]


@pytest.mark.parametrize(
    ("sent", "read"), [([], []), ("a, b", ["a", "b"]), ([{"id": "a"}, {"url": "kb/b"}], ["a", "kb/b"]), (None, None)]
)
def test_citations_may_be_added_to_another_dialects_span(sent, read):
    trace = Sender()
    trace.turn(text="Yes", attributes={"answer.citations": sent})

    record = record_of(trace)
    assert (record.citations, record.output, len(record.model_calls)) == (read, "Yes", 1)


def test_a_lone_documents_text_is_not_split_at_its_commas():
    trace = Sender()
    trace.span("retrieve", {"retrieval.doc_ids": "a", "retrieval.contents": "Up to EUR 1,800"})

    assert record_of(trace).retrievals[0].documents == [Document("a", content="Up to EUR 1,800")]
