"""The Jinja environment that the pages and the report file share."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .assets import asset_url
from .display import FILTERS
from .links import Links, address


def render(template: str, /, **context: Any) -> bytes:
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
    environment.filters.update(FILTERS)
    environment.globals.update(asset_url=asset_url, address=address, links=Links())
    return environment
