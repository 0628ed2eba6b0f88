"""Asking the embedded service about one check, written as in a suite file."""

import pytest

from spangate.errors import SpangateError
from tests.kit.traces import Trace
from tests.service.checks import sessions

PASS, FAIL, OPEN = "pass", "fail", "inconclusive"


class Asker:
    def __init__(self, backend):
        self.backend, self._named = backend, {}

    def __call__(self, check, session="refund", **options):
        return self.report(f"checks:\n  - {check}\n", session, **options).cases[0].trials[0].checks[0]

    def report(self, suite, *given, **options):
        """Each session is a trace, a list of traces, or a name in `sessions`. `arriving` is `refund`, unsettled."""
        if "arriving" in given:
            options = {"finished": False, "settle": 600} | options
        request = {"suite": suite, "finished": True, "wait": 0, "store": False}
        return self.backend.evaluate(request | {"session_ids": [self.send(each) for each in given]} | options)

    def send(self, session):
        if isinstance(session, str):
            if session not in self._named:
                self._named[session] = self.send(getattr(sessions, "refund" if session == "arriving" else session)())
            return self._named[session]
        traces = [session] if isinstance(session, Trace) else session
        for trace in traces:
            self.backend.send("traces", trace.protobuf())
        return traces[0].session

    def refusal(self, check):
        with pytest.raises(SpangateError) as refused:
            self.backend.validate({"suite": f"checks:\n  - {check}\n"})
        return str(refused.value)

    def expect(self, verdict, check, session="refund", **options):
        result = self(check, session, **options)
        assert result.verdict == verdict, result.message
        # An error inside a check is inconclusive too, and must not be taken for missing evidence.
        assert verdict != OPEN or "Fix: " in result.message, result.message
        return result


def table(*rows):
    """A test for each row of a verdict, a check and, unless it is `refund`, a session."""
    rows = [(*row, "refund")[:3] for row in rows]
    return pytest.mark.parametrize(("verdict", "check", "session"), rows)
