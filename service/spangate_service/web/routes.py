"""Which address shows which page."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from spangate_collector.access import Tokens

from ..service import Service
from .responses import problem
from .sign_in import SignIn


def routes(service: Service, tokens: Tokens) -> list[Route]:
    def home(request: Request) -> Response:
        return (
            problem(200, "spangate", f"{len(service.reports.suites())} suites")
            if SignIn(tokens).admits(request)
            else Response(status_code=401)
        )

    return [
        Route("/", lambda _: RedirectResponse("/ui/"), include_in_schema=False),
        Route("/ui/", home, include_in_schema=False),
    ]
