"""An MLflow server from an environment of its own, on loopback and SQLite, with default settings."""

import os
import socket
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .server import BenchmarkError, client

# Its OTLP route wants an experiment. This is the one that a new store has.
HEADERS = {"x-mlflow-experiment-id": "0"}
_OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_LONGEST_START = 600


@dataclass(frozen=True, slots=True)
class Mlflow:
    url: str
    version: str
    database: Path

    def stored_spans(self) -> int:
        with closing(sqlite3.connect(self.database, timeout=60)) as connection:
            return int(connection.execute("SELECT count(*) FROM spans").fetchone()[0])


@contextmanager
def serving_mlflow(environment: Path, folder: Path) -> Iterator[Mlflow]:
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, database, log = f"http://127.0.0.1:{port}", folder / "mlflow.db", folder / "log"
    flags = ["--host", "127.0.0.1", "--port", str(port), "--backend-store-uri", f"sqlite:///{database}"]
    # Nothing else is inherited, so no setting of the user's can point it at another store or exporter.
    variables = _OFFLINE | {"PATH": f"{environment / 'bin'}{os.pathsep}{os.defpath}", "HOME": str(folder)}
    with log.open("wb") as output:
        command = [str(environment / "bin" / "mlflow"), "server", *flags]
        process = psutil.Popen(command, cwd=folder, env=variables, stdout=output, stderr=subprocess.STDOUT)
    try:
        _await_rest(process, log)
        with client(url) as http:
            version = http.get("/version").raise_for_status().text
        yield Mlflow(url, version, database)
    finally:
        family = _family(process)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        psutil.wait_procs(family, timeout=5)


def _await_rest(process: psutil.Popen, log: Path) -> None:
    """Its other workers go on importing after the first is up. Timing it meanwhile would be unfair to it."""
    deadline, used = time.monotonic() + _LONGEST_START, 0.0
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(2)
        before, used = used, _cpu_seconds(process)
        if "Application startup complete" in log.read_text() and abs(used - before) < 0.2:
            return
    raise BenchmarkError(f"MLflow did not start and come to rest:\n{log.read_text()}")


def _cpu_seconds(process: psutil.Process) -> float:
    total = 0.0
    for member in _family(process):
        with suppress(psutil.NoSuchProcess):
            times = member.cpu_times()
            total += times.user + times.system
    return total


def _family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []
