"""Contract tests: subclass one, give it the component as a fixture, and run pytest."""

try:
    import pytest
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("spangate.contracts needs pytest: pip install pytest", name="pytest") from error

# pytest rewrites only test files by itself, and `python -O` would drop the asserts that it has not rewritten.
pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("agent", "completions", "embedder", "gateway", "llm", "vector_store"))
)

from .agent import Agent, AgentContract  # noqa: E402
from .embedder import Embedder, EmbedderContract  # noqa: E402
from .endpoints import OpenAIGateway, OpenAIModel  # noqa: E402
from .gateway import Gateway, GatewayContract  # noqa: E402
from .llm import LLM, LLMContract  # noqa: E402
from .vector_store import VectorStore, VectorStoreContract  # noqa: E402

__all__ = [
    "LLM",
    "Agent",
    "AgentContract",
    "Embedder",
    "EmbedderContract",
    "Gateway",
    "GatewayContract",
    "LLMContract",
    "OpenAIGateway",
    "OpenAIModel",
    "VectorStore",
    "VectorStoreContract",
]
