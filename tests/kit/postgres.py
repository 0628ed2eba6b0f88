"""A throwaway PostgreSQL cluster on a loopback port of its own."""

import importlib.util
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def _binaries():
    """Debian keeps the server's programs off the PATH."""
    folders = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    if pg_config := shutil.which("pg_config"):
        folders.append(Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip()))
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return next((each for each in folders if (each / "initdb").is_file() and (each / "postgres").is_file()), None)


class Postgres:
    """Skips the test that asks for it when PostgreSQL or psycopg is not installed."""

    def __init__(self):
        if not importlib.util.find_spec("psycopg"):
            pytest.skip("psycopg is not installed: pip install '.[postgres]'")
        if not (binaries := _binaries()):
            pytest.skip("PostgreSQL's initdb and postgres are not installed")
        self._binaries, self._password, self._process = binaries, secrets.token_hex(12), None
        # Not under pytest's own folder, which another user may not enter.
        self._folder = Path(tempfile.mkdtemp(prefix="spangate-postgres-"))
        (self._folder / "password").write_text(self._password)
        self._options = {"cwd": self._folder, "env": {"PATH": os.defpath}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "postgres", "postgres")
        flags = ["-D", "data", "-U", "spangate", "--pwfile", "password", "-A", "password", "-E", "UTF8", "--no-sync"]
        subprocess.run([binaries / "initdb", *flags, "--no-locale"], check=True, capture_output=True, **self._options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def url(self, database):
        return f"postgresql://spangate:{self._password}@127.0.0.1:{self.port}/{database}"

    def fresh(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} STRATEGY file_copy" if self._version >= 15 else f"CREATE DATABASE {name}")
        return self.url(name)

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True, connect_timeout=10) as connection:
            connection.execute(statement)

    def start(self):
        import psycopg

        # The tests end processes, never the machine, so what is written need not reach the disk.
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=32MB"]
        command = [self._binaries / "postgres", "-D", "data", "-p", str(self.port), *(f"--{s}" for s in settings)]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            # Only once it holds the port, so that no other server is ever spoken to.
            if self._is_ready():
                try:
                    return self.execute("SELECT 1")
                except psycopg.OperationalError:
                    pass
            time.sleep(0.03)
        raise RuntimeError(f"PostgreSQL did not start:\n{(self._folder / 'log').read_text()}")

    def stop(self):
        """As in a crash: there is no checkpoint, and the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    @property
    def _version(self):
        return int((self._folder / "data" / "PG_VERSION").read_text().split(".")[0])

    def _is_ready(self):
        try:
            return "ready" in (self._folder / "data" / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)
