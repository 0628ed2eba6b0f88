"""Where one user message and its answer end, and the next begin."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field

from ..content import decode, mapping
from ..messages import last_text
from ..record import Exchange
from .tree import Node, Tree
from .turns import Turn

_TELLING = ("agent", "workflow", "answer")


@dataclass(slots=True, eq=False)
class Round:
    """The spans of one exchange, apart from those under a tool: a tool's own model calls do not answer the user."""

    nodes: list[Node] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    runs: list[Node] = field(default_factory=list)
    # Spans that may state the input or the answer themselves.
    tellers: list[Node] = field(default_factory=list)
    # Hidden inputs leave open whether it is really several exchanges.
    may_be_several: bool = False
    # A span that is known to be exactly this exchange. What it states stands.
    frame: Node | None = None

    @property
    def real(self) -> bool:
        """Building an index or formatting a prompt is a trace too, but no exchange."""
        stated = any(node.seen.inputs and (node.seen.outputs or node.seen.failed) for node in self.runs)
        return stated or any(node.seen.kind in ("model", "tool", "agent", "answer") for node in self.nodes)

    def record(self) -> Exchange:
        output, source = self._answer()
        late_first = sorted(self.nodes, key=lambda node: -node.span.end)
        return Exchange(
            self._input(),
            output,
            next((node.seen.citations for node in late_first if node.seen.citations is not None), None),
            next((node.seen.answer_format for node in late_first if node.seen.answer_format), None),
            source.span.span_id if source else None,
        )

    def _input(self) -> str | None:
        if self.frame:
            return last_text(self.frame.seen.inputs, "user")
        opening = self.turns[0] if self.turns else None
        stated = [node.seen.inputs for node in self.tellers if not opening or node.order < opening.node.order]
        texts = (last_text(inputs, "user") for inputs in (*stated, opening.seen.inputs if opening else None))
        return next((text for text in texts if text is not None), None)

    def _answer(self) -> tuple[str | None, Node | None]:
        """What the run says it returned stands, since code after the model may have changed it."""
        last = self.turns[-1] if self.turns else None
        said = last.text if last and not last.asks_for_tools and not last.seen.failed else None
        closing = [node for node in self.tellers if not last or node.span.end >= last.node.span.end]
        if self.frame:
            text = last_text(self.frame.seen.outputs, "assistant")
            return text, last.node if last and text and said == text else self.frame
        for node in sorted(closing, key=lambda node: (-node.span.end, node.depth)):
            # An answer in JSON is no wrapper to take the answer out of.
            if last and said and (structured := mapping(said)) and structured == decode(node.seen.result):
                return said, last.node
            if (text := last_text(node.seen.outputs, "assistant")) is not None:
                return (said, last.node) if last and said and said.strip() == text.strip() else (text, node)
            if node.seen.failed or node.span.dropped:
                return None, node
        return said, last.node if last else None


def merge_exchanges(tree: Tree, turns: list[Turn]) -> list[Round]:
    """The exchanges in order. Also numbers each node with its exchange."""
    turn_at = {turn.node: turn for turn in turns}
    repeats = {node for turn in turns for node in turn.nodes[1:]}
    if frames := [node for node in tree.nodes if any(dialect.frames_exchange for dialect in node.dialects)]:
        return _framed(tree, frames, turn_at, repeats)
    opening = {turn.node.run: turn for turn in reversed(turns) if not turn.node.tool}
    rounds: list[Round] = []
    current: dict[str, Round] = {}
    placed: dict[Node, Round] = {}
    for node in tree.nodes:
        trace = node.span.trace_id
        active = current.get(trace)
        if _takes_part(node, repeats) and not (node.tool and active):
            turn = turn_at.get(node)
            if active is None and rounds and _carries_on(rounds[-1], node, turn):
                active = rounds[-1]
            elif active is None or _starts_anew(
                active, node, turn or (opening.get(node) if node.run is node else None)
            ):
                rounds.append(active := _after(active, node))
            current[trace] = active
            _add(active, node, turn)
        if active:
            placed[node] = active
    rounds = [each for each in rounds if each.real]
    numbers = {each: number for number, each in enumerate(rounds, 1)}
    for node, each in placed.items():
        node.exchange = numbers.get(each)
    return rounds


def _takes_part(node: Node, repeats: set[Node]) -> bool:
    return node.seen.kind not in (None, "inner", "embedding") and node not in repeats and not node.seen.aside


def _framed(tree: Tree, frames: list[Node], turn_at: dict[Node, Turn], repeats: set[Node]) -> list[Round]:
    """A span goes with the only frame in its trace, else with the latest one that began before it."""
    rounds, starts = [Round(frame=frame) for frame in frames], [frame.span.start for frame in frames]
    numbers = {frame: number for number, frame in enumerate(frames, 1)}
    held = Counter(frame.span.trace_id for frame in frames)
    by_trace = {frame.span.trace_id: number for frame, number in numbers.items() if held[frame.span.trace_id] == 1}
    for node in tree.nodes:
        latest = max(bisect_right(starts, node.span.start), 1)
        node.exchange = numbers.get(node) or by_trace.get(node.span.trace_id) or latest
        if _takes_part(node, repeats) and not node.tool:
            _add(rounds[node.exchange - 1], node, turn_at.get(node))
    return rounds


def _add(active: Round, node: Node, turn: Turn | None) -> None:
    active.nodes.append(node)
    if turn:
        answered = active.turns and active.turns[-1].shows_requests and not active.turns[-1].asks_for_tools
        if answered and not node.run and not active.frame and not last_text(turn.seen.inputs, "user"):
            active.may_be_several = True
        active.turns.append(turn)
    if node.run is node:
        active.runs.append(node)
    if node.seen.kind in _TELLING:
        active.tellers.append(node)


def _after(previous: Round | None, node: Node) -> Round:
    """A span round the whole conversation returns the last answer, so it moves on with it."""
    following = Round()
    if previous and node.run is not node:
        following.tellers = [n for n in previous.tellers[:8] if n.span.end > node.span.start and not n.seen.inputs]
        previous.tellers = [n for n in previous.tellers if n not in following.tellers]
    return following


def _carries_on(last: Round, node: Node, turn: Turn | None) -> bool:
    """Whether the first step of a trace belongs to the exchange before it. Without a root, each span is a trace."""
    if node.run:
        return False
    if turn and turn.seen.inputs and turn.seen.inputs[-1].results:
        return True
    if last.runs and last.runs[-1].span.start < node.span.start and node.span.end < last.runs[-1].span.end:
        return True
    if node.span.parent_id and not node.seen.transport:
        return False
    if turn:
        return not last.turns or (
            not turn.seen.inputs and (last.turns[-1].asks_for_tools or last.turns[-1].ends_for_tools)
        )
    return True


def _starts_anew(active: Round, node: Node, turn: Turn | None) -> bool:
    """Whether a step opens another exchange within the same trace."""
    if node.run is node and active.runs:
        earlier = active.runs[0]
        same_entry = node.seen.kind == "workflow" or node.seen.name == earlier.seen.name
        if same_entry and node.span.start >= active.runs[-1].span.end:
            return True
    elif node.run and node.run.seen.inputs:
        return False  # the run has one input, so later "user" messages are the framework's own
    if not turn or not active.turns or not turn.seen.inputs or not turn.seen.inputs[-1].from_user:
        return False
    previous = active.turns[-1]
    history = turn.seen.inputs[:-1]
    answer = previous.text
    return (
        bool(answer)
        and not previous.asks_for_tools
        and (last_text(history, "assistant") or "").strip() == str(answer).strip()
    )
