import json

import pytest


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write(here):
    def write(name, content):
        (here / name).write_text(
            content if isinstance(content, str) else json.dumps(content.document()), encoding="utf-8"
        )
        return name

    return write
