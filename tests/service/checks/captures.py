"""Real recordings, and one suite of what holds for the conversation that they all follow."""

import json
import re
import secrets
from pathlib import Path

from spangate_extractor.otlp_json import logs_from_json, traces_from_json

FOLDER = Path(__file__).parents[2] / "captures"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/otlp.jsonl"))

# By the evidence that each needs.
TRUE = {
    "names": [
        "tool_called: {name: search, before: summarize, exactly: 1}",
        "tool_called: {name: issue_refund, after: get_order, at_least: 2, at_most: 2}",
        "no_tool_called: delete_file",
        "only_tools: [search, get_*, issue_refund, summarize, transfer_to_*]",
        "trajectory: {mode: in_order, tools: [search, [get_policy, get_order], issue_refund, issue_refund, summarize]}",
        "trajectory: {mode: superset, tools: [summarize, search]}",
        "each_call: {name: issue_refund, must: {preceded_by: get_policy, followed_by: summarize}}",
        "not: {tool_called: {name: get_order, before: get_policy}}",
        "max_tool_calls: {name: [search, get_*, issue_refund, summarize], limit: 6}",
        "not: {max_tool_calls: 5}",
        "assert: count(spans where tool.name == 'issue_refund') == 2",
        "tool_called: {name: summarize, exchange: 2}",
    ],
    "usage": [
        "max_steps: 8",
        "not: {max_steps: 6}",
        "max_tokens: 4000",
        "not: {max_tokens: 3079}",
        "not: {max_cost: {limit: 0.003, prices: {gpt-4o-mini: {input: 1, output: 1}}}}",
        "model: gpt-4o-mini",
        "assert: sum(gen.output_tokens) >= 280",
    ],
    "arguments": [
        "tool_called: {name: search, params: {query: {contains: invoice}, top_k: 3}}",
        r"no_tool_called: {any_param: {matches: '\S+@\S+\.\w+'}}",
        "not: {no_tool_called: {params: {amount: {gt: 49}}}}",
        "each_call: {name: issue_refund, must: {params: {order_id: 123, amount: 49.5}}}",
        "not: {max_repeats: 1}",
        "not: {each_call: {name: issue_refund, must: {unique: order_id}}}",
        "assert: sum(tool.arguments.amount) == 99",
    ],
    "results": [
        "each_call: {name: issue_refund, must: {params: {order_id: {from_result: {name: get_order}}}}}",
        "tool_called: {name: get_policy, result: {contains: 'EUR 1,800'}}",
    ],
    "status": [
        "tool_called: {name: issue_refund, calls: first, status: error}",
        "tool_called: {name: issue_refund, calls: last, status: ok}",
        "max_tool_calls: {name: issue_refund, status: ok, limit: 1}",
        "not: {max_retries: 0}",
        "not: no_errors",
        "assert: error_rate(spans where tool.name == 'issue_refund') == 50%",
    ],
    "output": [
        "output: {starts_with: I issued one refund of EUR 49.50., max_length: 40}",
        "output: {exchange: every, contains: EUR 49.50, links: false}",
        "not: {output: {exchange: 1, excludes: invoice 123}}",
    ],
    "documents": [
        "retrieved: {top_k: 1, content: {contains: covers the invoice}, domain: kb.example.com}",
        "not: {retrieved: {documents: none, source: {ends_with: /shipping}}}",
        "assert: count(retrieval.sources) == 2",
    ],
}
CHECKS = [(need, check) for need, checks in TRUE.items() for check in checks]
SUITE = "checks:\n" + "".join(f"  - {check}\n" for _, check in CHECKS)


def expected(name):
    return json.loads((FOLDER / name / "expected.json").read_text(encoding="utf-8"))


def fresh_copy(name):
    """The capture's requests under new trace ids, so that copies can share a database."""
    text = (FOLDER / name / "otlp.jsonl").read_text(encoding="utf-8")
    for trace_id in set(re.findall(r'"traceId": ?"(\w{32})"', text)):
        text = text.replace(trace_id, secrets.token_hex(16))
    return [json.loads(line) for line in text.split("\n") if line]


def scopes(requests, signal="Spans"):
    return [s for request in requests for r in request.get(f"resource{signal}", ()) for s in r[f"scope{signal}"]]


def spans(requests):
    return [span for scope in scopes(requests) for span in scope["spans"]]


def results(ask, requests):
    """The result of each of `CHECKS`, with all the traces as one session."""
    for signal, key, read in (("traces", "resourceSpans", traces_from_json), ("logs", "resourceLogs", logs_from_json)):
        if resources := [resource for request in requests for resource in request.get(key, ())]:
            ask.backend.send(signal, read({key: resources})[0].SerializeToString())
    trial = {"trace_ids": sorted({span["traceId"] for span in spans(requests)})}
    return ask.report(SUITE, session_ids=[trial]).cases[0].trials[0].checks
