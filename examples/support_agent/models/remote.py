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
        if not response.is_success:
            raise RuntimeError(f"{self._name} answered HTTP {response.status_code}: {response.text:.300}")
        completion: dict[str, Any] = response.json()
        return completion
