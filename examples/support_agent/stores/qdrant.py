"""Qdrant in local mode, which needs no server."""

from collections.abc import Mapping, Sequence
from uuid import NAMESPACE_URL, uuid5

from qdrant_client import QdrantClient, models

_COLLECTION = "knowledge"


class QdrantStore:
    def __init__(self, dimensions: int) -> None:
        self._client = QdrantClient(":memory:")
        self._client.create_collection(
            _COLLECTION, models.VectorParams(size=dimensions, distance=models.Distance.COSINE)
        )

    def upsert(self, id: str, vector: Sequence[float], payload: Mapping[str, str]) -> None:
        point = models.PointStruct(id=_point_id(id), vector=list(vector), payload={"id": id, "data": dict(payload)})
        self._client.upsert(_COLLECTION, [point])

    def delete(self, id: str) -> None:
        self._client.delete(_COLLECTION, models.PointIdsList(points=[_point_id(id)]))

    def search(
        self, vector: Sequence[float], top_k: int, where: Mapping[str, str] | None = None
    ) -> list[tuple[str, float, Mapping[str, str]]]:
        conditions: list[models.Condition] = [
            models.FieldCondition(key=f"data.{key}", match=models.MatchValue(value=value))
            for key, value in (where or {}).items()
        ]
        chosen = models.Filter(must=conditions) if conditions else None
        points = self._client.query_points(_COLLECTION, list(vector), query_filter=chosen, limit=top_k).points
        return [(point.payload["id"], point.score, point.payload["data"]) for point in points if point.payload]


def _point_id(id: str) -> str:
    """Qdrant takes only integers and UUIDs."""
    return str(uuid5(NAMESPACE_URL, id))
