"""Requests, executions and replayed results into tool calls."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

from ..content import decode, shown
from ..messages import Message, Result
from ..payloads import tool_result
from ..record import Status, ToolCall
from ..telemetry import STATUS_OK
from .executions import Execution, merge_executions
from .pairing import Asked, adopt_unmarked, pair, requests_of
from .tree import Node, Tree, inherit
from .turns import Turn

_MCP_QUALIFIER = re.compile(r"mcp__.+?__(?=.)")


@dataclass(slots=True, eq=False)
class Call:
    asked: Asked | None
    execution: Execution | None
    turn: Turn | None
    node: Node
    name: str
    replayed: Result | None = None

    def record(self) -> ToolCall:
        execution, asked, node = self.execution, self.asked, self.node
        result, failed = tool_result(execution.seen.result) if execution else (None, False)
        if self.replayed and result is None:
            result, failed = tool_result(self.replayed.value)
        raw_name = asked.name if asked else self.name
        arguments = self._arguments()
        raw = shown(execution.seen.arguments) if execution else None
        raw = shown(asked.request.arguments) if raw is None and asked else raw
        duration = node.duration_ms if execution else None
        return ToolCall(
            self._short_name(raw_name),
            raw_name,
            arguments,
            result,
            self._status(failed),
            self.turn.number if self.turn else None,
            node.exchange,
            node.agent or (asked.node.agent if asked else None),
            duration,
            node.span.span_id,
            (asked.request.call_id if asked else None) or (execution.seen.call_id if execution else None),
            execution.seen.error if execution and execution.seen.failed else None,
            execution is not None,
            raw if arguments is None and isinstance(raw, str) else None,
            *((node.span.start, node.span.end) if execution and 0 < node.span.start <= node.span.end else (None, None)),
        )

    def _arguments(self) -> Any:
        """What ran is the truth, unless its span lost the names or types that the request still has."""
        ran = self.execution.arguments if self.execution else None
        requested = self.asked.arguments if self.asked else None
        if requested == "":
            requested = {}
        if not isinstance(requested, dict):
            return requested if ran is None else ran
        if not isinstance(ran, dict) or not ran or ran == requested:
            return requested
        # The span holds a wrapper that no dialect knows, or the value of the only argument without its name.
        if requested and (ran.keys().isdisjoint(requested) or [ran] == [decode(v) for v in requested.values()]):
            return requested
        return {
            key: requested[key] if key in requested and value == str(requested[key]) else value
            for key, value in ran.items()
        }

    def _status(self, failed: bool) -> Status:
        execution = self.execution
        if failed or (execution and execution.seen.failed) or (self.replayed and self.replayed.failed):
            return "error"
        if execution is None or execution.seen.undecided:
            return "unknown"
        # The attribute or event that marks an error may be among the dropped ones.
        return "unknown" if self.node.span.dropped and self.node.span.status != STATUS_OK else "ok"

    def _short_name(self, raw_name: str) -> str:
        if self.execution and (name := self.execution.served_name or self.execution.seen.name) not in (None, raw_name):
            return raw_name if self.execution.seen.handoff else str(name)
        if qualifier := _MCP_QUALIFIER.match(raw_name):
            return raw_name[qualifier.end() :]
        for dialect in self.node.dialects:
            raw_name = dialect.short_name(raw_name)
        return raw_name


def merge_calls(tree: Tree, turns: list[Turn]) -> tuple[list[Call], list[Node]]:
    """The calls in order, and the tool spans that name no tool."""
    asked = requests_of(tree, turns)
    unasked = pair(asked, merge_executions(tree))
    if adopt_unmarked(tree, asked):
        inherit(tree)
    calls = [Call(a, a.execution, a.turn, a.execution.node if a.execution else a.node, a.name) for a in asked]
    calls += [Call(None, e, None, e.node, e.seen.name) for e in unasked if e.seen.name]
    _infer_turns(calls, turns)
    _add_replayed_results(calls, turns)
    calls.sort(key=_position)
    return calls, [execution.node for execution in unasked if not execution.seen.name]


def calls_only_in_history(turns: list[Turn], names: set[str]) -> list[tuple[Turn, str]]:
    """Calls that a model's input replays as made during the session, and that no output or span shows."""
    found = []
    known = set(names)
    for turn in turns:
        recent = turn.number > 1
        for message in reversed(turn.seen.inputs or ()):
            recent = recent and not message.from_user
            for request in message.requests:
                if request.name and request.name not in known:
                    known.add(request.name)
                    if recent:
                        found.append((turn, request.name))
    return found


def _position(call: Call) -> tuple[int, int]:
    """Sorting is stable, so a turn's requests keep the model's order."""
    if call.asked:
        return call.asked.node.order, -1
    return (call.turn.node.order if call.turn else call.node.order), call.node.order


def _infer_turns(calls: list[Call], turns: list[Turn]) -> None:
    """A call with no visible request belongs to its caller's turn, or to the last turn that hides its requests."""
    unasked = [call for call in calls if not call.asked]
    if not unasked:
        return
    peers: dict[tuple[str, Node | None], list[Turn]] = {}
    for turn in turns:
        peers.setdefault((turn.node.span.trace_id, turn.node.owner), []).append(turn)
    of_node = {node: call for call in calls if call.execution for node in call.execution.nodes}
    for call in unasked:
        node = call.node
        candidates = peers.get((node.span.trace_id, node.owner), [])
        if position := bisect_right(candidates, node.order, key=lambda turn: turn.node.order):
            turn = candidates[position - 1]
            # A hand-written model span says nothing of who asked for a tool.
            if not turn.shows_requests and not turn.node.dialects[0].universal:
                call.turn = turn
        elif node.owner in of_node:
            call.turn = of_node[node.owner].turn


def _add_replayed_results(calls: list[Call], turns: list[Turn]) -> None:
    """The result as the model next saw it. An id may be reused, so the first sighting after the request counts."""
    by_turn: dict[Turn | None, list[Call]] = {}
    for call in calls:
        if call.asked and call.asked.request.call_id:
            by_turn.setdefault(call.turn, []).append(call)
    waiting: dict[str | None, Call | None] = {}

    def deliver(messages: list[Message] | None) -> None:
        for message in reversed(messages or ()):
            if not waiting:
                return
            for result in message.results:
                if (call := waiting.pop(result.call_id, None)) and result.name in (None, call.name):
                    call.replayed = result

    for turn in turns:
        deliver(turn.seen.inputs)
        fresh: dict[str | None, Call | None] = {}
        for call in by_turn.get(turn, ()):
            call_id = call.asked.request.call_id if call.asked else None
            fresh[call_id] = None if call_id in fresh else call  # one id twice in a turn tells nothing
        waiting |= fresh
        deliver(turn.seen.outputs)
