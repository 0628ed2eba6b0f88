"""Checks. A custom one subclasses `Check` and needs nothing but these names."""

from ..evidence import Evidence, Range, Seen
from ..truth import Truth, UndecidedError, Unknown
from .base import Check, Outcome
from .matchers import Matcher
from .selector import Selector

__all__ = ["Check", "Evidence", "Matcher", "Outcome", "Range", "Seen", "Selector", "Truth", "UndecidedError", "Unknown"]
