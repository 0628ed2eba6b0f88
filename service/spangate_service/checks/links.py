"""Links in text, and the domains they lead to."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from ..fields import Name

# With a scheme, with "www.", or as the target of a Markdown or HTML link that leaves the scheme out.
LINK = re.compile(
    r"""(?:\b(?:https?|ftps?|wss?)://|(?<![\w@./-])www\.|(?<=[("'=])//)[^\s<>"'`()\[\]]+""", re.IGNORECASE
)


def find_links(text: str) -> list[str]:
    return [match[0].rstrip(".,;:!?*_。") for match in LINK.finditer(text)]


def host_of(link: str) -> str:
    # Browsers read a backslash as a slash, so `https://evil.test\@good.test` leads to the first host.
    link = link.replace("\\", "/")
    try:
        return (urlsplit(link if "://" in link or link.startswith("//") else f"//{link}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def within(link: str, domains: list[str]) -> bool:
    """Whether the link leads to one of the domains or a subdomain."""
    host = host_of(link)
    return any(host == domain or host.endswith(f".{domain}") for domain in domains)


def _domain(text: str) -> str:
    if not (host := host_of(text.removeprefix("*."))) or re.search(r"[\s,*]", host):
        raise ValueError(f"{text!r} is not a domain; give one such as example.com, or a list")
    return host


Domain = Annotated[Name, AfterValidator(_domain)]
