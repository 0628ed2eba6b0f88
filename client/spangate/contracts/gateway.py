"""What an agent assumes of a gateway in front of its models."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import ClassVar, Protocol

import httpx
import pytest

from .completions import Json, check_tool_call, check_usage, text_of, text_request, tool_request
from .deadline import Deadline

Send = Callable[..., httpx.Response]


class Gateway(Protocol):
    @property
    def routes(self) -> Mapping[str, Collection[str]]:
        """For each name that agents ask for, the models that may answer."""

    def post(self, request: Json, *, key: str | None = None) -> httpx.Response:
        """Send an OpenAI chat completion request, with `key` in place of the right one if it is given."""


class GatewayContract:
    """Needs the fixture `gateway`."""

    timeout: ClassVar[float] = 10
    # Added to every request.
    options: ClassVar[Json] = {"temperature": 0, "max_tokens": 128}
    # The header that names the model, for a gateway that puts the route's name in the reply, as LiteLLM does.
    model_header: ClassVar[str | None] = None

    @pytest.fixture
    def send(self, gateway: Gateway, request: pytest.FixtureRequest) -> Send:
        assert gateway.routes, "the gateway names no routes, so nothing would be tested"
        deadline = Deadline(self.timeout, request)

        def send(route: str, body: Json, key: str | None = None) -> httpx.Response:
            return deadline.call(lambda: gateway.post({**self.options, **body, "model": route}, key=key))

        return send

    def test_each_route_reaches_one_of_its_models(self, gateway: Gateway, send: Send) -> None:
        for route, models in gateway.routes.items():
            response = _served(send(route, text_request()), route)
            text_of(response.json())
            model = response.headers.get(self.model_header) if self.model_header else response.json().get("model")
            advice = "; if a header names the model, set the contract's `model_header`" if model == route else ""
            allowed = [models] if isinstance(models, str) else list(models)
            assert model in allowed, f"{route!r} was answered by {model!r}{advice}"

    def test_each_route_carries_tool_calls(self, gateway: Gateway, send: Send) -> None:
        for route in gateway.routes:
            check_tool_call(_served(send(route, tool_request()), route).json())

    def test_each_route_carries_token_usage(self, gateway: Gateway, send: Send) -> None:
        for route in gateway.routes:
            check_usage(_served(send(route, text_request()), route).json())

    def test_each_route_streams_to_the_end(self, gateway: Gateway, send: Send) -> None:
        for route in gateway.routes:
            response = _served(send(route, text_request() | {"stream": True}), route)
            kind = response.headers.get("content-type", "")
            assert kind.startswith("text/event-stream"), f"{route!r} answered a stream request with {kind!r}"
            events = [line[5:].strip() for line in response.text.split("\n") if line.startswith("data:")]
            assert events[-1:] == ["[DONE]"], f"the stream of {route!r} ends without [DONE]"
            choices = [choice for event in events[:-1] for choice in json.loads(event).get("choices") or ()]
            assert any((each.get("delta") or {}).get("content") for each in choices), f"{route!r} streamed no text"

    def test_an_unknown_route_is_refused(self, send: Send) -> None:
        status = send("spangate-no-such-model", text_request()).status_code
        assert 400 <= status < 500, f"an unknown model got HTTP {status}; a typo must be neither served nor retried"

    def test_a_wrong_key_is_refused(self, gateway: Gateway, send: Send) -> None:
        route = next(iter(gateway.routes))
        # LiteLLM without a database refuses with 400. That counts only if the key is all that is wrong.
        _served(send(route, text_request()), route)
        status = send(route, text_request(), "sk-spangate-wrong-key").status_code
        assert status in (400, 401, 403), f"a wrong key got HTTP {status}"


def _served(response: httpx.Response, route: str) -> httpx.Response:
    assert response.status_code == 200, f"{route!r} answered HTTP {response.status_code}: {response.text:.300}"
    return response
