import pytest

from spangate.embedded import Embedded
from tests.service.checks.asking import Asker


@pytest.fixture(scope="session")
def ask():
    """One embedded service for all these tests. Each session in it has an id of its own."""
    with Embedded() as backend:
        yield Asker(backend)
