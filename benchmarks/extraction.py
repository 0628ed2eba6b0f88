"""How extraction time grows with a session: 1,000 against 10,000 spans, in one run.

usage: python -m benchmarks.extraction

Ten times the spans should take about ten times as long. Each time is the least CPU time of several runs, from the
stored protobuf to the record, with the garbage collector set as in the server.
"""

import gc
import json
import time
from collections.abc import Callable, Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spangate.cli import GC_THRESHOLDS
from spangate_extractor import Telemetry, extract

SMALL, LARGE, RUNS = 1_000, 10_000, 5
TRACE_ID = b"\1" * 16

# The position of a span's parent, and its attributes. The root is at position 0.
Row = tuple[int, dict[str, str]]


def model(parts: list[dict[str, object]]) -> dict[str, str]:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": "100",
        "gen_ai.usage.output_tokens": "10",
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
    }


def request(number: int) -> dict[str, object]:
    return {"type": "tool_call", "id": f"call_{number}", "name": "search", "arguments": {"page": number}}


def tool(number: int, call_id: str) -> dict[str, str]:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "search",
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": json.dumps({"page": number}),
        "gen_ai.tool.call.result": "A result. " * 20,
    }


def long_loop(spans: int) -> Iterator[Row]:
    for number in range(spans // 2):
        yield 0, model([request(number)])
        yield 0, tool(number, f"call_{number}")


def one_wide_turn(spans: int) -> Iterator[Row]:
    """The ids do not join and the tools run in reverse, so each call is found by its arguments."""
    yield 0, model([request(number) for number in range(spans - 1)])
    for number in reversed(range(spans - 1)):
        yield 0, tool(number, f"other_{number}")


def nested_agents(spans: int) -> Iterator[Row]:
    for number in range(spans // 2):
        yield max(2 * number - 1, 0), {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": f"agent {number}"}
        yield 2 * number + 1, tool(number, f"call_{number}")


SHAPES: dict[str, Callable[[int], Iterator[Row]]] = {
    "a long loop": long_loop,
    "one wide turn": one_wide_turn,
    "nested agents": nested_agents,
}


def stored(rows: Iterator[Row]) -> bytes:
    export = ExportTraceServiceRequest()
    spans = export.resource_spans.add().scope_spans.add().spans
    for position, (parent, attributes) in enumerate([(-1, {"gen_ai.operation.name": "invoke_agent"}), *rows]):
        span = spans.add(
            trace_id=TRACE_ID,
            span_id=(position + 1).to_bytes(8),
            parent_span_id=(parent + 1).to_bytes(8),
            start_time_unix_nano=10 * position + 1,
            end_time_unix_nano=10 * position + 9,
        )
        for key, value in attributes.items():
            span.attributes.add(key=key).value.string_value = value
    return export.SerializeToString()


def seconds(body: bytes) -> float:
    started = time.process_time()
    telemetry = Telemetry()
    telemetry.add_spans(ExportTraceServiceRequest.FromString(body).resource_spans)
    record = extract(telemetry, "benchmark")
    taken = time.process_time() - started
    tool_spans = sum("gen_ai.tool.name" in span.attributes for span in telemetry.spans)
    if len(record.tool_calls or ()) != tool_spans:
        raise SystemExit(f"the record has {len(record.tool_calls or ())} tool calls, not {tool_spans}")
    return taken


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    print(f"| Session | {SMALL:,} spans | {LARGE:,} spans | Time ratio | Size ratio |\n|---|---|---|---|---|")
    for name, shape in SHAPES.items():
        bodies = [stored(shape(spans)) for spans in (SMALL, LARGE)]
        runs = [[seconds(body) for body in bodies] for _ in range(RUNS)]
        small, large = (min(times) for times in zip(*runs, strict=True))
        sizes = len(bodies[1]) / len(bodies[0])
        print(f"| {name} | {small * 1000:.0f} ms | {large * 1000:.0f} ms | {large / small:.1f} | {sizes:.1f} |")


if __name__ == "__main__":
    main()
