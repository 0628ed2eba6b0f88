"""Each contract accepts components that work."""

import asyncio
import json
import os
from collections.abc import Iterator

import pytest

from examples.support_agent.embedders import open_embedder
from examples.support_agent.settings import Settings
from examples.support_agent.stores import open_store
from examples.support_agent.support import SupportAgent
from spangate import contracts
from tests.client.contracts import servers

EXTRA = "needs the extra: pip install -e '.[examples]'"


class TestHashingEmbedder(contracts.EmbedderContract):
    @pytest.fixture
    def embedder(self) -> contracts.Embedder:
        return open_embedder("hashing")


@pytest.fixture(scope="module")
def minilm() -> contracts.Embedder:
    if os.environ.get("SPANGATE_TEST_MODELS") != "1":
        pytest.skip("downloads all-MiniLM-L6-v2: set SPANGATE_TEST_MODELS=1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        for package in ("onnxruntime", "tokenizers", "huggingface_hub"):
            pytest.importorskip(package, reason=EXTRA)
        return open_embedder("minilm")


class TestMiniLM(contracts.EmbedderContract):
    # The last pair shares no word, so only a model of meaning finds it.
    pairs = (*contracts.EmbedderContract.pairs, ("My dog is ill", "Take sick pets to a veterinarian."))

    @pytest.fixture
    def embedder(self, minilm: contracts.Embedder) -> contracts.Embedder:
        return minilm


class TestStores(contracts.VectorStoreContract):
    @pytest.fixture(params=["memory", "qdrant", "sqlite-vec"])
    def store(self, request: pytest.FixtureRequest) -> contracts.VectorStore:
        for package in {"qdrant": ["qdrant_client"], "sqlite-vec": ["sqlite_vec", "apsw"]}.get(request.param, []):
            pytest.importorskip(package, reason=EXTRA)
        return open_store(request.param, self.dimensions)


class TestModelOverHttp(contracts.LLMContract):
    @pytest.fixture
    def llm(self) -> Iterator[contracts.LLM]:
        with servers.serve(servers.model) as url:
            yield contracts.OpenAIModel(url, "small")


class TestGatewayWithAFallback(contracts.GatewayContract):
    @pytest.fixture
    def gateway(self) -> Iterator[contracts.Gateway]:
        with servers.routing({"fast": ["small"], "best": ["down", "large"]}) as routed, servers.serve(routed) as url:
            yield contracts.OpenAIGateway(url, {"fast": ["small"], "best": ["large"]}, servers.KEY)


class TestGatewayThatAnswersInTheRoutesName(contracts.GatewayContract):
    """As LiteLLM does, which also refuses a wrong key with 400."""

    model_header = "x-model"

    @pytest.fixture
    def gateway(self) -> Iterator[contracts.Gateway]:
        def renaming(request: servers.Json, key: str) -> servers.Reply:
            reply = routed(request, key)
            if reply.status != 200 or request.get("stream"):
                return servers.refusal(400) if reply.status == 401 else reply
            body = json.loads(reply.body)
            return reply._replace(body=json.dumps(body | {"model": "fast"}), headers={"X-Model": body["model"]})

        with servers.routing({"fast": ["small"]}) as routed, servers.serve(renaming) as url:
            yield contracts.OpenAIGateway(url, {"fast": ["small"]}, servers.KEY)


class TestReferenceAgent(contracts.AgentContract):
    tell, ask, fact = "I am writing about order A-1002.", "What is its status?", "A-1002"

    @pytest.fixture(params=["sync", "async"])
    def agent(self, request: pytest.FixtureRequest) -> contracts.Agent:
        agent = SupportAgent(Settings.model_construct())

        async def awaited(input: str, session_id: str) -> str:
            return await asyncio.to_thread(agent, input, session_id)

        return agent if request.param == "sync" else awaited
