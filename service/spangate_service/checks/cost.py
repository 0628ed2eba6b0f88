"""What a session cost, at the prices that the suite gives."""

import math
from typing import Any, Self

from spangate_extractor.record import ModelCall

from ..evidence import Evidence, Range
from ..fields import Amount, Strict
from ..truth import Unknown
from ..wording import amount
from .base import Check, Outcome, SuiteContext
from .model_settings import model_names


class Price(Strict):
    """For a million tokens. Cached input costs as much as other input unless its own price is given."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None

    def of(self, turn: ModelCall) -> float:
        plain, total = turn.input_tokens or 0, (turn.output_tokens or 0) * self.output
        for tokens, price in ((turn.cached_tokens, self.cached_input), (turn.cache_write_tokens, self.cache_write)):
            if price is not None and tokens:
                plain, total = max(plain - tokens, 0), total + tokens * price
        return (total + plain * self.input) / 1e6


def session_cost(evidence: Evidence, prices: dict[str, Price]) -> Range:
    total, doubt = 0.0, evidence.doubt("turns", "usage")
    for turn in evidence.turns.so_far:
        if price := _price_of(turn, prices):
            total += price.of(turn)
        if doubt is None and price is None:
            doubt = Unknown(
                f"The suite has no price for the model {turn.model!r}. Fix: add it under `prices`.", (turn.span_id,)
            )
        elif doubt is None and None in (turn.input_tokens, turn.output_tokens):
            doubt = evidence.missing(
                "usage", f"the tokens of turn {turn.turn}", turn.span_id, "record usage on each model span"
            )
    total = round(total, 12)
    return Range(total, total if doubt is None else math.inf, doubt)


def _price_of(turn: ModelCall, prices: dict[str, Price]) -> Price | None:
    names = (form for name in (turn.model, turn.requested_model) if name for form in model_names(name))
    return next((prices[name] for name in names if name in prices), None)


class MaxCost(Check):
    """The model calls cost at most this much."""

    key = "max_cost"
    shorthand = "limit"

    limit: Amount
    # By default, the suite's.
    prices: dict[str, Price] = {}

    @classmethod
    def read(cls, value: Any, context: SuiteContext) -> Self:
        check = super().read(value, context)
        if not check.prices:
            if not context.prices:
                raise ValueError(
                    "max_cost needs `prices` in the suite, such as {gpt-4o-mini: {input: 0.15, output: 0.6}}"
                )
            check.prices = context.prices
            context.used["prices"] = {name: price.model_dump(exclude_none=True) for name, price in check.prices.items()}
        return check

    def evaluate(self, evidence: Evidence) -> Outcome:
        cost = session_cost(evidence, self.prices)
        happened = f"session {evidence.session_id} cost {cost}"
        cited = [turn.span_id for turn in evidence.turns.so_far]
        return Outcome.of(cost.at_most(self.limit), f"a cost of at most {amount(self.limit)}", happened, cited)
