"""An OpenAI-compatible model server and a gateway in front of it, on loopback."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

import httpx

from examples.support_agent.models.scripted import ScriptedModel

KEY = "sk-right-key"
Json = dict[str, Any]


class Reply(NamedTuple):
    status: int
    body: str
    content_type: str = "application/json"
    headers: Mapping[str, str] = {}


# From a request and its bearer key.
Endpoint = Callable[[Json, str], Reply]


@contextmanager
def serve(endpoint: Endpoint) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key = self.headers.get("Authorization", "").removeprefix("Bearer ")
            reply = endpoint(request, key) if self.path == "/v1/chat/completions" else refusal(404)
            self.send_response(reply.status)
            for name, value in {"Content-Type": reply.content_type, **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def refusal(status: int) -> Reply:
    return Reply(status, json.dumps({"error": {"message": f"refused with {status}"}}))


def model(request: Json, key: str) -> Reply:
    if request["model"] == "down":
        return refusal(503)
    completion = ScriptedModel(request["model"]).complete(request)
    if not request.get("stream"):
        return Reply(200, json.dumps(completion))
    words = completion["choices"][0]["message"]["content"].split()
    events = [json.dumps({"choices": [{"index": 0, "delta": {"content": f"{word} "}}]}) for word in words]
    return Reply(200, "".join(f"data: {event}\n\n" for event in (*events, "[DONE]")), "text/event-stream")


def hang(request: Json, key: str) -> Reply:
    threading.Event().wait()
    return refusal(504)


@contextmanager
def routing(routes: Mapping[str, Sequence[str]]) -> Iterator[Endpoint]:
    """A gateway that tries each route's models in order, over HTTP."""
    with serve(model) as url, httpx.Client(base_url=url, verify=False) as upstream:

        def gateway(request: Json, key: str) -> Reply:
            if key != KEY:
                return refusal(401)
            if request["model"] not in routes:
                return refusal(404)
            for name in routes[request["model"]]:
                response = upstream.post("chat/completions", json=request | {"model": name})
                if response.is_success:
                    return Reply(200, response.text, response.headers["content-type"])
            return refusal(502)

        yield gateway
