"""Calling a component that may never answer."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import pytest

T = TypeVar("T")
_HUNG = pytest.StashKey[set[str]]()


class Deadline:
    """Fails the test when a call takes too long. After one hang, the component's other tests fail without waiting."""

    def __init__(self, seconds: float, request: pytest.FixtureRequest) -> None:
        self._seconds = seconds
        self._hung: set[str] = request.node.parent.stash.setdefault(_HUNG, set())
        # A parametrised fixture puts several components in one class.
        self._component: str = request.node.name.partition("[")[2]

    def call(self, function: Callable[[], T]) -> T:
        return self.call_together(function)[0]

    def call_together(self, *functions: Callable[[], T]) -> list[T]:
        if self._component in self._hung:
            pytest.fail(f"not tried: an earlier call had no answer within {self._seconds:g} s", pytrace=False)
        futures = [_start(function) for function in functions]
        if wait(futures, self._seconds).not_done:
            self._hung.add(self._component)
            advice = "raise the contract's `timeout` if the component is only slow"
            pytest.fail(f"no answer within {self._seconds:g} s; {advice}", pytrace=False)
        return [future.result() for future in futures]


def _start(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    # A pool joins its threads at exit, so a hung call would keep pytest alive. The context carries the current span.
    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future
