"""Cases that every adapter of the runner must handle alike."""

from tests.kit.reports import case

ODD = "a, b=c/é %41"
CASES = [
    case(ODD, {"only_tools": ["search"]}, {"output": {"matches": r"^did search in sess_\w+\Z"}}, input="call search"),
    case(
        "conversation",
        {"tool_called": {"name": "refund", "exchange": 2, "exactly": 1}},
        {"no_tool_called": {"name": "refund", "exchange": 1}},
        {"output": {"exchange": 1, "starts_with": "did search"}},
        {"output": {"starts_with": "did refund"}},
        input=["call search", "call refund"],
    ),
    case("forbidden", {"no_tool_called": "delete_file"}, input="call delete_file"),
    case("crash", {"no_tool_called": "delete_file"}, input="crash"),
    case("untraced", {"no_tool_called": "delete_file"}, {"output": "did nothing"}, input="untraced"),
    case("half-traced", {"no_tool_called": "delete_file"}, input=["call search", "untraced"]),
]
VERDICTS = {
    ODD: "pass",
    "conversation": "pass",
    "forbidden": "fail",
    "crash": "fail",
    "untraced": "inconclusive",
    "half-traced": "inconclusive",
}
HANG = case("hang", {"no_tool_called": "delete_file"}, input="hang")


def assert_common(run):
    assert (run.code, {id: run.verdicts[id] for id in VERDICTS}) == (1, VERDICTS)
    assert "no such order" in run.said("crash")
    assert [check["verdict"] for check in run.trials("untraced")[0]["checks"]] == ["inconclusive", "pass"]
    assert any("no GenAI spans for 'untraced'" in warning for warning in run.report["warnings"])
