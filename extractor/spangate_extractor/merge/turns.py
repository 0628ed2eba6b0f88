"""Model sightings into turns: one for each real call."""

from dataclasses import dataclass, replace

from ..content import decode
from ..messages import Message
from ..record import ModelCall
from ..sighting import Sighting
from .executions import agree
from .nesting import chains
from .tree import Node, Tree


@dataclass(slots=True, eq=False)
class Turn:
    number: int
    # The first is the one that stands for it.
    nodes: list[Node]
    seen: Sighting

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def text(self) -> str | None:
        messages = [message for message in self.seen.outputs or () if not message.results]
        if any(message.withheld for message in messages):
            return None
        return "\n".join(message.text for message in messages if message.text) or None

    @property
    def asks_for_tools(self) -> bool:
        return any(message.requests for message in self.seen.outputs or ())

    @property
    def shows_requests(self) -> bool:
        if self.seen.outputs is None:
            return False
        return all(m.parts_shown and all(request.name for request in m.requests) for m in self.seen.outputs)

    @property
    def ends_for_tools(self) -> bool:
        """Only this reading of a finish reason is safe: `stop` is also written on replies that request tools."""
        reason = (self.seen.finish_reason or "").lower()
        return "tool" in reason or "function_call" in reason

    def record(self) -> ModelCall:
        seen, node = self.seen, self.node
        return ModelCall(
            self.number,
            seen.model or seen.requested_model,
            seen.requested_model,
            seen.provider,
            seen.temperature,
            seen.prompt_name,
            seen.prompt_version,
            self.text,
            seen.input_tokens,
            seen.output_tokens,
            seen.cached_tokens,
            seen.cache_write_tokens,
            seen.reasoning_tokens,
            "error" if seen.failed else "ok",
            node.exchange,
            seen.agent or node.agent,
            node.duration_ms,
            node.span.span_id,
        )


def merge_turns(tree: Tree) -> list[Turn]:
    groups: list[list[Node]] = []
    latest: dict[object, list[Node]] = {}
    for chain in chains(tree, lambda node: node.seen.kind == "model", _distinct):
        keys = [key for node in chain for key in _twin_keys(node.seen)]
        candidates = [latest[key] for key in keys if key in latest]
        # The response id and the tokens may be among the dropped attributes.
        candidates += [last for last in groups[-1:] if last[0].span.dropped or chain[0].span.dropped]
        group = next((each for each in candidates if _twins(each, chain)), None)
        if group is None:
            groups.append(group := chain)
        elif group[0].parent is None and chain[0].parent:
            group[:0] = chain  # the sighting inside the agent's trace stands for the turn
        else:
            group += chain
        latest.update(dict.fromkeys(keys, group))
    turns = [Turn(number, group, _combined(group)) for number, group in enumerate(groups, 1)]
    _inherit_prompts(tree, turns)
    return turns


def _distinct(outer: Node, inner: Node) -> bool:
    a, b = outer.seen, inner.seen
    facts = (a.response_id, b.response_id, a.output_tokens, b.output_tokens)
    return None not in facts and a.response_id != b.response_id and a.output_tokens != b.output_tokens


def _twin_keys(seen: Sighting) -> list[object]:
    keys: list[object] = [seen.response_id] if seen.response_id else []
    return [*keys, (seen.input_tokens, seen.output_tokens)] if seen.input_tokens else keys


def _twins(group: list[Node], chain: list[Node]) -> bool:
    """Two instrumentations on one call. Stubs reuse response ids, so the times must overlap too."""
    a, b = group[0], chain[0]
    ids = [{node.seen.response_id for node in nodes} - {None} for nodes in (group[:8], chain)]
    if not a.overlaps(b) or _contradict(a.seen, b.seen):
        return False
    if ids[0] and ids[1]:
        return bool(ids[0] & ids[1])
    return a.span.scope != b.span.scope and b.span.end <= a.span.end and len(group) < 8


def _contradict(a: Sighting, b: Sighting) -> bool:
    """Parallel calls of a scripted model can share an id and token counts, and still ask for different things."""
    asked = [
        [(request.name, decode(request.arguments) or None) for m in seen.outputs or () for request in m.requests]
        for seen in (a, b)
    ]
    shown = all(message.parts_shown for seen in (a, b) for message in seen.outputs or ())
    if shown and any(
        name and other and (name != other or not agree(given, also))
        for (name, given), (other, also) in zip(*asked, strict=False)
    ):
        return True
    return None not in (a.output_tokens, b.output_tokens) and a.output_tokens != b.output_tokens


def _combined(group: list[Node]) -> Sighting:
    seen = group[-1].seen
    if len(group) > 1:
        # The innermost span is nearest to the provider, so its usage stands.
        seen = replace(seen, oddities=[])
        for node in reversed(group[:-1]):
            seen.fill(node.seen)
        seen.failed = group[0].seen.failed
        seen.inputs = max((node.seen.inputs for node in group), key=_clarity)
        seen.outputs = max((node.seen.outputs for node in group), key=_clarity)
    if seen.input_tokens is not None and (seen.cached_tokens or 0) + (seen.cache_write_tokens or 0) > seen.input_tokens:
        seen.add_cache_to_input()
    return seen


def _clarity(messages: list[Message] | None) -> tuple[int, bool, bool]:
    if messages is None:
        return -1, False, False
    return (
        sum(len(message.requests) for message in messages),
        all(message.parts_shown for message in messages),
        not any(message.withheld for message in messages),
    )


def _inherit_prompts(tree: Tree, turns: list[Turn]) -> None:
    """A prompt version set on an enclosing span covers the model calls under it."""
    versions: dict[Node | None, str] = {}
    for node in tree.nodes:
        if version := node.seen.prompt_version or versions.get(node.parent):
            versions[node] = version
    for turn in turns:
        turn.seen.prompt_version = turn.seen.prompt_version or versions.get(turn.node)
