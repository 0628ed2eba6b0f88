"""The options that the benchmarks' commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from .workload import SPANS_PER_REQUEST


def parser(description: str | None) -> ArgumentParser:
    made = ArgumentParser(description=description)
    made.add_argument("--senders", type=count, default=2, metavar="N", help="requests in flight (%(default)s)")
    made.add_argument("--folder", type=Path, help="where the databases go: on a real disk (the temporary folder)")
    return made


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("expected 1 or more")
    return int(text)


def spans(text: str) -> int:
    if count(text) % SPANS_PER_REQUEST:
        raise ArgumentTypeError(f"expected a multiple of {SPANS_PER_REQUEST}")
    return int(text)
