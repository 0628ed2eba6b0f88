"""A figure beside its target."""

import os
import platform
import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    measure: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self) -> str:
        target = ""
        if self.at_most is not None:
            target = _target(f"at most {self.at_most:g} {self.unit}", self.value <= self.at_most)
        if self.at_least is not None:
            target = _target(f"at least {self.at_least:g} {self.unit}", self.value >= self.at_least)
        decimals = 0 if self.value >= 100 else 1 if self.value >= 10 else 2
        return f"{self.measure:<58}{self.value:>10,.{decimals}f} {self.unit:<9}{target}".rstrip()


def machine() -> str:
    return (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )


def _target(bound: str, met: bool) -> str:
    return f"{bound:<21}{'met' if met else 'MISSED'}"
