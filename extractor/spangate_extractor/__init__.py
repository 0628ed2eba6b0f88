"""Raw spans and logs in, one neutral `Session` out."""

from .merge import extract
from .record import Session
from .telemetry import Telemetry

__all__ = ["Session", "Telemetry", "extract"]
