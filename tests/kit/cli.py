"""The command line in the test's own process, which saves each call its start-up."""

import contextlib
import io
import sys
from dataclasses import dataclass
from unittest import mock

from spangate.cli import main
from tests.kit.server import environment


@dataclass
class Result:
    code: int
    out: str
    err: str


def cli(*arguments, env=None):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["spangate", *map(str, arguments)]),
        mock.patch.dict("os.environ", environment(**env or {}), clear=True),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    out.flush()
    return Result(code, out.buffer.getvalue().decode(), err.getvalue())


def refusal(result):
    """The one line of a command that was refused."""
    assert (result.code, result.out) == (2, "")
    (line,) = result.err.splitlines()
    assert line.startswith("spangate: ")
    return line
