"""A bag of hashed words. It needs no model, and knows no synonyms."""

from collections.abc import Sequence
from zlib import crc32

from ..words import keywords


class HashingEmbedder:
    dimensions = 1024

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._vector(text) for text in texts]

    def _vector(self, text: str) -> list[float]:
        vector = [0.0] * self.dimensions
        # A text without keywords still needs a direction, or its cosine is undefined.
        for word in keywords(text) or [""]:
            vector[crc32(word.encode()) % self.dimensions] += 1
        return vector
