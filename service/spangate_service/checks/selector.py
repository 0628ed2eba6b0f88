"""The one way in which tool checks choose calls."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from spangate_extractor.content import leaves, obscured
from spangate_extractor.record import ToolCall

from ..evidence import Evidence, Seen
from ..fields import Name, OneOrMore, Positive, Strict
from ..truth import Truth, Unknown, all_true, any_true
from ..wording import listing, show
from .matchers import Matcher, Where
from .sources import Sources
from .values import ABSENT, OBSCURED, Path, at_path, check_path, is_obscured, normal

_REGEX_SIGNS = re.compile(r"[|^\\]|\$$|(?:^|[_-])\.[*+]")


def _tool_name(name: str) -> str:
    """A forbidden name that no tool can have would pass for ever."""
    if name != name.strip() or name[0] in "“”‘’„'\"`" or any(invisible in name for invisible in "\u200b\ufeff"):
        raise ValueError(f"the tool name {name!r} has stray quotes or spaces")
    if "," in name or " - " in name or "\n" in name:
        raise ValueError(f"{name!r} looks like several tools; write a list, such as [search, summarize]")
    if _REGEX_SIGNS.search(name):
        raise ValueError(f"{name!r} looks like a regular expression; write a list of names, with * as a wildcard")
    return normal(name)


def _is_among(names: Iterable[str], *spellings: str) -> bool:
    return any(name in spellings or ("*" in name and any(fnmatchcase(s, name) for s in spellings)) for name in names)


ToolName = Annotated[Name, AfterValidator(_tool_name)]
Finding = tuple[Truth, str, Any]


class Selector(Strict):
    """Which calls are meant. A bare name, or a list of names, is short for `name`."""

    shorthand: ClassVar[str | None] = "name"

    name: OneOrMore[ToolName] | None = None
    params: dict[Path, Matcher] | None = Field(None, min_length=1)
    any_param: Matcher | None = None
    result: Matcher | None = None
    status: Literal["ok", "error"] | None = None
    agent: OneOrMore[Name] | None = None
    exchange: Positive | None = None

    def test(self, call: ToolCall, evidence: Evidence) -> Truth:
        if (named := self.names(call)) is False:
            return False
        details = (truth for truth, _, _ in self.details(call, evidence))
        return all_true((named, self.in_scope(call, evidence), all_true(details)))

    def select(self, evidence: Evidence) -> Seen[ToolCall]:
        return evidence.calls.where(lambda call: self.test(call, evidence))

    def select_by_name(self, evidence: Evidence) -> Seen[ToolCall]:
        """The calls of that name, by that agent and in that exchange, whatever else is asked of them."""
        return evidence.calls.where(lambda call: all_true((self.names(call), self.in_scope(call, evidence))))

    def names(self, call: ToolCall) -> Truth:
        if self.name is None:
            return True
        if _is_among(self.name, normal(call.name), normal(call.raw_name)):
            return True
        return OBSCURED if obscured(call.raw_name) else False

    def in_scope(self, call: ToolCall, evidence: Evidence) -> Truth:
        by_agent: Truth = True
        in_exchange: Truth = True
        if self.agent and call.agent is None:
            fix = "set gen_ai.agent.name on each agent's span"
            by_agent = evidence.missing(None, f"which agent called {call.name!r}", call.span_id, fix)
        elif self.agent:
            named = _is_among(map(normal, self.agent), normal(call.agent or ""))
            by_agent = OBSCURED if is_obscured(call.agent) else named
        if self.exchange:
            doubt = evidence.doubt("exchanges")
            in_exchange = call.exchange == self.exchange if doubt is None else doubt
        return all_true((by_agent, in_exchange))

    def details(self, call: ToolCall, evidence: Evidence) -> Iterator[Finding]:
        """For each condition on the call itself: whether it holds, what was expected, and what was there."""
        where = Where(evidence, call)
        for path, matcher in (self.params or {}).items():
            value = parameter(call, path, evidence)
            truth, wording = matcher.explain(value, where)
            yield truth, f"param {path!r} to {wording}", value
        if any_param := self.any_param:
            arguments = arguments_of(call, evidence)
            truth = any_true(any_param.test(leaf, where) for leaf in leaves(arguments))
            yield truth, f"any param to {any_param.wording}", arguments
        if self.result:
            value = result_of(call, evidence)
            truth, wording = self.result.explain(value, where)
            yield truth, f"result to {wording}", value
        if self.status:
            yield has_status(call, self.status, evidence), f"status to be {self.status!r}", call.status

    @property
    def subject(self) -> str:
        """Such as: tool 'search' of agent 'support' in exchange 2."""
        text = f"tool {listing(map(repr, self.name), ' or ')}" if self.name else "any tool"
        text += f" of agent {listing(map(repr, self.agent), ' or ')}" if self.agent else ""
        return text + (f" in exchange {self.exchange}" if self.exchange else "")

    @property
    def qualifier(self) -> str:
        """Such as: " (where param 'query' is to contain 'invoice')". Empty when there are no such conditions."""
        parts = [f"param {path!r} is to {matcher.wording}" for path, matcher in (self.params or {}).items()]
        parts += [
            f"{noun} is to {m.wording}" for noun, m in (("any param", self.any_param), ("the result", self.result)) if m
        ]
        parts += [f"the status is {self.status!r}"] if self.status else []
        return f" (where {' and '.join(parts)})" if parts else ""

    def tools_named(self) -> Iterable[str]:
        return self.name or ()


class FromResult(Selector):
    """The value was in the result of a call in an earlier turn: at `path`, or anywhere."""

    path: Annotated[Name, AfterValidator(check_path)] | None = None

    @property
    def source_wording(self) -> str:
        return f"{f'{self.path!r} in ' if self.path else ''}an earlier result of {self.subject}{self.qualifier}"

    def gave(self, value: Any, where: Where) -> Truth:
        if is_obscured(value):
            return OBSCURED
        evidence, call = where
        if (key := ("sources", id(self))) not in evidence.memo:
            chosen = self.select(evidence).where(lambda source: source.status != "error")
            given = ((source, self._part(result_of(source, evidence))) for source in chosen.so_far)
            evidence.memo[key] = Sources(given, whole=self.path is not None), chosen.doubt
        sources, doubt = evidence.memo[key]
        return Seen(sources.of(value), doubt).any(
            lambda source: all_true((evidence.earlier(source[0], call) if call else True, source[1]))
        )

    def _part(self, result: Any) -> Any:
        return at_path(result, self.path) if self.path and not isinstance(result, Unknown) else result


def arguments_of(call: ToolCall, evidence: Evidence) -> Any:
    if call.arguments is None:
        return evidence.missing("arguments", f"the arguments of {call.name!r}", call.span_id)
    return call.arguments


def parameter(call: ToolCall, path: str, evidence: Evidence) -> Any:
    arguments = arguments_of(call, evidence)
    if isinstance(arguments, dict | Unknown):
        return arguments if isinstance(arguments, Unknown) else at_path(arguments, path)
    fix = "record the arguments as a JSON object, or use any_param"
    return evidence.missing(None, f"the names of the arguments of {call.name!r}", call.span_id, fix)


def result_of(call: ToolCall, evidence: Evidence) -> Any:
    return (
        evidence.missing("results", f"the result of {call.name!r}", call.span_id)
        if call.result is None
        else call.result
    )


def has_status(call: ToolCall, status: str, evidence: Evidence) -> Truth:
    if call.status == "unknown":
        return evidence.missing("status", f"how the call of {call.name!r} went", call.span_id)
    return call.status == status


def got(value: Any) -> str:
    return "that param was not given" if value is ABSENT else f"got: {show(value)}"


def when_called(calls: Sequence[ToolCall]) -> str:
    turns = [call.turn for call in calls]
    return f"{len(calls)} time(s)" if None in turns else f"at turn(s) {listing(dict.fromkeys(turns))}"


def span_ids(calls: Iterable[ToolCall]) -> list[str]:
    return [call.span_id for call in calls]


Matcher.model_rebuild(_types_namespace={"FromResult": FromResult, "Matcher": Matcher})
