"""Components with one fault each. test_broken_components.py runs chosen tests of this file and reads what failed."""

import json
import math
import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pytest

from examples.support_agent.embedders.hashing import HashingEmbedder
from examples.support_agent.settings import Settings
from examples.support_agent.stores.memory import MemoryStore
from examples.support_agent.support import SupportAgent
from spangate import contracts
from tests.client.contracts import servers
from tests.client.contracts.servers import Endpoint, Json, Reply

Hits = list[tuple[str, float, Mapping[str, str]]]


class FaultyEmbedder(HashingEmbedder):
    def __init__(self, fault: str) -> None:
        self.fault = fault

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors = super().embed(texts)
        match self.fault:
            case "wrong-size":
                return [vector[:-1] for vector in vectors]
            case "nan":
                return [[math.nan, *vector[1:]] for vector in vectors]
            case "constant":
                return [[1.0] * self.dimensions for _ in texts]
            case "noisy":
                return [[value + random.gauss(0, 0.05) for value in vector] for vector in vectors]
            case "sorts-the-batch":
                return super().embed(sorted(texts, key=len))
            case "no-truncation" if any(len(text) > 2000 for text in texts):
                raise ValueError("the sequence is too long")
            case "pads-an-empty-batch" if not texts:
                return super().embed([""])
        return vectors


class TestEmbedder(contracts.EmbedderContract):
    @pytest.fixture(
        params=["wrong-size", "nan", "constant", "noisy", "sorts-the-batch", "no-truncation", "pads-an-empty-batch"]
    )
    def embedder(self, request: pytest.FixtureRequest) -> contracts.Embedder:
        return FaultyEmbedder(request.param)


class FaultyStore(MemoryStore):
    def __init__(self, fault: str, dimensions: int) -> None:
        super().__init__(dimensions)
        self.fault = fault
        if fault == "left-over-data":
            self.upsert("old", [1.0] * dimensions, {})

    def upsert(self, id: str, vector: Sequence[float], payload: Mapping[str, str]) -> None:
        if self.fault == "cuts-payloads":
            payload = {key: value[:255] for key, value in payload.items()}
        if self.fault != "insert-only" or id not in self._entries:
            super().upsert(id, vector[: self._dimensions] if self.fault == "cuts-vectors" else vector, payload)

    def delete(self, id: str) -> None:
        if self.fault != "never-deletes":
            super().delete(id)

    def search(self, vector: Sequence[float], top_k: int, where: Mapping[str, str] | None = None) -> Hits:
        hits = super().search(vector, top_k, where)
        match self.fault:
            case "distance-as-score":
                return [(id, 1 - score, payload) for id, score, payload in hits]
            case "farthest-first":
                return hits[::-1]
            case "ignores-top-k":
                return super().search(vector, 100, where)
            case "filters-afterwards":
                return [hit for hit in super().search(vector, top_k) if hit in hits]
        return hits


class TestStore(contracts.VectorStoreContract):
    @pytest.fixture(
        params=[
            *("left-over-data", "cuts-payloads", "insert-only", "cuts-vectors", "never-deletes"),
            *("distance-as-score", "farthest-first", "ignores-top-k", "filters-afterwards"),
        ]
    )
    def store(self, request: pytest.FixtureRequest) -> contracts.VectorStore:
        return FaultyStore(request.param, self.dimensions)


def faulty_model(fault: str) -> Endpoint:
    def endpoint(request: Json, key: str) -> Reply:
        if fault == "ignores-max-tokens":
            del request["max_tokens"]
        elif fault == "ignores-tool-results":
            request["messages"] = request["messages"][:1]
        elif fault == "always-calls" and "tools" in request:
            request["messages"][0]["content"] += " AB-0000"
        completion = json.loads(servers.model(request, key).body)
        message = completion["choices"][0]["message"]
        if fault == "no-usage":
            del completion["usage"]
        elif fault == "empty-answer":
            message["content"] = ""
        for call in message.get("tool_calls", ()):
            _spoil_call(fault, call, message)
        return Reply(200, json.dumps(completion))

    return (lambda *_: servers.refusal(500)) if fault == "server-error" else endpoint


