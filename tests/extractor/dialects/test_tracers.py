"""The vendors' tracers: OpenInference, OpenLLMetry, Langfuse, LangSmith and MLflow."""

import json

import pytest

from spangate_extractor.record import Document, Evaluation
from tests.extractor.sender import Sender, calls, record_of, tokens

KIND = "openinference.span.kind"
SAYS = "llm.output_messages.0.message."


def said(text):
    return {KIND: "LLM", SAYS + "role": "assistant", SAYS + "content": text}


def test_openinference_gives_settings_token_details_and_evaluations():
    trace = Sender()
    facts = {
        "llm.invocation_parameters": {"temperature": 0.3},
        "llm.prompt_template.version": "v2",
        "llm.token_count.prompt": 100,
        "llm.token_count.prompt_details.cache_read": 90,
        "llm.token_count.completion_details.reasoning": 4,
        "trace.evaluations.0.evaluation.name": "tone",
        "trace.evaluations.0.evaluation.score": 1,
    }
    span = trace.span("llm", said("Hi") | facts)

    record = record_of(trace)
    (turn,) = record.model_calls
    assert (turn.temperature, turn.prompt_version) == (0.3, "v2")
    assert (turn.input_tokens, turn.cached_tokens, turn.reasoning_tokens) == (100, 90, 4)
    assert record.evaluations == [Evaluation("tone", 1.0, span_id=span["spanId"])]


def test_openinference_gives_a_retrieval_and_its_rerank():
    trace = Sender()
    found = {"retrieval.documents.0.document.id": 7, "retrieval.documents.0.document.metadata": {"source": "kb/7"}}
    trace.span("retrieve", {KIND: "RETRIEVER", "input.value": "refunds"} | found)
    kept = {"reranker.output_documents.0.document.id": 7, "reranker.output_documents.0.document.score": 0.8}
    trace.span("rerank", {KIND: "RERANKER", "reranker.top_k": 1} | kept)

    (retrieval,) = record_of(trace).retrievals
    assert (retrieval.query, retrieval.documents) == ("refunds", [Document("7", "kb/7")])
    assert retrieval.reranked == [Document("7", score=0.8)]


@pytest.mark.parametrize(
    ("attributes", "arguments"),
    [
        ({"tool.parameters": {"city": "Oslo"}}, {"city": "Oslo"}),
        ({"tool.parameters": {"city": {"type": "string"}}}, None),
        ({"tool.parameters": {"type": "object", "properties": {}}}, None),
        ({"input.value": "__REDACTED__"}, None),
    ],
)
def test_an_openinference_schema_or_placeholder_is_no_arguments(attributes, arguments):
    trace = Sender()
    trace.span("weather", {KIND: "TOOL", "tool.name": "weather"} | attributes)

    assert calls(record_of(trace), "arguments") == [("weather", arguments)]


def test_a_request_without_arguments_has_empty_ones_only_when_the_response_shows_that():
    trace = Sender()
    trace.span("llm", {KIND: "LLM", SAYS + "tool_calls.0.tool_call.function.name": "now"})

    assert calls(record_of(trace), "arguments") == [("now", None)]


def test_a_repr_that_cannot_be_read_is_not_taken_for_the_models_text(verdict):
    trace = Sender()
    trace.span("LM.__call__", {KIND: "LLM", "output.value": "Response(message=Message(parts=(ToolCallPart(name='del"})

    assert record_of(trace).output is None
    assert verdict(trace, {"no_tool_called": "delete_file"}) == "inconclusive"


CHAINS = {
    "openinference": lambda given, returned: {KIND: "CHAIN", "input.value": given, "output.value": returned},
    "langfuse": lambda given, returned: {
        "langfuse.observation.type": "span",
        "langfuse.observation.input": given,
        "langfuse.observation.output": returned,
    },
    "langsmith": lambda given, returned: {
        "langsmith.span.kind": "chain",
        "gen_ai.prompt": given,
        "gen_ai.completion": returned,
    },
    "mlflow": lambda given, returned: {
        "mlflow.spanType": '"CHAIN"',
        "mlflow.spanInputs": given,
        "mlflow.spanOutputs": returned,
    },
}


