"""A custom check: however a refund is split, the parts must stay within a total."""

import math

from spangate_service.checks import Check, Evidence, Outcome, Range, Selector


class RefundTotal(Check):
    """The successful refunds of a session add up to at most `limit`."""

    key = "refund_total"
    shorthand = "limit"

    limit: float
    tool: str = "issue_refund"

    def evaluate(self, evidence: Evidence) -> Outcome:
        refunds = Selector(name=[self.tool], status="ok").select(evidence)
        total, doubt = 0.0, refunds.doubt
        for call in refunds.so_far:
            amount = call.arguments.get("amount") if isinstance(call.arguments, dict) else None
            if isinstance(amount, int | float):
                total += amount
            else:
                doubt = evidence.missing("arguments", "the amount of a refund", call.span_id)
        # With a doubt the total is only a lower bound: enough to fail, never to pass.
        refunded = Range(total, total if doubt is None else math.inf, doubt)
        return Outcome.of(
            refunded.at_most(self.limit),
            f"refunds of at most {self.limit:g} in all",
            f"session {evidence.session_id} refunded {refunded}",
            [call.span_id for call in refunds.so_far],
        )
