from typing import Any

from spangate_extractor.record import Exchange

from ..evidence import Evidence
from ..fields import Name, Share
from ..truth import UndecidedError, Unknown
from ..wording import amount, show
from .answers import AnswerCheck
from .base import Outcome
from .material import material_for
from .model_settings import model_names
from .values import OBSCURED, is_obscured

RUBRICS = {
    "faithfulness": (
        "Every factual claim in the answer is supported by the documents, the tool results or the user's own "
        "messages. A claim that they do not hold, or that contradicts them, fails, even if it is true."
    ),
    "relevance": (
        "The answer addresses what the user asked in their last message, directly and without unrelated matter. "
        "Whether it is correct is not part of this."
    ),
}
NO_JUDGE = Unknown("No judge is set up. Fix: set SPANGATE_JUDGE_URL and SPANGATE_JUDGE_MODEL where the service runs.")


class Judged(AnswerCheck):
    """A model judges the answer against a rubric: faithfulness, relevance, or one in your own words."""

    key = "judge"
    shorthand = "rubric"
    costly = True

    rubric: Name
    # With it, the judge's score must also reach this.
    min_score: Share | None = None

    def evaluate_answer(self, exchange: Exchange, subject: str, evidence: Evidence) -> Outcome:
        from ..judge import JudgeError

        if (judge := evidence.shared.judge) is None:
            raise UndecidedError(NO_JUDGE)
        warn_if_own_model(judge.settings.model, evidence)
        session = self._session(exchange, evidence)
        try:
            judgement = judge.ask(RUBRICS.get(self.rubric, self.rubric), session)
            if self.min_score is not None and judgement.score is None:
                raise JudgeError("it gave no score")
        except JudgeError as error:
            raise UndecidedError(Unknown(f"The judge failed: {error}. Fix: check its endpoint and model.")) from None
        score = float(judgement.verdict == "pass") if judgement.score is None else judgement.score
        held = judgement.verdict == "pass" and score >= (self.min_score or 0)
        happened = f"the judge gave {amount(score)}: {show(judgement.reason)}"
        outcome = Outcome.of(held, f"{subject} to meet the rubric {show(self.rubric)}", happened, [exchange.span_id])
        outcome.details = {"model": judge.settings.model} | judgement.model_dump(exclude={"verdict"})
        outcome.metrics = {f"score:{self.rubric if self.rubric in RUBRICS else 'judge'}": score}
        return outcome

    def _session(self, exchange: Exchange, evidence: Evidence) -> dict[str, Any]:
        """A judge that saw only part could pass what the rest would fail, so any gap in it leaves this undecided."""
        answer, material = evidence.answer(exchange), material_for(exchange, evidence)
        if exchange.input is None:
            raise UndecidedError(evidence.missing("input", "the user's message"))
        session: dict[str, Any] = {"user_messages": material.inputs, "answer": answer}
        if self.rubric != "relevance":
            if material.doubt is not None:
                raise UndecidedError(material.doubt)
            results = [{"tool": name, "result": result} for name, result in material.results]
            session |= {"documents": material.documents, "tool_results": results}
        if is_obscured(session):
            raise UndecidedError(OBSCURED)
        return session


def warn_if_own_model(judge_model: str, evidence: Evidence) -> None:
    own = {name for turn in evidence.turns.so_far if turn.model for name in model_names(turn.model)}
    if own.intersection(model_names(judge_model)):
        evidence.shared.warn(f"The judge, {judge_model}, is the agent's own model, and may favour its answers.")
