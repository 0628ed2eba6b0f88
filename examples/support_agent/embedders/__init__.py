"""Embedders. Each is imported only when chosen, since one needs the `examples` extra."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spangate.contracts import Embedder


def open_embedder(name: str) -> "Embedder":
    if name == "minilm":
        from .minilm import MiniLM

        return MiniLM()
    from .hashing import HashingEmbedder

    return HashingEmbedder()
