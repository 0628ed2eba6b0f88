import pytest

from tests.service.checks import captures
from tests.service.checks.asking import OPEN, PASS


def lacking(name):
    """The evidence that a recording does not carry, going by its description and not by its spans."""
    expected = captures.expected(name)
    lacks = {
        "status": not expected["tool_spans"],
        "documents": not expected.get("retrievals"),
        "output": expected["output"] is None,
        "usage": expected["input_tokens"] is None,
        "arguments": any(call["arguments"] is None for call in expected["tool_calls"]),
    }
    return {need for need, lacked in (lacks | {"results": lacks["arguments"]}).items() if lacked}


@pytest.mark.parametrize("name", captures.NAMES)
def test_one_suite_gives_the_same_verdicts_on_every_capture_that_carries_the_evidence(ask, name):
    lacks = lacking(name)
    results = captures.results(ask, captures.fresh_copy(name))
    wrong = {
        check: result.message
        for (need, check), result in zip(captures.CHECKS, results, strict=True)
        if result.verdict != (OPEN if need in lacks else PASS) or (need in lacks and "Fix: " not in result.message)
    }
    assert wrong == {}
