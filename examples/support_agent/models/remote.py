"""Any model behind an OpenAI-compatible endpoint."""

from collections.abc import Mapping
from typing import Any

import httpx


class RemoteModel:
    def __init__(self, url: str, name: str, key: str | None, timeout: float) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client, self._name = httpx.Client(base_url=url, headers=headers, timeout=timeout), name

    def complete(self, request: Mapping[str, Any]) -> dict[str, Any]:
        response = self._client.post("chat/completions", json={**request, "model": self._name})
        completion: dict[str, Any] = response.raise_for_status().json()
        return completion
