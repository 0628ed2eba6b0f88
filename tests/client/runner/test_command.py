"""`spangate run --command`."""

import time
from pathlib import Path

from tests.kit.reports import case, suite
from tests.kit.runs import CASES, HANG, ODD, assert_common
from tests.kit.server import Server


def test_a_command_is_run_and_judged(run):
    elsewhere = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1", "OTEL_TRACES_SAMPLER": "always_off"}
    assert_common(run(suite(*CASES), "--command", "python agents.py command http", "--jobs", 3, env=elsewhere))


def test_a_grpc_exporter_reaches_a_server_that_wants_a_token(run, tmp_path):
    token = {"SPANGATE_TOKEN": "a=b,c"}
    with Server(tmp_path / "spangate.db", env=token) as server:
        result = run(suite(CASES[0]), "--command", "python agents.py command grpc", "--url", server.url, env=token)
        query = {"label": f"test.case.name={ODD}"}
        listed = server.http.get("/sessions", params=query, headers={"Authorization": "Bearer a=b,c"}).json()
    assert (result.code, len(listed["items"])) == (0, 1)


def test_a_time_out_fails_the_trial_and_ends_the_command_s_children(run, tmp_path):
    result = run(suite(HANG), "--command", f"sleep 600 & echo $! > {tmp_path}/pid; wait", "--timeout", 1)
    assert (result.code, "timed out after 1 s" in result.said("hang")) == (1, True)
    status = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/status")
    deadline = time.monotonic() + 10
    while status.exists() and "zombie" not in status.read_text():
        assert time.monotonic() < deadline


def test_the_input_is_data_and_never_part_of_the_command(run, tmp_path):
    text = f"$(touch {tmp_path}/ran); `touch {tmp_path}/ran` 'é'"
    assert run(suite(case("a", {"output": {"equals": text}}, input=text)), "--command", "cat").code == 0
    assert not (tmp_path / "ran").exists()
