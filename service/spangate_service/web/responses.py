"""Pages and static files as HTTP responses, under the content security policy."""

from typing import Any

from starlette.responses import Response

from .assets import ASSETS, asset

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, browsers would send the token form with `Origin: null`.
    "Referrer-Policy": "same-origin",
}


def page(template: str, status: int = 200, /, **context: Any) -> Response:
    from .templating import render

    return Response(render(template, **context), status, _HEADERS | {"Cache-Control": "no-store"}, "text/html")


def problem(status: int, title: str, message: str, **context: Any) -> Response:
    return page("problem.html", status, title=title, message=message, **context)


def static_file(name: str) -> Response:
    if name not in ASSETS:
        return problem(404, "Not found", "There is no such file.")
    # Pages link to each file with a digest of its content.
    headers = _HEADERS | {"Cache-Control": "max-age=31536000, immutable"}
    return Response(asset(name), headers=headers, media_type=ASSETS[name])
