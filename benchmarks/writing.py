"""What it costs to start, and to take spans in: time and memory."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import workload
from .exporters import over_grpc, send_all
from .figures import Figure
from .floor import floor_seconds
from .server import BenchmarkError, Server, serving
from .timing import meanwhile

SERIES = "load"
_ROUNDS = 4


def start_up(folder: Path, starts: int) -> Iterator[Figure]:
    """Each start makes a new database."""
    seconds, megabytes = [], []
    for number in range(starts):
        with serving(folder / f"empty-{number}") as server:
            time.sleep(0.3)
            seconds.append(server.start_seconds)
            megabytes.append(server.megabytes())
    yield Figure(f"Start to /readyz, median of {starts}", median(seconds), "s", at_most=1.5)
    yield Figure("Idle memory, resident", median(megabytes), "MB", at_most=120)


def ingest(server: Server, spans: int, senders: int, folder: Path) -> Iterator[Figure]:
    """The floor and the server take turns on the same requests, so that a change in the machine's load hits both."""
    bodies = list(workload.requests(SERIES, spans // workload.SPANS_PER_SESSION))
    floor = seconds = 0.0
    step = -(-len(bodies) // _ROUNDS)
    with over_grpc(server.grpc) as send:
        for first in range(0, len(bodies), step):
            floor += floor_seconds(bodies[first : first + step], folder)
            seconds += send_all(send, bodies[first : first + step], senders)
    require_stored(server, spans)
    yield Figure("The load, on the wire", sum(map(len, bodies)) / spans, "B/span")
    yield Figure("The floor: parse each request and commit it whole", spans / floor, "spans/s")
    yield Figure(f"Ingest over gRPC, {spans:,} spans, {senders} in flight", spans / seconds, "spans/s")
    yield Figure("  as a share of the floor", 100 * floor / seconds, "%", at_least=25)


def sustained_load(server: Server, spans: int, senders: int) -> Iterator[Figure]:
    """Requests are made as they are sent, so the generator takes part of the machine and may set the pace."""
    bodies = workload.requests(SERIES, spans // workload.SPANS_PER_SESSION)
    with over_grpc(server.grpc) as send, meanwhile(server.megabytes, 0.1) as megabytes:
        seconds = send_all(send, bodies, senders)
    require_stored(server, spans)
    # The first quarter is left out: caches and the allocator's arenas fill up in it.
    quarter = len(megabytes) // 4
    growth = median(megabytes[-quarter - 1 :]) / median(megabytes[quarter : 2 * quarter + 1])
    yield Figure(f"Sustained load, {spans:,} spans", seconds, "s")
    yield Figure("  peak memory", max(megabytes), "MB")
    yield Figure("  memory in its last quarter against its second", growth, "times", at_most=1.1)


def require_stored(server: Server, spans: int) -> None:
    if (stored := server.stored_spans()) != spans:
        raise BenchmarkError(f"spangate acknowledged {spans:,} spans, but lists {stored:,}")
