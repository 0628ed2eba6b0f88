"""An exact search in plain Python, enough for a few hundred passages."""

import math
import operator
from collections.abc import Mapping, Sequence


class MemoryStore:
    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._entries: dict[str, tuple[list[float], Mapping[str, str]]] = {}

    def upsert(self, id: str, vector: Sequence[float], payload: Mapping[str, str]) -> None:
        self._entries[id] = self._unit(vector), dict(payload)

    def delete(self, id: str) -> None:
        self._entries.pop(id, None)

    def search(
        self, vector: Sequence[float], top_k: int, where: Mapping[str, str] | None = None
    ) -> list[tuple[str, float, Mapping[str, str]]]:
        query = self._unit(vector)
        hits = [
            (id, math.fsum(map(operator.mul, query, held)), payload)
            for id, (held, payload) in self._entries.items()
            if (where or {}).items() <= payload.items()
        ]
        return sorted(hits, key=lambda hit: -hit[1])[:top_k]

    def _unit(self, vector: Sequence[float]) -> list[float]:
        if len(vector) != self._dimensions:
            raise ValueError(f"the store holds vectors of {self._dimensions} dimensions, not {len(vector)}")
        length = math.hypot(*vector)
        return [value / length for value in vector]
