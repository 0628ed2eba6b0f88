"""The least that a durable receiver in Python can do, as a yardstick that moves with the machine."""

import sqlite3
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def floor_seconds(bodies: Sequence[bytes], folder: Path) -> float:
    """Parse each request and commit it whole to a new SQLite file: no network, index or compression."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        closing(sqlite3.connect(Path(scratch, "floor.db"), isolation_level=None)) as database,
    ):
        for pragma in ("page_size=8192", "journal_mode=WAL", "synchronous=FULL"):
            database.execute(f"PRAGMA {pragma}")
        database.execute("CREATE TABLE bodies (body BLOB)")
        start = time.perf_counter()
        for body in bodies:
            ExportTraceServiceRequest.FromString(body)
            database.execute("INSERT INTO bodies VALUES (?)", [body])
        return time.perf_counter() - start
