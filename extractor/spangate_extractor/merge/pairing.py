"""Which execution answers which of the model's requests. One to one, so two equal calls stay two."""

import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from ..content import decode
from ..messages import Message, Request
from ..payloads import call_arguments
from ..sighting import Sighting
from .executions import Execution, agree, fingerprint
from .tree import Node, Tree, read_failure
from .turns import Turn

# How many of a turn's unanswered requests one execution is compared with. It bounds a hostile input's cost.
_CANDIDATES = 64


@dataclass(slots=True, eq=False)
class Asked:
    request: Request
    name: str
    arguments: Any
    # The span that shows the request. There is no turn when that is an agent's span.
    node: Node
    turn: Turn | None
    # The start of its agent's next turn that hides its requests. What runs after that may answer that turn.
    until: float = math.inf
    execution: Execution | None = None


_Fits = Callable[[Asked, Execution], bool]


def requests_of(tree: Tree, turns: list[Turn]) -> list[Asked]:
    """New calls come from outputs only: inputs replay history, maybe from before this session."""
    sources: list[tuple[Node, Turn | None, list[Message]]] = [(t.node, t, t.seen.outputs or []) for t in turns]
    covered = {node for turn in turns for node in turn.nodes}
    for node in reversed(tree.nodes):
        outputs = node.seen.outputs
        if node not in covered and outputs and node.seen.kind in ("agent", "workflow", "plan"):
            asked_at = max((index for index, message in enumerate(outputs) if message.from_user), default=-1)
            sources.append((node, None, outputs[asked_at + 1 :]))
            covered.add(node)
        if node in covered and node.parent:
            covered.add(node.parent)
    sources.sort(key=lambda source: source[0].order)
    until: dict[Turn | None, float] = {None: math.inf}
    hiding: dict[tuple[str, Node | None], float] = {}
    for later in reversed(turns):
        until[later] = hiding.get(agent := (later.node.span.trace_id, later.node.owner), math.inf)
        if not later.shows_requests:
            hiding[agent] = later.node.span.start
    return [
        Asked(request, request.name, decode(request.arguments), node, turn, until[turn])
        for node, turn, messages in sources
        for message in messages
        for request in message.requests
        if request.name
    ]


def pair(asked: list[Asked], executions: list[Execution]) -> list[Execution]:
    """Set each request's execution, by ever weaker evidence. Gives the executions that nobody asked for."""

    def by_id(call_id: str | None, name: str | None) -> Hashable:
        return (call_id, name) if call_id else None

    def by_arguments(name: str | None, arguments: Any) -> Hashable:
        return (name, key) if (key := fingerprint(arguments)) else None

    def same_trace(request: Asked, execution: Execution) -> bool:
        return request.node.span.trace_id == execution.node.span.trace_id

    def agrees(request: Asked, execution: Execution) -> bool:
        return agree(request.arguments, execution.arguments)

    def on_id(fits: _Fits, *, early: bool = False) -> list[Execution]:
        return _join(
            asked,
            left,
            lambda a: by_id(a.request.call_id, a.name),
            lambda e: by_id(e.seen.call_id, e.seen.name),
            fits,
            early,
        )

    left = executions
    left = on_id(agrees)
    left = on_id(lambda *_: True, early=True)
    if not left or all(request.execution for request in asked):
        return left
    # A span may give the tool another name than the model knows.
    left = _join(asked, left, lambda a: a.request.call_id, lambda e: e.seen.call_id, same_trace)
    left = _join(
        asked,
        left,
        lambda a: by_arguments(a.name, a.arguments),
        lambda e: by_arguments(e.seen.name, e.arguments),
        lambda a, e: e.node.span.start <= a.until,
    )
    left = _join(asked, left, lambda a: a.name, lambda e: e.seen.name, lambda a, e: agrees(a, e) and _near(a, e))
    # The framework changed the arguments, or the span has its own name for a handoff.
    left = _join(
        asked,
        left,
        lambda a: a.name,
        lambda e: e.seen.name,
        lambda a, e: same_trace(a, e) and not e.node.tool and _no_other_id(a, e),
    )
    return _join(
        asked,
        left,
        lambda a: a.node.span.trace_id,
        lambda e: e.node.span.trace_id if e.seen.handoff else None,
        same_trace,
    )


def adopt_unmarked(tree: Tree, asked: list[Asked]) -> list[Execution]:
    """A span that no dialect calls a tool, named exactly as an unanswered request before it, ran that request."""
    wanted = {request.name for request in asked if not request.execution}
    spans = [n for n in tree.nodes if n.seen.kind in (None, "inner") and n.span.name in wanted]
    if not spans:
        return []
    candidates = [
        Execution([n], Sighting("tool", name=n.span.name), decode(call_arguments(n.seen.arguments))) for n in spans
    ]
    left = candidates
    for fits in (lambda a, e: agree(a.arguments, e.arguments), lambda *_: True):
        left = _join(
            asked, left, lambda a: (a.node.span.trace_id, a.name), lambda e: (e.node.span.trace_id, e.seen.name), fits
        )
    unasked = set(left)
    adopted = [execution for execution in candidates if execution not in unasked]
    for execution in adopted:
        execution.seen = seen = execution.node.seen
        seen.kind, seen.name = "tool", execution.node.span.name
        read_failure(execution.node.span, seen)
        execution.arguments = None  # a generic decorator's record of the input is no better than the request
    return adopted


def _near(request: Asked, execution: Execution) -> bool:
    """Without an id or equal arguments, only the same trace or a span with no trace of its own will do."""
    return request.node.span.trace_id == execution.node.span.trace_id or not (
        execution.node.parent and request.node.parent
    )


def _no_other_id(request: Asked, execution: Execution) -> bool:
    return not (request.request.call_id and execution.seen.call_id)


def _join(
    asked: list[Asked],
    executions: list[Execution],
    request_key: Callable[[Asked], Hashable],
    execution_key: Callable[[Execution], Hashable],
    fits: _Fits,
    early: bool = False,
) -> list[Execution]:
    """Give each execution the first fitting request of the latest turn before it. With `early`, else a later one."""
    if not executions:
        return executions
    coming: dict[Hashable, deque[Asked]] = {}
    for request in asked:
        if not request.execution and (key := request_key(request)) is not None:
            coming.setdefault(key, deque()).append(request)
    waiting: dict[Hashable, list[deque[Asked]]] = {key: [] for key in coming}
    left = []
    for execution in executions:
        key = execution_key(execution)
        if key not in coming:
            left.append(execution)
            continue
        queue, stack = coming[key], waiting[key]
        while queue and (queue[0].node.span.start <= execution.node.span.start or (early and not stack)):
            request = queue.popleft()
            if not stack or stack[-1][0].node is not request.node:
                stack.append(deque())
            stack[-1].append(request)
        if not _take(stack, execution, fits):
            left.append(execution)
    return left


def _take(stack: list[deque[Asked]], execution: Execution, fits: _Fits) -> bool:
    budget = _CANDIDATES
    for position in range(len(stack) - 1, -1, -1):
        for request in stack[position]:
            if fits(request, execution):
                request.execution = execution
                stack[position].remove(request)
                if not stack[position]:
                    del stack[position]
                return True
            if (budget := budget - 1) == 0:
                return False
    return False
