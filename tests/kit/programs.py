"""Other people's programs that some tests need."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kit.server import environment

ROOT = Path(__file__).parents[2]


def program(name):
    found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    return found or pytest.skip(f"{name} is not on the PATH; CONTRIBUTING.md says how to install it")


def run(*command, env=None, cwd=ROOT):
    command = list(map(str, command))
    return subprocess.run(command, cwd=cwd, env=environment(**env or {}), capture_output=True, text=True, timeout=1200)


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
