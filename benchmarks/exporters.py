"""Sending serialised requests. Nothing is retried: a refusal ends the benchmark."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from .server import client

Send = Callable[[bytes], object]
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@contextmanager
def over_grpc(address: str) -> Iterator[Send]:
    with grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel:
        grpc.channel_ready_future(channel).result(60)
        export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_EXPORT)
        yield lambda body: export(body, timeout=300)


@contextmanager
def over_http(url: str, headers: dict[str, str] | None = None) -> Iterator[Send]:
    with client(url) as http:
        http.headers.update({"Content-Type": "application/x-protobuf"} | (headers or {}))
        yield lambda body: http.post("/v1/traces", content=body).raise_for_status()


def send_all(send: Send, bodies: Iterable[bytes], senders: int) -> float:
    """Seconds until the last is acknowledged, with one request in flight for each sender."""
    waiting, turn = iter(bodies), threading.Lock()

    def work() -> None:
        while True:
            with turn:
                body = next(waiting, None)
            if body is None:
                return
            send(body)

    start = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        for sender in [pool.submit(work) for _ in range(senders)]:
            sender.result()
    return time.perf_counter() - start
