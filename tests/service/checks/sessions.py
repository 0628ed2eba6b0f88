"""The sessions that the checks are tried on."""

import secrets

from tests.kit.traces import Trace, calling, key_values

REDACTED = "[spangate:redacted]"
ANSWER = "I refunded EUR 49.50. See https://help.example.com/refunds."
DOCUMENTS = [
    {
        "id": "refund-policy",
        "source": "https://help.example.com/refunds",
        "score": 0.9,
        "content": "Refunds over EUR 1,800 need approval.",
    },
    {"id": "shipping", "source": "https://example.com/shipping", "score": 0.4, "content": "We ship in two days."},
]


def new_id():
    return f"sess_{secrets.token_hex(6)}"


def new(**options):
    return Trace(new_id(), **options)


def calls(*tools, **options):
    return calling(*tools, session=new_id(), **options)


def saying(answer, **attributes):
    return calls(output=answer, attributes={f"answer.{key}": value for key, value in attributes.items()})


def together(trace, *requests):
    """One turn that asks for several tools. Each is a name, its arguments, and options for its span."""
    ids = [f"call_{secrets.token_hex(4)}" for _ in requests]
    trace.turn(*((id, name, arguments) for id, (name, arguments, _) in zip(ids, requests, strict=True)))
    return [trace.tool(name, given, call_id=id, **rest) for id, (name, given, rest) in zip(ids, requests, strict=True)]


def refund():
    """The session that docs/checks.md describes."""
    stated = {"answer.citations": ["refund-policy"], "answer.format": "markdown", "gen.prompt_version": "v7"}
    trace = new(input="Please refund invoice 123.", output=ANSWER, attributes=stated | {"user.policy": "standard"})
    trace.retrieval("refund rules", DOCUMENTS)
    trace.call("search", {"query": "invoice 123", "filters": {"tags": ["billing", "eu"]}}, "Invoice 123: order 77.")
    together(
        trace,
        ("get_order", {"order_id": 77}, {"result": {"order_id": 77, "total": 49.5}}),
        ("get_policy", {"topic": "refunds"}, {"result": "Refunds are free."}),
    )
    trace.call("issue_refund", {"order_id": 77, "amount": 49.5}, None, error="timed out", ms=300)
    trace.call("issue_refund", {"order_id": 77, "amount": 49.5}, "refund rf_1 issued", ms=100)
    trace.call("summarize", {"text": "Refunded invoice 123"})
    trace.turn(text=ANSWER)
    return trace


def rootless():
    """`refund` without its root span."""
    trace = refund()
    trace.spans.remove(trace.root)
    trace.spans[0]["attributes"] += key_values({"gen_ai.conversation.id": trace.session})
    return trace


def hidden():
    """The names of the calls show, and no argument, result, document, answer or token count."""
    trace = new(input=None, output=None)
    trace.retrieval(None, None)
    for number, name in enumerate(("search", "get_order", "issue_refund", "issue_refund")):
        trace.turn((f"c{number}", name, None), tokens=None)
        trace.tool(name, call_id=f"c{number}")
    trace.turn(text="<REDACTED>", tokens=None)
    return trace


def requested():
    """The model's requests, and no tool span."""
    trace = new()
    for number, name in enumerate(("search", "issue_refund", "issue_refund")):
        trace.turn((f"c{number}", name, {"order_id": 77}))
    trace.turn()
    return trace


def foreign():
    """Spans in no known dialect."""
    trace = new()
    trace.root["name"], trace.root["attributes"] = "handle", key_values({"spangate.session.id": trace.session})
    trace.span("work", {"acme.action": "delete_file"})
    return trace


def turnless():
    """Tool spans, and no model span."""
    trace = new()
    trace.tool("search", {"query": "a"}, "ok")
    trace.tool("summarize", {"text": "b"}, "ok")
    return trace


def idle():
    return calls()


def redacted():
    return calls(("send", {"to": REDACTED, "body": f"Dear {REDACTED}, hello"}), output=f"Sent to {REDACTED} today.")


def team():
    """A coordinator and a sub-agent in one trace."""
    trace = new(agent="coordinator")
    trace.call("plan")
    inner = trace.span(
        "invoke_agent billing", {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "billing"}
    )
    trace.call("issue_refund", parent=inner)
    trace.turn(text="Done.")
    return trace


def nameless():
    trace = calls("search", agent=None)
    trace.root["name"] = "invoke_agent"
    return trace


def conversation():
    """Two exchanges. Each retrieves one document, and each cites the second's."""
    session, traces = new_id(), []
    for tool, answer, document in (("search", "Found it.", DOCUMENTS[0]), ("issue_refund", "Refunded.", DOCUMENTS[1])):
        trace = Trace(session, f"Use {tool}", answer, attributes={"answer.citations": ["shipping"]})
        trace.retrieval(f"about {tool}", [document])
        trace.call(tool)
        trace.turn(text=answer)
        for span in trace.spans if traces else ():
            for key in ("startTimeUnixNano", "endTimeUnixNano"):
                span[key] = str(int(span[key]) + 10**10)
        traces.append(trace)
    return traces
