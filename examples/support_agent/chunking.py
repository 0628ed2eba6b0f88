"""Cutting the knowledge base into the passages that are indexed."""

import re
import textwrap
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

KNOWLEDGE = Path(__file__).parent / "knowledge"


@dataclass(frozen=True)
class Chunk:
    id: str
    source: str
    content: str


def read_chunks(chunking: str) -> list[Chunk]:
    """`paragraph`, `sentence`, or `fixed:N` for at most N characters whatever the sentences."""
    return [
        Chunk(f"{path.stem}#{number}", path.name, content)
        for path in sorted(KNOWLEDGE.glob("*.md"))
        for number, content in enumerate(_split(path.read_text(encoding="utf-8"), chunking), 1)
    ]


def corpus_version() -> str:
    """Changes with the documents' text, and not with how they are cut."""
    text = "\n".join(f"{chunk.id} {chunk.content}" for chunk in read_chunks("paragraph"))
    return f"knowledge-{sha256(text.encode()).hexdigest()[:6]}"


def _split(text: str, chunking: str) -> list[str]:
    paragraphs = [" ".join(part.split()) for part in text.split("\n\n") if part.strip() and not part.startswith("#")]
    if chunking == "paragraph":
        return paragraphs
    if chunking == "sentence":
        return re.split(r"(?<=[.!?]) ", " ".join(paragraphs))
    return textwrap.wrap(" ".join(paragraphs), int(chunking.removeprefix("fixed:")))