def _spoil_call(fault: str, call: Json, message: Json) -> None:
    function = call["function"]
    match fault:
        case "call-as-text":
            message["content"] = f"<tool_call>{json.dumps(message.pop('tool_calls'))}</tool_call>"
        case "cut-arguments":
            function["arguments"] = function["arguments"][:-2]
        case "object-arguments":
            function["arguments"] = json.loads(function["arguments"])
        case "wrong-parameter":
            function["arguments"] = function["arguments"].replace("tracking_number", "number")
        case "invented-value":
            function["arguments"] = json.dumps({"tracking_number": "AB-1234"})
        case "invented-tool":
            function["name"] = "search"
        case "no-call-id":
            del call["id"]


class TestModel(contracts.LLMContract):
    @pytest.fixture(
        params=[
            *("call-as-text", "cut-arguments", "object-arguments", "wrong-parameter", "invented-value"),
            *("invented-tool", "no-call-id", "always-calls", "ignores-tool-results", "ignores-max-tokens"),
            *("no-usage", "empty-answer", "server-error"),
        ]
    )
    def llm(self, request: pytest.FixtureRequest) -> Iterator[contracts.LLM]:
        with servers.serve(faulty_model(request.param)) as url:
            yield contracts.OpenAIModel(url, "small", servers.KEY)


class TestHangingModel(contracts.LLMContract):
    timeout = 0.3

    @pytest.fixture
    def llm(self) -> Iterator[contracts.LLM]:
        with servers.serve(servers.hang) as url:
            yield contracts.OpenAIModel(url, "small")


def faulty_gateway(fault: str, gateway: Endpoint) -> Endpoint:
    def endpoint(request: Json, key: str) -> Reply:
        if fault == "misroutes" or (fault == "serves-any-name" and request["model"] != "best"):
            request["model"] = "fast"
        elif fault in ("drops-tools", "drops-stream"):
            request.pop(fault.removeprefix("drops-"), None)
        reply = gateway(request, servers.KEY if fault == "open-to-all" else key)
        lost = {"drops-usage": '"usage"', "cuts-the-stream": "[DONE]"}.get(fault)
        return reply._replace(body=reply.body.replace(lost, '"x"')) if lost else reply

    return endpoint


class TestGateway(contracts.GatewayContract):
    @pytest.fixture(
        params=[
            *("misroutes", "no-fallback", "serves-any-name", "open-to-all"),
            *("drops-tools", "drops-stream", "drops-usage", "cuts-the-stream"),
        ]
    )
    def gateway(self, request: pytest.FixtureRequest) -> Iterator[contracts.Gateway]:
        routes = {"fast": ["small"], "best": ["down"] if request.param == "no-fallback" else ["down", "large"]}
        with servers.routing(routes) as routed, servers.serve(faulty_gateway(request.param, routed)) as url:
            yield contracts.OpenAIGateway(url, {"fast": ["small"], "best": ["large"]}, servers.KEY)


class TestHangingGateway(contracts.GatewayContract):
    timeout = 0.3

    @pytest.fixture
    def gateway(self) -> Iterator[contracts.Gateway]:
        with servers.serve(servers.hang) as url:
            yield contracts.OpenAIGateway(url, {"fast": ["small"]})


def faulty_agent(fault: str) -> Callable[[str, str], Any]:
    agent, busy, collided = SupportAgent(Settings.model_construct()), threading.Lock(), threading.Event()

    def one_at_a_time(input: str, session_id: str) -> str:
        if not busy.acquire(blocking=False):
            collided.set()
            raise RuntimeError("the agent is busy")
        try:
            collided.wait(20)
            return agent(input, session_id)
        finally:
            busy.release()

    faults: dict[str, Callable[[str, str], Any]] = {
        "returns-an-object": lambda input, session_id: {"answer": agent(input, session_id)},
        "formats-its-input": lambda input, session_id: agent(input.format(), session_id),
        "forgets": lambda input, session_id: agent(input, session_id + input),
        "one-history": lambda input, session_id: agent(input, "shared"),
        "one-at-a-time": one_at_a_time,
        "no-spans": lambda input, session_id: "Hello.",
    }
    return faults[fault]


class TestAgent(contracts.AgentContract):
    tell, ask, fact = "I am writing about order A-1002.", "What is its status?", "A-1002"

    @pytest.fixture(
        params=["returns-an-object", "formats-its-input", "forgets", "one-history", "one-at-a-time", "no-spans"]
    )
    def agent(self, request: pytest.FixtureRequest) -> contracts.Agent:
        return faulty_agent(request.param)


class TestHangingAgent(contracts.AgentContract):
    timeout = 0.3

    @pytest.fixture
    def agent(self) -> contracts.Agent:
        return lambda input, session_id: str(threading.Event().wait())
