"""The Python spelling of a suite's matchers. The service decides them."""

import re
from dataclasses import dataclass
from typing import Any

_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


@dataclass(frozen=True)
class Matcher:
    """Any conditions that a suite can hold, such as `Matcher({"gt": 1800})`."""

    conditions: dict[str, Any]


def equals(value: Any) -> Matcher:
    return Matcher({"equals": value})


def contains(text: str) -> Matcher:
    return Matcher({"contains": text})


def starts_with(text: str) -> Matcher:
    return Matcher({"starts_with": text})


def matches(pattern: str | re.Pattern[str]) -> Matcher:
    """A regex search."""
    if isinstance(pattern, re.Pattern):
        flags = "".join(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    return Matcher({"matches": pattern})
