"""Which model and prompt version made each turn."""

import re
from typing import Any, ClassVar

from spangate_extractor.record import ModelCall

from ..evidence import Evidence
from ..truth import Truth, any_true, negate
from ..wording import listing
from .base import Check, Outcome
from .matchers import Matcher, Where

_DATE = re.compile(r"[-@]\d{4}-?\d{2}-?\d{2}$")


def model_names(name: str) -> list[str]:
    """The name, then without its date and provider. Not just any prefix: gpt-4o-mini is not gpt-4o."""
    return [form for each in (name, name.rpartition("/")[2]) for form in (each, _DATE.sub("", each))]


class EveryTurn(Matcher, Check):
    nullable = ()
    noun: ClassVar[str]
    fix: ClassVar[str]

    def values(self, turn: ModelCall) -> list[Any]:
        raise NotImplementedError

    def evaluate(self, evidence: Evidence) -> Outcome:
        def meets(turn: ModelCall) -> Truth:
            values = [value for value in self.values(turn) if value is not None]
            if not values:
                return evidence.missing(None, f"the {self.noun} of turn {turn.turn}", turn.span_id, self.fix)
            return any_true(self.test(value, Where(evidence)) for value in values)

        wrong = evidence.turns.where(lambda turn: negate(meets(turn)))
        used = listing(dict.fromkeys(repr(self.values(turn)[0]) for turn in wrong.so_far))
        return Outcome.of(
            wrong.all(lambda _: False),
            f"the {self.noun} of every turn to {self.wording}",
            f"session {evidence.session_id} used {used}",
            [turn.span_id for turn in wrong.so_far],
        )


class Model(EveryTurn):
    """Every turn was answered by this model. A bare name also matches with a provider before it or a date after it."""

    key = "model"
    noun = "model"
    fix = "set gen_ai.response.model or gen_ai.request.model"

    def values(self, turn: ModelCall) -> list[Any]:
        return model_names(turn.model) if turn.model and self.model_fields_set <= {"equals", "one_of"} else [turn.model]


class PromptVersion(EveryTurn):
    """Every turn used this prompt version."""

    key = "prompt_version"
    noun = "prompt version"
    fix = "set gen_ai.prompt.version or gen.prompt_version on the model's span or above it"

    def values(self, turn: ModelCall) -> list[Any]:
        version = turn.prompt_version
        return [version, int(version) if version and version.isdecimal() and type(self.equals) is int else None]
