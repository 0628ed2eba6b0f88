"""Conditions on one value."""

import json
import operator
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from spangate_extractor.content import clear_pieces
from spangate_extractor.payloads import number
from spangate_extractor.record import ToolCall

from ..evidence import Evidence
from ..fields import Count, Name, Number, OneOrMore, Strict
from ..truth import Truth, Unknown, any_true, negate
from ..wording import amount, listing, show
from . import patterns
from .json_schema import Schema, violation
from .patterns import Pattern
from .values import ABSENT, OBSCURED, Path, at_path, equal, is_obscured, loose_text, normal, parse_json

if TYPE_CHECKING:
    from .selector import FromResult

JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
_COMPARISONS = {
    "gt": ("greater than", operator.gt),
    "ge": ("at least", operator.ge),
    "lt": ("less than", operator.lt),
    "le": ("at most", operator.le),
}
_TYPES: dict[type, JsonType] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}


class Where(NamedTuple):
    """Where a value was found."""

    evidence: Evidence
    call: ToolCall | None = None


class Condition(NamedTuple):
    # Follows "to", as in "to contain 'invoice'".
    wording: str
    test: Callable[[Any, Where], Truth]


class Matcher(Strict):
    """A bare value, for equality, or conditions that must all hold."""

    shorthand = "equals"
    nullable: ClassVar[tuple[str, ...] | None] = ("equals", "not")

    equals: Any = None
    contains: OneOrMore[Name] | None = None
    contains_any: OneOrMore[Name] | None = None
    excludes: OneOrMore[Name] | None = None
    starts_with: Name | None = None
    ends_with: Name | None = None
    matches: Pattern | None = None
    gt: Number | None = None
    ge: Number | None = None
    lt: Number | None = None
    le: Number | None = None
    one_of: list[Any] | None = Field(None, min_length=1)
    min_length: Count | None = None
    max_length: Count | None = None
    type: JsonType | None = None
    present: bool | None = None
    json_schema: Schema | None = None
    at: "dict[Path, Matcher] | None" = Field(None, min_length=1)
    from_result: "FromResult | None" = None
    not_: "Matcher | None" = Field(None, alias="not")
    any_of: "list[Matcher] | None" = Field(None, min_length=1)
    all_of: "list[Matcher] | None" = Field(None, min_length=1)
    ignore_case: bool = False

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if "not_" in self.model_fields_set and self.not_ is None:
            self.not_ = Matcher(equals=None)
        if self.ignore_case:
            self._pass_on_ignore_case()
        if not self.asks_something:
            raise ValueError("give at least one condition; to compare with an empty object, write `equals: {}`")
        if self.present is False and len(self.conditions) > 1:
            raise ValueError("an absent value meets no other condition; write `any_of: [{present: false}, …]`")
        if self.not_ and len(self.not_.contains or ()) > 1:
            raise ValueError("`not` with several `contains` holds when just one is missing; write `excludes: […]`")
        return self

    def _pass_on_ignore_case(self) -> None:
        for inner in (self.not_, *(self.any_of or ()), *(self.all_of or ()), *(self.at or {}).values()):
            if inner and "ignore_case" not in inner.model_fields_set:
                inner.ignore_case = True
                inner._pass_on_ignore_case()
                del inner.conditions

    @property
    def asks_something(self) -> bool:
        return bool(self.conditions)

    @property
    def allows_absence(self) -> bool:
        choices = (self.any_of or ()) if len(self.conditions) == 1 else ()
        return self.present is False or any(choice.allows_absence for choice in choices)

    @cached_property
    def conditions(self) -> list[Condition]:
        return list(self._conditions())

    @cached_property
    def wording(self) -> str:
        return " and ".join(condition.wording for condition in self.conditions)

    def test(self, value: Any, where: Where) -> Truth:
        return self.explain(value, where)[0]

    def explain(self, value: Any, where: Where) -> tuple[Truth, str]:
        """Whether the value matches, and the wording of the condition that decided it."""
        if isinstance(value, Unknown):
            return value, self.wording
        if value is ABSENT:
            return self.allows_absence, self.wording
        result: tuple[Truth, str] = (True, "")
        for condition in self.conditions:
            if (truth := condition.test(value, where)) is False:
                return False, condition.wording
            if result[0] is True and truth is not True:
                result = truth, condition.wording
        return result

    def _conditions(self) -> Iterator[Condition]:
        fold = self.ignore_case
        if "equals" in self.model_fields_set:
            yield Condition(f"equal {show(self.equals)}", _equals(self.equals, fold))
        if options := self.one_of:
            yield Condition(
                f"be one of {show(options)}", lambda value, _: any_true(equal(o, value, fold) for o in options)
            )
        yield from self._text_conditions()
        for name, (words, compare) in _COMPARISONS.items():
            if (bound := getattr(self, name)) is not None:
                yield Condition(f"be {words} {amount(bound)}", _numeric(compare, bound))
        for words, compare, limit in (("least", operator.ge, self.min_length), ("most", operator.le, self.max_length)):
            if limit is not None:
                yield Condition(f"have a length of at {words} {limit}", _length(compare, limit))
        if kind := self.type:
            yield Condition(f"be of type {kind}", _when_clear(lambda value, _: _has_type(value, kind)))
        if (present := self.present) is not None:
            yield Condition("be present" if present else "be absent", lambda *_: present)
        yield from self._structure_conditions()
        if inner := self.not_:
            yield Condition(f"not {inner.wording}", lambda value, where: negate(inner.test(value, where)))
        if choices := self.any_of:
            wording = " or ".join(choice.wording for choice in choices)
            yield Condition(wording, lambda value, where: any_true(choice.test(value, where) for choice in choices))
        for matcher in self.all_of or ():
            yield from matcher.conditions

    def _text_conditions(self) -> Iterator[Condition]:
        fold = self.ignore_case
        for part in self.contains or ():
            yield Condition(f"contain {show(part)}", _contains([part], fold))
        if self.contains_any:
            yield Condition(
                f"contain one of {listing(map(show, self.contains_any))}", _contains(self.contains_any, fold)
            )
        for part in self.excludes or ():
            yield Condition(f"not contain {show(part)}", _negated(_contains([part], fold)))
        for words, affix, method in (
            ("start", self.starts_with, str.startswith),
            ("end", self.ends_with, str.endswith),
        ):
            if affix is not None:
                yield Condition(f"{words} with {show(affix)}", _affix(method, affix, fold))
        if pattern := self.matches:

            def found(value: Any, where: Where) -> Truth:
                shared, wanted = where.evidence.shared, normal(pattern)
                return any_true(patterns.search(wanted, normal(t), shared, ignore_case=fold) for t in _texts(value))

            yield Condition(f"match regex '{pattern}'", _when_clear(found))

    def _structure_conditions(self) -> Iterator[Condition]:
        if (schema := self.json_schema) is not None:

            def valid(value: Any, where: Where) -> Truth:
                data = value if schema.get("type") == "string" else as_data(value)
                problem = "not JSON" if data is ABSENT else violation(schema, data, where.evidence.shared)
                return problem if isinstance(problem, Unknown) else problem is None

            yield Condition(FITS_SCHEMA, _when_clear(valid))
        for path, matcher in (self.at or {}).items():
            yield Condition(f"have {path!r} {matcher.wording}", _at(path, matcher))
        if source := self.from_result:
            yield Condition(f"come from {source.source_wording}", source.gave)


