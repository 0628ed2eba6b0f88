"""Spans of one kind inside each other that report a single operation."""

from collections.abc import Callable

from .tree import Node, Tree


def chains(tree: Tree, is_member: Callable[[Node], bool], distinct: Callable[[Node, Node], bool]) -> list[list[Node]]:
    """The members, grouped outermost first where each holds exactly one other.

    One that holds several only wraps them, and is left out.
    """
    inner = members_inside(tree, is_member)
    absorbed: set[Node] = set()
    found = []
    for node in inner:
        if node in absorbed:
            continue
        chain = [node]
        while len(held := inner[chain[-1]]) == 1 and not distinct(chain[-1], held[0]):
            chain.append(held[0])
        absorbed.update(chain)
        if len(inner[chain[-1]]) <= 1:
            found.append(chain)
    return found


def members_inside(tree: Tree, is_member: Callable[[Node], bool]) -> dict[Node, list[Node]]:
    """For each member, in order, the nearest members below it with no tool or agent between."""
    inner: dict[Node, list[Node]] = {}
    above: dict[Node, Node] = {}
    for node in tree.nodes:
        outer = above.get(node.parent) if node.parent else None
        if is_member(node):
            inner[node] = []
            above[node] = node
            if outer:
                inner[outer].append(node)
        elif outer and node.seen.kind not in ("tool", "agent"):
            above[node] = outer
    return inner
