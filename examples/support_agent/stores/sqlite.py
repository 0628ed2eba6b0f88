"""sqlite-vec, on APSW because many builds of Python's own sqlite3 cannot load extensions."""

import json
from collections.abc import Mapping, Sequence

import apsw
import sqlite_vec

_SEARCH = """
SELECT id, 1 - vec_distance_cosine(vector, :vector) AS score, payload FROM entries
WHERE NOT EXISTS (SELECT key, value FROM json_each(:where) EXCEPT SELECT key, value FROM json_each(payload))
ORDER BY score DESC LIMIT :top_k
"""


class SqliteVecStore:
    def __init__(self, dimensions: int) -> None:
        self._database = apsw.Connection(":memory:")
        self._database.enable_load_extension(True)
        self._database.load_extension(sqlite_vec.loadable_path())
        self._database.enable_load_extension(False)
        vector = f"vector BLOB CHECK (vec_length(vector) = {dimensions:d})"
        self._database.execute(f"CREATE TABLE entries (id TEXT PRIMARY KEY, payload TEXT, {vector})")

    def upsert(self, id: str, vector: Sequence[float], payload: Mapping[str, str]) -> None:
        row = id, json.dumps(dict(payload)), sqlite_vec.serialize_float32(vector)
        self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)

    def delete(self, id: str) -> None:
        self._database.execute("DELETE FROM entries WHERE id = ?", (id,))

    def search(
        self, vector: Sequence[float], top_k: int, where: Mapping[str, str] | None = None
    ) -> list[tuple[str, float, Mapping[str, str]]]:
        values = {
            "vector": sqlite_vec.serialize_float32(vector),
            "where": json.dumps(dict(where or {})),
            "top_k": top_k,
        }
        return [(id, score, json.loads(payload)) for id, score, payload in self._database.execute(_SEARCH, values)]