FITS_SCHEMA = "be JSON that fits the schema"
_Test = Callable[[Any, Where], Truth]


def as_data(value: Any) -> Any:
    """Text as the JSON that it holds, or ABSENT. Anything else is data already."""
    return parse_json(value) if isinstance(value, str) else value


def _equals(expected: Any, fold: bool) -> _Test:
    """Under `no_tool_called` or `not`, a value of the wrong shape would pass for ever, so it gets a warning."""

    def test(value: Any, where: Where) -> Truth:
        if isinstance(expected, dict | list) and isinstance(value, str) and (data := as_data(value)) is not ABSENT:
            value = data
        if (truth := equal(expected, value, fold)) is False:
            warn = where.evidence.shared.warn
            if isinstance(expected, list) and any(equal(item, value, fold) is True for item in expected):
                warn(f"A value is in {show(expected)} but does not equal that list. For a choice, write `one_of`.")
            elif isinstance(expected, str) != isinstance(value, str) and loose_text(expected) == loose_text(value):
                warn(f"{show(value)} does not equal {show(expected)}: one is text. To allow both, write `one_of`.")
        return truth

    return test


def _when_clear(test: _Test) -> _Test:
    return lambda value, where: OBSCURED if is_obscured(value) else test(value, where)


def _negated(test: _Test) -> _Test:
    return lambda value, where: negate(test(value, where))


def _texts(value: Any) -> list[str]:
    """People copy what they search for from the JSON that the tool gave."""
    return [str(value), json.dumps(value, ensure_ascii=False)] if isinstance(value, dict | list) else [str(value)]


def _contains(parts: list[str], fold: bool) -> _Test:
    wanted = [normal(part, fold) for part in parts]

    def test(value: Any, _: Where) -> Truth:
        texts = _texts(value)
        pieces = [normal(piece, fold) for text in texts for piece in clear_pieces(text)]
        found = any(part in piece for part in wanted for piece in pieces)
        return found or (OBSCURED if len(pieces) > len(texts) else False)

    return test


def _affix(method: Callable[[str, str], bool], affix: str, fold: bool) -> _Test:
    wanted = normal(affix, fold)

    def test(value: Any, where: Where) -> Truth:
        if isinstance(value, list) and any(method(normal(str(item), fold), wanted) for item in value):
            where.evidence.shared.warn(f"{show(affix)} fits an item of a list, but not the list. Use any_param.")
        pieces = clear_pieces(str(value))
        end = normal(pieces[0 if method is str.startswith else -1], fold)
        return OBSCURED if len(pieces) > 1 and len(end) < len(wanted) else method(end, wanted)

    return test


def _numeric(compare: Callable[[float, float], bool], bound: float) -> _Test:
    def test(value: Any, _: Where) -> Truth:
        if (found := number(value)) is not None:
            return compare(found, bound)
        # "2,000" or "EUR 2000" is an amount of some size, so it must not slip under a limit.
        if any(character.isdigit() for character in str(value)) or isinstance(value, float):
            return Unknown(f"{show(value)} is not a plain number. Fix: match its text, or make the tool take a number.")
        return False

    return _when_clear(test)


def _length(compare: Callable[[int, int], bool], limit: int) -> _Test:
    def test(value: Any, _: Where) -> Truth:
        if isinstance(value, list | dict):
            return compare(len(value), limit)
        return OBSCURED if is_obscured(value) else compare(len(str(value)), limit)

    return test


def _has_type(value: Any, kind: JsonType) -> bool:
    found = _TYPES.get(type(value), "null")
    if found == "number" and value.is_integer():
        found = "integer"
    return found == kind or (kind, found) == ("number", "integer")


def _at(path: str, matcher: Matcher) -> _Test:
    def test(value: Any, where: Where) -> Truth:
        if (data := as_data(value)) is ABSENT:
            return OBSCURED if is_obscured(value) else False
        return matcher.test(at_path(data, path), where)

    return test
