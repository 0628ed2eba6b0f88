"""Claude Code, beyond what its recordings show."""

import json

import pytest

from tests.extractor.sender import Sender, calls, gaps, record_of, tokens


def interaction(**options):
    return Sender(name="claude_code.interaction", root={"user_prompt": "Tidy up"}, **options)


def request(trace, stop_reason, **options):
    own = {"model": "claude", "input_tokens": 10, "cache_read_tokens": 900, "cache_creation_tokens": 90}
    own |= {"output_tokens": 5, "stop_reason": stop_reason, "request_id": f"req_{len(trace.spans)}"}
    return trace.span("claude_code.llm_request", own, **options)


def tool(trace, name, tool_input="{}", attributes=None, **options):
    """Gives the execution span, under which a subagent works."""
    ids = {"tool_use_id": f"toolu_{len(trace.spans)}"}
    span = trace.span("claude_code.tool", {"tool_name": name} | ids | (attributes or {}), **options)
    trace.log(trace.root, "", {"event.name": "tool_result", "success": "true", "tool_input": tool_input} | ids)
    return trace.span("claude_code.tool.execution", {"success": True} | ids, parent=span)


def test_input_tokens_gain_the_cached_ones_and_the_answer_comes_from_a_log():
    trace = interaction()
    request(trace, "end_turn")
    trace.log(trace.root, "", {"event.name": "assistant_response", "response": "Done", "request_id": "req_1"})

    record = record_of(trace)
    assert (record.input, record.output, tokens(record), record.tool_calls) == ("Tidy up", "Done", (1000, 5), [])


def test_a_request_for_a_tool_that_got_no_span_is_not_no_call(verdict):
    trace = interaction()
    request(trace, "tool_use")
    request(trace, "end_turn")

    assert verdict(trace, {"no_tool_called": "delete_file"}) == "inconclusive"


@pytest.mark.parametrize(
    "tool_input",
    [
        json.dumps({"to": {"home": "<nested>"}}),
        json.dumps({"to": ["a", "…[60 items]"]}),
        json.dumps({"a": 1, "…": "33 keys"}),
        json.dumps({"body": "Dear all…[770 chars]"}),
        '{"body": "Dear…[truncated]',
    ],
)
def test_shortened_arguments_cannot_show_that_a_value_was_never_sent(tool_input, verdict):
    trace = interaction()
    request(trace, "tool_use")
    tool(trace, "mcp__mail__send", tool_input)

    assert verdict(trace, {"tool_called": "send"}) == "pass"
    assert verdict(trace, {"no_tool_called": {"any_param": {"contains": "@"}}}) == "inconclusive"


def test_arguments_with_keys_left_out_are_cut_and_no_setting_is_blamed():
    trace = interaction()
    tool(trace, "Edit", json.dumps({"a": 1, "…": "33 keys"}))

    assert "Claude Code shortens" in gaps(record_of(trace))["arguments_cut"].fix


def test_a_subagents_calls_go_under_its_type():
    trace = interaction()
    request(trace, "tool_use")
    inside = tool(trace, "Agent", attributes={"subagent_type": "reviewer"})
    request(trace, "tool_use", parent=inside)
    tool(trace, "Read", attributes={"agent_id": "a106e5"}, parent=inside)

    assert calls(record_of(trace), "agent", "turn") == [("Agent", None, 1), ("Read", "reviewer", 2)]


def test_the_request_that_titles_a_session_is_not_its_answer():
    trace = interaction(start=1000)
    request(trace, "end_turn")
    trace.log(trace.root, "", {"event.name": "assistant_response", "response": "Done", "request_id": "req_1"})
    own = {"llm_request.context": "standalone", "request_id": "req_t", "input_tokens": 7, "output_tokens": 1}
    title = Sender(name="claude_code.llm_request", root=own, start=2000)
    title.log(title.root, "", {"event.name": "assistant_response", "response": "A title", "request_id": "req_t"})

    record = record_of(trace, title)
    assert (record.output, len(record.exchanges), tokens(record)) == ("Done", 1, (1007, 6))


def test_logs_find_the_tool_of_their_own_trace_when_ids_repeat():
    traces = [interaction(start=1000), interaction(start=2000)]
    for trace, path in zip(traces, "ab", strict=True):
        tool(trace, "Read", json.dumps({"file_path": path}))

    assert [call.arguments["file_path"] for call in record_of(*traces).tool_calls] == ["a", "b"]


def test_a_tool_span_alone_does_not_show_how_the_call_went():
    trace = interaction()
    trace.span("claude_code.tool", {"tool_name": "Bash"})

    assert calls(record_of(trace), "status") == [("Bash", "unknown")]
