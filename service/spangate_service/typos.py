"""A misspelt forbidden tool passes for ever, so near misses of real tools' names get a warning."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from spangate_extractor import Session

from .checks.base import Check

_CLOSE = 0.85
_MOST_NAMES = 1000


def near_misses(checks: Iterable[Check], records: Iterable[Session]) -> Iterator[str]:
    assumed = {name for check in checks for inner in check.walk() for name in inner.tools_assumed_absent()}
    known: set[str] = set()
    for record in records if assumed else ():
        known.update(record.tools_offered or ())
        known.update(name for call in record.tool_calls or () for name in (call.name, call.raw_name))
    names = sorted(name for name in known if len(name) <= 200)[:_MOST_NAMES]
    for name in sorted(assumed - known)[:_MOST_NAMES]:
        # An offered tool has its qualifier still, and checks match without it.
        if "*" in name or any(real.endswith((f"-{name}", f"__{name}")) for real in names):
            continue
        if real := next((real for real in names if _alike(name, real)), None):
            yield f"No tool is named {name!r}, but the agent has {real!r}. If that is a typo, its check can never fail."


def _alike(name: str, real: str) -> bool:
    a, b = (re.sub(r"[\W_]", "", text.casefold()) for text in (name, real.rpartition("__")[2]))
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    if a == b or (len(a) > 3 and sorted(a) == sorted(b)) or real.endswith(f".{name}"):
        return True
    return matcher.quick_ratio() >= 0.75 and matcher.ratio() >= (_CLOSE if len(a) > 7 else 0.8)
