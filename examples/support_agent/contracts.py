"""The contracts of whichever components the environment chooses. Each is one fixture."""

import pytest

from spangate import contracts

from .embedders import open_embedder
from .models import open_model
from .settings import Settings
from .stores import open_store
from .support import SupportAgent


class TestEmbedder(contracts.EmbedderContract):
    @pytest.fixture
    def embedder(self) -> contracts.Embedder:
        return open_embedder(Settings().embedder)


class TestStore(contracts.VectorStoreContract):
    @pytest.fixture
    def store(self) -> contracts.VectorStore:
        return open_store(Settings().store, self.dimensions)


class TestModel(contracts.LLMContract):
    timeout = Settings().model_timeout

    @pytest.fixture
    def llm(self) -> contracts.LLM:
        return open_model(Settings())


class TestAgent(contracts.AgentContract):
    timeout = 2 * Settings().model_timeout
    tell, ask, fact = "I am writing about order A-1002.", "What is its status?", "A-1002"

    @pytest.fixture
    def agent(self) -> contracts.Agent:
        return SupportAgent(Settings())
