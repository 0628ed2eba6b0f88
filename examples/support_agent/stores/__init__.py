"""Vector stores. Each is imported only when chosen, since two need the `examples` extra."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spangate.contracts import VectorStore


def open_store(name: str, dimensions: int) -> "VectorStore":
    if name == "qdrant":
        from .qdrant import QdrantStore

        return QdrantStore(dimensions)
    if name == "sqlite-vec":
        from .sqlite import SqliteVecStore

        return SqliteVecStore(dimensions)
    from .memory import MemoryStore

    return MemoryStore(dimensions)
