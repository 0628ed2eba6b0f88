"""The service in this process, with no port."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from spangate_collector.database import DatabaseError
from spangate_collector.decode import from_protobuf
from spangate_collector.errors import ExportError
from spangate_collector.files import TraceFileError, read_trace_file
from spangate_collector.signals import LOGS, TRACES
from spangate_service.assembly import Assembly
from spangate_service.checks.registry import PluginError
from spangate_service.report import Report, ReportError
from spangate_service.request import read_request
from spangate_service.settings import SettingsError, read_settings
from spangate_service.suite.document import SuiteError

from .backend import SignalName
from .errors import SpangateError


class Embedded:
    """On a temporary database, unless `db` names one. Other settings are those of `spangate serve`."""

    def __init__(self, db: str | None = None, **settings: Any) -> None:
        with ExitStack() as stack, refusals():
            if db is None:
                db = str(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spangate-"))) / "spangate.db")
            self.assembly = Assembly(read_settings(db=db, **settings))
            stack.callback(self.assembly.close)
            self._stack = stack.pop_all()
        self.service = self.assembly.service

    def send(self, signal: SignalName, body: bytes) -> None:
        with refusals():
            response = self.assembly.collector.export(
                lambda: from_protobuf(TRACES if signal == "traces" else LOGS, body)
            )
        if problem := response.partial_success.error_message:
            raise SpangateError(problem)

    def load(self, files: Iterable[Path]) -> None:
        with refusals():
            for export in (export for file in files for export in read_trace_file(file)):
                self.send("traces" if export.signal is TRACES else "logs", export.body)

    def validate(self, request: dict[str, Any]) -> None:
        with refusals():
            self.service.validate(read_request(request))

    def evaluate(self, request: dict[str, Any]) -> Report:
        with refusals():
            return self.service.finish(self.service.waited(read_request(request)))[0]

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def refusals() -> Iterator[None]:
    """What a server would answer with an error status becomes the client's one error."""
    try:
        yield
    except (SuiteError, ReportError, PluginError, SettingsError, DatabaseError, ExportError, TraceFileError) as error:
        raise SpangateError(str(error)) from error
