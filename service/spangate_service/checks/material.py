"""What an answer could draw on: the user's messages, the retrieved documents and the tools' results."""

from dataclasses import dataclass
from typing import Any

from spangate_extractor.record import Exchange

from ..evidence import Evidence
from ..truth import Unknown
from .documents import documents_of, missing_field
from .selector import result_of
from .values import OBSCURED, is_obscured


@dataclass(frozen=True, slots=True)
class Material:
    inputs: list[str]
    documents: list[str]
    # The documents' ids and sources.
    references: list[str]
    # Each tool's name and result.
    results: list[tuple[str, Any]]
    # Why there may have been more.
    doubt: Unknown | None


def material_for(exchange: Exchange, evidence: Evidence) -> Material:
    """Up to and including this exchange."""
    exchanges = evidence.record.exchanges or []
    number = next(n for n, each in enumerate(exchanges, 1) if each is exchange)
    doubts: list[Unknown | None] = [evidence.calls.doubt, evidence.doubt("retrievals", "documents")]
    inputs = [each.input for each in exchanges[:number] if each.input is not None]
    if len(inputs) < number:
        doubts.append(evidence.missing("input", "the user's message"))
    found = documents_of(evidence, chosen=lambda retrieval: (retrieval.exchange or 0) <= number).so_far
    doubts += [missing_field(each, "content", evidence) for each in found if each.document.content is None][:1]
    results = []
    for call in evidence.calls.so_far:
        if (call.exchange or 0) <= number:
            result = call.error if call.result is None and call.error else result_of(call, evidence)
            if isinstance(result, Unknown):
                doubts.append(result)
            else:
                results.append((call.name, result))
    documents = [each.document.content for each in found if each.document.content is not None]
    references = [name for each in found for name in (each.document.id, each.document.source) if name]
    doubts.append(OBSCURED if is_obscured([inputs, documents, [result for _, result in results]]) else None)
    return Material(inputs, documents, references, results, next((d for d in doubts if d is not None), None))
