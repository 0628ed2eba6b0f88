import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.kit.server import spangate


@dataclass
class Run:
    code: int
    report: dict
    err: str

    @property
    def verdicts(self):
        return {case["id"]: case["verdict"] for case in self.report["cases"]}

    def trials(self, id):
        return next(case["trials"] for case in self.report["cases"] if case["id"] == id)

    def said(self, id):
        return " ".join(check["message"] for trial in self.trials(id) for check in trial["checks"])


@pytest.fixture
def run(tmp_path):
    """`spangate run` as a process, in the folder of `agents.py`."""

    def run(suite, *flags, env=None):
        (tmp_path / "suite.json").write_text(json.dumps(suite))
        result = spangate(
            "run", tmp_path / "suite.json", "--format", "json", *flags, cwd=Path(__file__).parent, env=env
        )
        assert "Traceback" not in result.stderr
        return Run(result.returncode, json.loads(result.stdout or "{}"), result.stderr)

    return run
