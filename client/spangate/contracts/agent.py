"""What a suite assumes of an agent."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any, ClassVar, Protocol
from uuid import uuid4

import pytest

from .deadline import Deadline

Say = Callable[[str, str], str]


class Agent(Protocol):
    def __call__(self, input: str, session_id: str, /) -> str | Awaitable[str]:
        """The function that `spangate run --agent` calls, once per exchange."""


class AgentContract:
    """Needs the fixture `agent`."""

    timeout: ClassVar[float] = 30
    # After `tell`, the answer to `ask` holds `fact`, and without it not. Replace them with your agent's subject.
    tell: ClassVar[str] = "My reference is ZX-4821. Please remember it."
    ask: ClassVar[str] = "What is my reference?"
    fact: ClassVar[str] = "ZX-4821"

    @pytest.fixture
    def deadline(self, request: pytest.FixtureRequest) -> Deadline:
        return Deadline(self.timeout, request)

    @pytest.fixture
    def say(self, agent: Agent, deadline: Deadline) -> Say:
        return lambda input, session_id: deadline.call(partial(_answer, agent, input, session_id))

    def test_it_answers_with_text(self, say: Say) -> None:
        say(self.tell, _session())

    def test_it_answers_odd_input(self, say: Say) -> None:
        for input in ("?", '{"a": [1, null]} \\ %s {0} </b>', "Grüße 注文 🚲\nsecond line"):
            say(input, _session())

    def test_it_remembers_within_a_session(self, say: Say) -> None:
        say(self.tell, session := _session())
        assert self.fact in say(self.ask, session), "the agent forgot the session's first message"

    def test_it_keeps_sessions_apart(self, say: Say) -> None:
        say(self.tell, _session())
        assert self.fact not in say(self.ask, _session()), "one session's message reached another"

    def test_it_serves_sessions_at_the_same_time(self, agent: Agent, deadline: Deadline) -> None:
        calls = (partial(_answer, agent, input, _session()) for input in (self.tell, self.ask, self.tell, self.ask))
        answers = deadline.call_together(*calls)
        assert not any(self.fact in answer for answer in answers[1::2]), "one session's message reached another"

    def test_its_telemetry_can_decide_checks(self, say: Say, spangate_session: Any) -> None:
        say(self.tell, _session())
        # No agent breaks these limits. They raise when the spans cannot show it, and name the setting that helps.
        chain = spangate_session.assert_trace()
        chain.check({"max_steps": 10**4}).check({"max_tokens": 10**9}).check({"max_tool_calls": 10**4})


def _session() -> str:
    return f"contract-{uuid4().hex}"


def _answer(agent: Agent, input: str, session_id: str) -> str:
    answer = agent(input, session_id)
    if isinstance(answer, Awaitable):
        answer = asyncio.run_coroutine_threadsafe(_awaited(answer), _loop()).result()
    assert isinstance(answer, str), f"the answer to {input!r} is {type(answer).__name__}, not text"
    assert answer.strip(), f"the answer to {input!r} is empty"
    return answer


async def _awaited(answer: Awaitable[str]) -> str:
    return await answer


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all calls, since an async client is tied to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
