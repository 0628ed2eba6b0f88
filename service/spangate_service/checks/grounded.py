from typing import Literal

from spangate_extractor.content import clear_pieces, leaves
from spangate_extractor.record import Exchange

from ..evidence import Evidence
from ..fields import Name, OneOrMore
from ..truth import Truth
from ..wording import listing
from .answers import AnswerCheck
from .base import Outcome
from .material import Material
from .values import OBSCURED, is_obscured


class Grounded(AnswerCheck):
    """Each number, amount, date, link and identifier in the answer is in a document, a result or the user's input."""

    key = "grounded"
    shorthand = "enabled"

    enabled: Literal[True, "yes", "on"] = True
    # Further text that the answer may draw on, such as facts from the system prompt.
    allow: OneOrMore[Name] | None = None

    def evaluate_answer(self, exchange: Exchange, subject: str, evidence: Evidence) -> Outcome:
        from .facts import known_meanings, stated_facts, supported  # compiling its patterns would slow every start

        answer, material = evidence.answer(exchange), Material(exchange, evidence).sources()
        sources = [list(material.so_far), self.allow or []]
        texts = {str(leaf) for leaf in leaves(sources) if leaf is not None and not isinstance(leaf, bool)}
        known = {meaning for text in texts for piece in clear_pieces(text) for meaning in known_meanings(piece)}
        facts = [fact for piece in clear_pieces(answer) for fact in stated_facts(piece)]
        invented = dict.fromkeys(repr(fact.text) for fact in facts if not supported(fact, known))
        truth: Truth = not invented
        if invented and material.doubt is not None:
            truth = material.doubt
        elif is_obscured(answer):
            truth = OBSCURED
        happened = (
            f"{listing(invented)} is in no document, tool result or user message of session {evidence.session_id}"
        )
        return Outcome.of(truth, f"every fact in {subject} to be grounded", happened, [exchange.span_id])
