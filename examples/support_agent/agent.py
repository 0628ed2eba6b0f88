"""The entry point for `spangate run --agent`. It is built on import, so that a wrong setting stops the run at once."""

from .settings import Settings
from .support import SupportAgent

agent = SupportAgent(Settings())