@pytest.mark.parametrize("dialect", CHAINS)
def test_a_chain_under_the_applications_own_span_gives_the_question_and_answer(dialect):
    trace = Sender()
    chain = trace.span("qa", CHAINS[dialect]({"question": "Why?"}, {"answer": "Because.", "context": ["…"]}))
    prompt = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Context: … Why?"}
    trace.span("llm", said("Answer: Because.") | prompt, parent=chain)

    record = record_of(trace)
    assert (record.input, record.output) == ("Why?", "Because.")


@pytest.mark.parametrize("dialect", CHAINS)
@pytest.mark.parametrize(
    "answer", ['{"answer": "Yes", "sure": false}', '{"role": "admin"}', "[1, 2]", '"Yes" she said']
)
def test_an_answer_that_looks_like_a_wrapper_stays_whole(dialect, answer):
    trace = Sender(root=CHAINS[dialect]("Why?", answer))
    trace.span("llm", said(answer))

    assert record_of(trace).output == answer


def test_an_older_dspy_prediction_gives_its_answer():
    given, returned = {"input_args": {"topic": "Why?"}}, json.dumps("Prediction(\n    answer='Because.'\n)")
    trace = Sender(root=CHAINS["openinference"](given, returned))
    trace.span("llm", said("[[ ## answer ## ]]\nBecause."))

    record = record_of(trace)
    assert (record.input, record.output) == ("Why?", "Because.")


def test_old_openllmetry_gives_flattened_calls_decorated_tools_and_vector_store_results():
    trace = Sender()
    completion = {
        "llm.request.type": "chat",
        "llm.request.functions.0.name": "delete_file",
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.tool_calls.0.name": "search",
        "gen_ai.completion.0.tool_calls.0.arguments": {"query": "a"},
        "traceloop.prompt.version": 3,
    }
    trace.span("openai.chat", completion)
    decorated = {"traceloop.entity.name": "search", "traceloop.entity.input": {"args": ["a"], "kwargs": {}}}
    tool = trace.span("search.tool", {"traceloop.span.kind": "tool"} | decorated)
    result = {"db.query.result.id": "d1", "db.query.result.score": 0.5, "db.query.result.document": "A"}
    trace.span("chroma.query", {"db.system": "chroma"}, events=[("db.query.result", result)], parent=tool)

    record = record_of(trace)
    assert calls(record, "arguments", "executed") == [("search", {"query": "a"}, True)]
    assert record.retrievals[0].documents == [Document("d1", None, 0.5, "A")]
    assert (record.model_calls[0].prompt_version, record.components) == ("3", {"vector_store": "chroma"})


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.usage_details": {"input": 10, "input_cache_read": 90, "output": 5},
            "langfuse.observation.prompt.version": 2,
        },
        {
            "langsmith.span.kind": "llm",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 5,
            "gen_ai.usage.input_token_details": "{'cache_read': 90}",
            "gen.prompt_version": "2",
        },
        {
            "mlflow.spanType": '"CHAT_MODEL"',
            "mlflow.chat.tokenUsage": {"input_tokens": 100, "output_tokens": 5, "cache_read_input_tokens": 90},
            "mlflow.linkedPrompts": [{"name": "billing", "version": "2"}],
        },
    ],
    ids=["langfuse", "langsmith", "mlflow"],
)
def test_input_tokens_include_the_cache_however_a_tracer_counts_it(attributes):
    trace = Sender()
    trace.span("llm", attributes)

    record = record_of(trace)
    assert (tokens(record), record.usage.cached_tokens, record.model_calls[0].prompt_version) == ((100, 5), 90, "2")


def test_langsmiths_operation_names_are_ignored():
    trace = Sender()
    trace.span("template", {"langsmith.span.kind": "prompt", "gen_ai.operation.name": "chat"})
    found = {"documents": [{"page_content": "A", "metadata": {"source": "kb/a"}}]}
    retriever = {"gen_ai.operation.name": "embeddings", "gen_ai.prompt": {"query": "a"}, "gen_ai.completion": found}
    trace.span("retriever", {"langsmith.span.kind": "retriever"} | retriever)

    record = record_of(trace)
    assert record.model_calls is None
    assert [(each.query, each.documents) for each in record.retrievals] == [("a", [Document(None, "kb/a", None, "A")])]


def test_langfuses_level_marks_an_error():
    trace = Sender()
    marks = {"type": "tool", "level": "ERROR", "status_message": "boom"}
    trace.span("refund", {f"langfuse.observation.{key}": value for key, value in marks.items()})

    assert calls(record_of(trace), "status", "error") == [("refund", "error", "boom")]
