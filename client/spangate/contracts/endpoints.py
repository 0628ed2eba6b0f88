"""Ready-made components for anything that speaks the OpenAI chat completions API."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

import httpx

from .completions import Json

# Only frees the socket in the end: the contract's own `timeout` decides the test.
_SOCKET_TIMEOUT = 600
# Loading the certificates takes longer than a call to a local model server.
_tls = cache(httpx.create_ssl_context)


@dataclass(frozen=True)
class OpenAIModel:
    """An `LLM`. `url` is the base URL, which usually ends in /v1."""

    url: str
    model: str
    # pytest prints fixtures when a test fails.
    key: str | None = field(default=None, repr=False)

    def complete(self, request: Json) -> Json:
        response = _post(self.url, {**request, "model": self.model}, self.key)
        if not response.is_success:
            raise RuntimeError(f"{self.model} answered HTTP {response.status_code}: {response.text:.300}")
        completion: Json = response.json()
        return completion


@dataclass(frozen=True)
class OpenAIGateway:
    """A `Gateway`. `url` is the base URL, which usually ends in /v1."""

    url: str
    routes: Mapping[str, Collection[str]]
    key: str | None = field(default=None, repr=False)

    def post(self, request: Json, *, key: str | None = None) -> httpx.Response:
        return _post(self.url, request, key or self.key)


def _post(url: str, request: Json, key: str | None) -> httpx.Response:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        address = f"{url.rstrip('/')}/chat/completions"
        return httpx.post(address, json=request, headers=headers, timeout=_SOCKET_TIMEOUT, verify=_tls())
    except httpx.HTTPError as error:
        failure = f"{type(error).__name__}: {error}"
    # pytest prints the arguments of the frames in a traceback, and here those hold the key.
    __tracebackhide__ = True
    raise ConnectionError(f"the endpoint gave no answer ({failure})")
