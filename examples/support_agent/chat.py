"""One model call, and its span in the GenAI conventions."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from opentelemetry import trace

from .models import open_model
from .retrieval import Document
from .settings import Settings
from .tools import DEFINITIONS

Message = dict[str, Any]
PROMPTS = Path(__file__).parent / "prompts"
_tracer = trace.get_tracer(__name__)


class Chat:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._model = settings, open_model(settings)
        built_in = PROMPTS / f"{settings.prompt}.txt"
        path = built_in if built_in.is_file() else Path(settings.prompt)
        self._prompt = path.read_text(encoding="utf-8")
        # With a digest, an edit shows in the report even when nobody renames the file.
        self._prompt_version = f"{path.stem}-{sha256(self._prompt.encode()).hexdigest()[:6]}"

    def reply(self, documents: Sequence[Document], history: Sequence[Message]) -> Message:
        system = "\n".join([self._prompt, "Documents:", *(f"[{each.source}] {each.content}" for each in documents)])
        messages = [{"role": "system", "content": system}, *history]
        name, max_tokens = self._settings.model, self._settings.max_tokens
        attributes: dict[str, str | float] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai" if self._settings.model_url else "scripted",
            "gen_ai.request.model": name,
            "gen_ai.request.temperature": 0.0,
            "gen_ai.request.max_tokens": max_tokens,
            "gen_ai.prompt.name": "support",
            "gen_ai.prompt.version": self._prompt_version,
            "gen_ai.tool.definitions": json.dumps([{"type": "function"} | each["function"] for each in DEFINITIONS]),
            "gen_ai.input.messages": json.dumps([_in_conventions(message) for message in messages]),
        }
        with _tracer.start_as_current_span(f"chat {name}", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
            request = {"messages": messages, "tools": DEFINITIONS, "temperature": 0, "max_tokens": max_tokens}
            completion = self._model.complete(request)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            message: Message = {"role": "assistant", "content": choice["message"].get("content") or ""}
            if calls := choice["message"].get("tool_calls"):
                message["tool_calls"] = calls
            reason = choice.get("finish_reason")
            facts = {
                "gen_ai.response.model": completion.get("model"),
                "gen_ai.response.finish_reasons": [reason] if reason else None,
                "gen_ai.usage.input_tokens": usage.get("prompt_tokens"),
                "gen_ai.usage.output_tokens": usage.get("completion_tokens"),
                "gen_ai.output.messages": json.dumps([_in_conventions(message) | {"finish_reason": reason}]),
            }
            span.set_attributes({key: value for key, value in facts.items() if value is not None})
        return message


def _in_conventions(message: Mapping[str, Any]) -> dict[str, Any]:
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    else:
        parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
        parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": parts}
