"""The Jinja environment that the pages and the report file share."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..formats.phrases import reliability
from .assets import asset_url
from .display import FILTERS
from .links import Links, address
from .side_by_side import lines


def render(template: str, /, **context: Any) -> bytes:
    context.setdefault("links", Links())
    # JSON can carry half a surrogate pair, which UTF-8 cannot.
    return _environment().get_template(template).render(context).encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(FILTERS, reliability=reliability)
    environment.globals.update(asset_url=asset_url, address=address, side_by_side=lines)
    return environment
