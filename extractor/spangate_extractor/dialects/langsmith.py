"""LangSmith's OpenTelemetry mode."""

from ..content import label, mapping
from ..sighting import Kind, Sighting
from ..telemetry import Span
from . import langchain
from .base import Dialect
from .freeform import read_chain, read_input_output
from .otel_genai import read_model_facts

_METADATA = "langsmith.metadata."
_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "retriever": "retrieval", "embedding": "embedding"}


class LangSmith(Dialect):
    name = "langsmith"
    content_fix = "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"
    # Its operation names mislead: retrievers say `embeddings`, and prompt templates say `chat`.
    exclusive = True
    session_keys = tuple(_METADATA + name for name in langchain.SESSION_NAMES)
    session_priority = 1

    def read(self, span: Span) -> Sighting | None:
        attributes, get = span.attributes, span.attributes.get
        if "langsmith.span.kind" not in attributes or not (stated := label(get("langsmith.span.kind"))):
            return None
        seen = Sighting(_KINDS.get(stated.lower(), "inner"))
        if stated.lower() == "chain":
            read_chain(span, seen)
        # Hidden inputs and outputs, and the output of a failed run, arrive as an empty object.
        given, returned = (
            None if value == "{}" else value for value in (get("gen_ai.prompt"), get("gen_ai.completion"))
        )
        if seen.kind in ("model", "embedding"):
            read_model_facts(attributes, seen)
            seen.cached_tokens = seen.count(mapping(get("gen_ai.usage.input_token_details")), "cache_read")
            seen.cache_write_tokens = seen.count(mapping(get("gen_ai.usage.input_token_details")), "cache_creation")
            seen.reasoning_tokens = seen.count(mapping(get("gen_ai.usage.output_token_details")), "reasoning")
        elif (seen.kind != "inner" or seen.may_be_entry) and (wrapper := mapping(returned)).keys() == {"output"}:
            returned = wrapper["output"]
        if seen.kind == "tool":
            seen.name, seen.call_id = label(get("gen_ai.tool.name")), label(get("gen_ai.tool.call.id"))
        read_input_output(span, seen, given, returned)
        langchain.read_metadata(langchain.prefixed(attributes, _METADATA), seen)
        return seen
