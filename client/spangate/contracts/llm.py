"""What an agent assumes of a chat model."""

import json
from collections.abc import Callable
from typing import ClassVar, Protocol

import pytest

from .completions import (
    TOOL_NAME,
    TRACKING_NUMBER,
    Json,
    check_tool_call,
    check_usage,
    text_of,
    text_request,
    tool_request,
)
from .deadline import Deadline

Ask = Callable[[Json], Json]


class LLM(Protocol):
    def complete(self, request: Json) -> Json:
        """An OpenAI chat completion request, without `model`, in; the completion out."""


class LLMContract:
    """Needs the fixture `llm`."""

    timeout: ClassVar[float] = 10
    # Added to every request. Reasoning models take `max_completion_tokens` and no temperature.
    options: ClassVar[Json] = {"temperature": 0, "max_tokens": 128}

    @pytest.fixture
    def ask(self, llm: LLM, request: pytest.FixtureRequest) -> Ask:
        deadline = Deadline(self.timeout, request)
        return lambda body: deadline.call(lambda: llm.complete({**self.options, **body}))

    def test_it_answers_with_text(self, ask: Ask) -> None:
        text_of(ask(text_request()))

    def test_it_reports_its_token_usage(self, ask: Ask) -> None:
        check_usage(ask(text_request()))

    def test_it_makes_a_well_formed_tool_call(self, ask: Ask) -> None:
        check_tool_call(ask(tool_request()))

    def test_it_leaves_a_tool_alone_when_none_is_needed(self, ask: Ask) -> None:
        text_of(ask(tool_request() | text_request()))

    def test_it_answers_from_a_tool_result(self, ask: Ask) -> None:
        body = tool_request()
        function = {"name": TOOL_NAME, "arguments": json.dumps({"tracking_number": TRACKING_NUMBER})}
        call = {"id": "call00001", "type": "function", "function": function}
        body["messages"] += [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": json.dumps({"location": "Rotterdam"})},
        ]
        text = text_of(ask(body))
        assert "rotterdam" in text.casefold(), f"the tool said Rotterdam, but the answer is {text!r:.300}"

    def test_it_stops_at_the_token_limit_and_says_so(self, ask: Ask) -> None:
        limit = "max_completion_tokens" if "max_completion_tokens" in self.options else "max_tokens"
        completion = ask({"messages": [{"role": "user", "content": "Describe a bicycle at length."}], limit: 2})
        reason = completion["choices"][0].get("finish_reason")
        assert reason == "length", f"finish_reason is {reason!r}, so a cut answer would look whole"
