"""The OpenTelemetry GenAI conventions in their current and legacy forms, and those for MCP."""

import json

import pytest

from tests.extractor.sender import Sender, asks, calls, during, gaps, pairs, record_of, text, tokens

LEGACY = {
    "gen_ai.system": "openai",
    "gen_ai.request.model": "m",
    "gen_ai.usage.prompt_tokens": 10,
    "gen_ai.usage.completion_tokens": 5,
}
REQUESTS = [{"id": "c1", "type": "function", "function": {"name": "search", "arguments": '{"query": "a"}'}}]
SHAPES = {
    "structured body": lambda trace, span, name, data: trace.log(span, name, body=data),
    "JSON body, named by an attribute": lambda trace, span, name, data: trace.log(
        span, "", {"event.name": name}, json.dumps(data)
    ),
    "log attributes": lambda trace, span, name, data: trace.log(span, name, data),
    "span event": lambda trace, span, name, data: trace.event(span, name, {"gen_ai.event.content": json.dumps(data)}),
}


def test_content_may_be_nested_values_in_place_of_json():
    trace = Sender()
    messages = {"gen_ai.input.messages": [text("user", "Hi")], "gen_ai.output.messages": [asks("c1", "a", {"n": 1})]}
    trace.turn(text=None)["attributes"] += pairs(messages)

    record = record_of(trace)
    assert (record.input, calls(record, "arguments")) == ("Hi", [("a", {"n": 1})])


def test_a_tool_that_the_provider_ran_is_a_call_with_its_result():
    trace = Sender()
    parts = [
        {"type": "server_tool_call", "id": "s1", "name": "web_search", "server_tool_call": {"query": "a"}},
        {"type": "server_tool_call_response", "id": "s1", "server_tool_call_response": {"hits": 2}},
    ]
    trace.turn(attributes={"gen_ai.output.messages": [{"role": "assistant", "parts": parts}]})

    assert calls(record_of(trace), "arguments", "result") == [("web_search", {"query": "a"}, {"hits": 2})]


@pytest.mark.parametrize("operation", ["create_agent", "fetch_response", "search_memory", "embeddings"])
def test_operations_without_inference_are_no_turns(operation):
    trace = Sender()
    trace.span(operation, LEGACY | {"gen_ai.operation.name": operation})

    record = record_of(trace)
    assert (record.model_calls, tokens(record)) == (None, (None, None))


def test_each_mark_of_an_error_fails_a_call():
    trace = Sender()
    trace.tool("status", error="boom")
    trace.tool("type", attributes={"error.type": "Timeout"})
    trace.tool("event", events=[("exception", {"exception.message": "boom"})])
    trace.log(trace.tool("log"), "gen_ai.execute_tool.exception", {"exception.message": "boom"})
    trace.tool("unset")

    assert [call.status for call in record_of(trace).tool_calls] == ["error"] * 4 + ["ok"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "choice",
    [{"message": {"tool_calls": REQUESTS}}, {"message": {}, "tool_calls": REQUESTS}],
    ids=["calls inside the message", "calls beside it"],
)
def test_legacy_events_give_the_conversation_in_each_shape(shape, choice):
    trace, emit = Sender(), SHAPES[shape]
    first, second = trace.span("chat m", LEGACY), trace.span("chat m", LEGACY)
    emit(trace, first, "gen_ai.user.message", {"content": "Hi"})
    emit(trace, first, "gen_ai.choice", choice | {"finish_reason": "tool_calls"})
    emit(trace, second, "gen_ai.user.message", {"content": "Hi"})
    emit(trace, second, "gen_ai.assistant.message", {"tool_calls": REQUESTS})
    emit(trace, second, "gen_ai.tool.message", {"id": "c1", "content": "found"})
    emit(trace, second, "gen_ai.choice", {"finish_reason": "stop", "message": {"content": "Done"}})

    record = record_of(trace)
    assert (record.input, record.output, tokens(record)) == ("Hi", "Done", (20, 10))
    assert calls(record, "arguments", "result", "turn") == [("search", {"query": "a"}, "found", 1)]


def test_the_oldest_span_events_hold_the_whole_prompt_and_completion():
    trace = Sender()
    prompt = json.dumps([{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}])
    events = [
        ("gen_ai.content.prompt", {"gen_ai.prompt": prompt}),
        ("gen_ai.content.completion", {"gen_ai.completion": "Hello"}),
    ]
    trace.span("chat m", LEGACY | {"gen_ai.usage.input_tokens": 10}, events=events)

    record = record_of(trace)
    assert (record.input, record.output, tokens(record)) == ("Hi", "Hello", (10, 5))


def mcp(trace, method, tool=None, attributes=None, **options):
    own = {"mcp.method.name": method, "gen_ai.tool.name": tool, "jsonrpc.request.id": "1"}
    return trace.span(f"{method} {tool or ''}".strip(), own | (attributes or {}), **options)


@pytest.mark.parametrize("qualified", ["search", "mcp__kb__search", "kb_search"])
def test_a_framework_span_an_mcp_client_and_an_mcp_server_are_one_call(qualified):
    trace = Sender()
    trace.turn(("c1", qualified, None))
    client = mcp(trace, "tools/call", "search", parent=trace.tool(qualified, call_id="c1"), fields={"kind": 3})
    served = {"gen_ai.tool.call.arguments": {"query": "a"}, "gen_ai.tool.call.result": [{"type": "text", "text": "ok"}]}
    mcp(trace, "tools/call", "search", served, parent=client, fields={"kind": 2})

    assert calls(record_of(trace), "raw_name", "arguments", "result") == [("search", qualified, {"query": "a"}, "ok")]


def test_only_tools_call_is_a_tool_call():
    trace = Sender()
    for method in ("initialize", "tools/list", "resources/read", "prompts/get"):
        mcp(trace, method)
    mcp(trace, "tools/call", "search")

    assert calls(record_of(trace)) == ["search"]


def test_the_mcp_clients_error_stands_over_the_servers_silence_and_the_frameworks():
    trace = Sender()
    client = mcp(trace, "tools/call", "search", {"error.type": "tool_error"}, parent=trace.tool("search"))
    mcp(trace, "tools/call", "search", parent=client, fields={"kind": 2})

    assert calls(record_of(trace), "status") == [("search", "error")]


def test_two_instrumentations_side_by_side_on_one_tool_are_one_call():
    trace = Sender()
    outer = trace.tool("search", {"query": "a"}, scope="framework")
    during(trace.tool("search", {"query": "a"}, scope="decorator"), outer)
    during(trace.tool("search", {"query": "a"}, scope="framework"), outer)

    assert calls(record_of(trace)) == ["search", "search"]


def test_an_mcp_servers_span_alone_waits_for_its_caller():
    trace = Sender()
    mcp(trace, "tools/call", "search", fields={"flags": 0x300})
    trace.spans.remove(trace.root)

    assert "root_missing" in gaps(record_of(trace))
