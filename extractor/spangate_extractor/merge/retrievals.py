"""Retrieval and rerank sightings into retrievals."""

from dataclasses import dataclass, replace

from ..record import Retrieval
from ..sighting import Sighting
from .nesting import members_inside
from .tree import Node, Tree


@dataclass(slots=True, eq=False)
class Search:
    nodes: list[Node]
    seen: Sighting
    reranker: Node | None = None

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def whole(self) -> bool:
        """Whether every document that it found is shown."""
        lists = [self.seen, *([self.reranker.seen] if self.reranker else [])]
        spans = [*self.nodes, *([self.reranker] if self.reranker else [])]
        shown = all(seen.documents is not None or seen.failed for seen in lists)
        return shown and not any(node.span.dropped for node in spans)

    def record(self) -> Retrieval:
        seen, node = self.seen, self.node
        reranked = self.reranker.seen.documents if self.reranker else None
        return Retrieval(
            seen.query,
            seen.top_k,
            seen.documents,
            reranked,
            node.exchange,
            node.agent,
            node.duration_ms,
            node.span.span_id,
        )


def merge_retrievals(tree: Tree) -> list[Search]:
    inner = members_inside(tree, _retrieves)
    searches: list[Search] = []
    home: dict[Node, Search] = {}
    for node, held in inner.items():
        search = home.get(node)
        if search:
            search.nodes.append(node)
            search.seen.fill(node.seen)
        elif node.seen.documents is not None or len(held) <= 1:
            searches.append(search := Search([node], replace(node.seen, oddities=[])))
        # A retriever that hides its own documents and holds several others only wraps them.
        if search and (search.seen.documents is not None or len(held) == 1):
            home.update(dict.fromkeys(held, search))
    return _with_reranks(tree, searches)


def _retrieves(node: Node) -> bool:
    seen = node.seen
    return seen.kind == "retrieval" or (
        seen.kind != "rerank" and (seen.documents is not None or seen.query is not None)
    )


def _with_reranks(tree: Tree, searches: list[Search]) -> list[Search]:
    """A rerank belongs to the last search before it in its trace. With none, it is a search itself."""
    starts = {search.node: search for search in searches}
    latest: dict[str, Search] = {}
    ordered = []
    for node in tree.nodes:
        search = starts.get(node)
        if node.seen.kind == "rerank":
            if (earlier := latest.get(node.span.trace_id)) is None:
                search = Search([node], node.seen)
            elif not (earlier.reranker is node.parent and node.parent and node.parent.seen.documents is not None):
                earlier.reranker = node
        if search:
            latest[node.span.trace_id] = search
            ordered.append(search)
    return ordered
