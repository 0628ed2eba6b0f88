"""Timing one call, and repeating one in the background."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


def timed(call: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


@contextmanager
def meanwhile(sample: Callable[[], float], pause: float) -> Iterator[list[float]]:
    """Takes samples, one at least, until the block ends. An error in one is raised then."""
    samples: list[float] = []
    ended = threading.Event()

    def repeat() -> None:
        samples.append(sample())
        while not ended.wait(pause):
            samples.append(sample())

    with ThreadPoolExecutor(1) as pool:
        sampling = pool.submit(repeat)
        try:
            yield samples
        finally:
            ended.set()
        sampling.result()
