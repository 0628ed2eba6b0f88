"""What retrieval assumes of a vector store."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

import pytest


class VectorStore(Protocol):
    def upsert(self, id: str, vector: Sequence[float], payload: Mapping[str, str]) -> None: ...

    def delete(self, id: str) -> None: ...

    def search(
        self, vector: Sequence[float], top_k: int, where: Mapping[str, str] | None = None
    ) -> Sequence[tuple[str, float, Mapping[str, str]]]:
        """The id, cosine similarity and payload of the nearest entries whose payload holds `where`, nearest first."""


class VectorStoreContract:
    """Needs the fixture `store`: empty for each test, for vectors of `self.dimensions`."""

    dimensions: ClassVar[int] = 8
    # How far a score may be from the true cosine. A quantised index needs more.
    score_tolerance: ClassVar[float] = 0.001

    @pytest.fixture
    def filled(self, store: VectorStore) -> VectorStore:
        # Neither insertion, id, dot product nor Euclidean order is the cosine order: east, near, far, west.
        store.upsert("far", self._vector(6, 8), {"tenant": "b", "text": "far"})
        store.upsert("east", self._vector(3, 0), {"tenant": "a", "text": "east"})
        store.upsert("west", self._vector(-1, 0), {"tenant": "b", "text": "west"})
        store.upsert("near", self._vector(0.8, 0.6), {"tenant": "a", "text": "near"})
        return store

    def test_an_empty_store_finds_nothing(self, store: VectorStore) -> None:
        assert self._ids(store) == [], "the fixture must give an empty store"

    def test_the_nearest_by_cosine_come_first(self, filled: VectorStore) -> None:
        assert self._ids(filled) == ["east", "near", "far", "west"]

    def test_a_score_is_the_cosine_similarity(self, filled: VectorStore) -> None:
        scores = {id: score for id, score, _ in filled.search(self._vector(1, 0), 10)}
        expected = pytest.approx({"east": 1, "near": 0.8, "far": 0.6, "west": -1}, abs=self.score_tolerance)
        assert scores == expected, "a threshold on scores would mean something else in this store"

    def test_top_k_limits_the_results(self, filled: VectorStore) -> None:
        assert self._ids(filled, 2) == ["east", "near"]

    def test_ids_and_payloads_come_back_unchanged(self, store: VectorStore) -> None:
        id, payload = "docs/Rückgabe.md#2", {"text": 'It\'s "EUR 1,800"\n注文 ' * 200, "code": "007", "empty": ""}
        store.upsert(id, self._vector(1, 0), payload)
        assert [(found, dict(held)) for found, _, held in store.search(self._vector(1, 0), 10)] == [(id, payload)]

    def test_an_upsert_replaces_the_entry(self, filled: VectorStore) -> None:
        filled.upsert("east", self._vector(0, 1), {"text": "moved"})
        assert self._ids(filled) == ["near", "far", "east", "west"]
        assert dict(filled.search(self._vector(0, 1), 1)[0][2]) == {"text": "moved"}

    def test_a_deleted_entry_is_not_found(self, filled: VectorStore) -> None:
        filled.delete("east")
        filled.delete("never stored")
        assert self._ids(filled) == ["near", "far", "west"]

    def test_a_filter_applies_before_top_k(self, filled: VectorStore) -> None:
        assert self._ids(filled, 1, {"tenant": "b"}) == ["far"]
        assert self._ids(filled, 10, {"tenant": "a", "text": "near"}) == ["near"]
        assert self._ids(filled, 10, {"tenant": "nobody"}) == []

    def test_a_vector_of_another_size_is_refused(self, filled: VectorStore) -> None:
        # This is how a new embedder meets an old index. Each library has its own error for it.
        with pytest.raises(Exception):  # noqa: B017
            filled.upsert("long", [*self._vector(1, 0), 0.0], {"text": "long"})

    def _vector(self, x: float, y: float) -> list[float]:
        return [float(x), float(y), *[0.0] * (self.dimensions - 2)]

    def _ids(self, store: VectorStore, top_k: int = 10, where: Mapping[str, str] | None = None) -> list[str]:
        return [id for id, _, _ in store.search(self._vector(1, 0), top_k, where)]
