"""The run metadata that LangChain hands to every tracer. No dialect of its own: several carry it."""

from typing import Any

from ..content import label
from ..payloads import number
from ..sighting import Sighting

SESSION_NAMES = ("session_id", "thread_id", "conversation_id")


def read_metadata(metadata: dict[str, Any], seen: Sighting) -> None:
    get = metadata.get
    seen.agent = seen.agent or label(get("lc_agent_name"))
    if seen.kind == "tool":
        seen.call_id = seen.call_id or label(get("lc_tool_call_id"))
    elif seen.kind == "retrieval":
        seen.vector_store = label(get("ls_vector_store_provider"))
    elif seen.kind == "model":
        seen.requested_model = seen.requested_model or label(get("ls_model_name"))
        if seen.temperature is None:
            seen.temperature = number(get("ls_temperature"))


def prefixed(attributes: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Metadata that a tracer spread over attributes."""
    return {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
