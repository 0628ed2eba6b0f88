"""Two aligned trajectories as the lines of a table."""

from typing import NamedTuple

from ..report import Difference, Move

# How many steps are shown before the first difference, and after it.
_BEFORE, _AFTER = 6, 12


class Line(NamedTuple):
    number: int
    before: Move | None
    after: Move | None
    first: bool
    # The values, and the documents, that only one side has.
    keys: frozenset[str]
    documents: frozenset[str]


def lines(difference: Difference, *, whole: bool) -> list[Line]:
    first = difference.first or 0
    shown = []
    for position, (left, right) in enumerate(difference.rows):
        if whole or first - _BEFORE <= position <= first + _AFTER:
            before = None if left is None else difference.before[left]
            after = None if right is None else difference.after[right]
            # Before the first difference, the gate has already put any changed value down to noise.
            differs = difference.first is not None and position >= first
            changes = _changes(before, after) if differs else (frozenset[str](), frozenset[str]())
            shown.append(Line(position + 1, before, after, position == difference.first, *changes))
    return shown


def _changes(before: Move | None, after: Move | None) -> tuple[frozenset[str], frozenset[str]]:
    keys, documents = frozenset[str](), frozenset[str]()
    if before and after and (before.kind, before.name) == (after.kind, after.name):
        if before.values is not None and after.values is not None:
            keys = frozenset(key for key, _ in before.values.items() ^ after.values.items())
        if before.documents is not None and after.documents is not None:
            documents = frozenset(before.documents) ^ frozenset(after.documents)
    return keys, documents
