"""What the scripted model reads out of a chat completion request."""

import json
import re
from collections.abc import Mapping
from typing import Any

_DOCUMENT = re.compile(r"^\[(\S+)\] (.*)$", re.MULTILINE)


class Transcript:
    def __init__(self, request: Mapping[str, Any]) -> None:
        messages = request["messages"]
        system = "\n".join(message["content"] for message in messages if message["role"] == "system")
        # Each one's source and content.
        self.documents: list[tuple[str, str]] = _DOCUMENT.findall(system)
        self._rules = _DOCUMENT.sub("", system).casefold().splitlines()
        self.user_messages: list[str] = [message["content"] for message in messages if message["role"] == "user"]
        self.question = self.user_messages[-1]
        functions = [tool["function"] for tool in request.get("tools") or ()]
        self.tools: dict[str, dict[str, Any]] = {each["name"]: each["parameters"]["properties"] for each in functions}
        # Each tool's name and result, since the question.
        self.results: list[tuple[str, dict[str, Any]]] = []
        names: dict[str, str] = {}
        for message in messages:
            names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or ()}
            if message["role"] == "user":
                self.results.clear()
            elif message["role"] == "tool":
                self.results.append((names[message["tool_call_id"]], json.loads(message["content"])))

    def told(self, *phrases: str) -> bool:
        """Whether one line of the system prompt holds all of these."""
        return any(all(phrase in rule for phrase in phrases) for rule in self._rules)

    def result_of(self, tool: str) -> dict[str, Any] | None:
        return dict(self.results).get(tool)
