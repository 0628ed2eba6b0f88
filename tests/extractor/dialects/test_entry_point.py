"""A dialect from another package."""

import json
import pickle
import subprocess
import sys

import pytest

from tests.extractor.sender import Sender, calls, gaps

PLUGIN = """
from spangate_extractor.dialects import Dialect
from spangate_extractor.sighting import Sighting


class Acme(Dialect):
    name = "acme"
    content_fix = "set ACME_CAPTURE to 1"
    always_emits_tool_spans = True
    session_keys = ("acme.chat",)

    def read(self, span):
        if "acme.action" not in span.attributes:
            return None
        name = span.attributes["acme.action"].lower()
        return Sighting("tool", name=name, arguments=span.attributes.get("acme.input"))
"""
PROGRAM = """
import pickle, sys
from pathlib import Path
from spangate.embedded import Embedded

with Embedded() as embedded:
    embedded.load([Path(sys.argv[1])])
    pickle.dump(embedded.service.load("chat-1")[0], sys.stdout.buffer)
"""


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """In a process of its own, since a process reads its entry points once."""
    site = tmp_path_factory.mktemp("site")
    (site / "acme_dialect.py").write_text(PLUGIN)
    (info := site / "acme_dialect-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-dialect\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[spangate.dialects]\nacme = acme_dialect:Acme\n")
    trace = Sender(None, root={"acme.chat": "chat-1"})
    trace.span("act", {"acme.action": "Search", "acme.input": {"query": "a"}})
    trace.span("act", {"acme.action": "Refund"})
    trace.span("act", {"acme.action": 7})
    (site / "trace.json").write_text(json.dumps(trace.document()))
    command = [sys.executable, "-c", PROGRAM, "trace.json"]
    return pickle.loads(subprocess.run(command, cwd=site, stdout=subprocess.PIPE, check=True).stdout)


def test_an_installed_dialect_gives_calls_a_session_id_and_its_own_fix(record):
    assert (record.session_id, record.dialects) == ("chat-1", ["acme"])
    assert calls(record, "arguments") == [("search", {"query": "a"}), ("refund", None)]
    assert gaps(record)["arguments_not_captured"].fix == "set ACME_CAPTURE to 1"


def test_a_dialect_that_raises_leaves_a_gap_that_names_it(record):
    gap = gaps(record)["step_unreadable"]
    assert "the acme dialect raised AttributeError" in gap.message
    assert "calls" in gap.hides
