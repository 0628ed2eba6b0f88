"""Values and lists as messages show them."""

from collections.abc import Iterable
from typing import Any

_LONGEST = 300
_MOST = 12


def show(value: Any) -> str:
    text = getattr(value, "spelling", None) or repr(value[: _LONGEST + 1] if isinstance(value, str) else value)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def listing(items: Iterable[object], joint: str = ", ") -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - _MOST} more" if len(texts) > _MOST else ""
    return joint.join(texts[:_MOST]) + more


def amount(value: float) -> str:
    return f"{value:.10g}"
