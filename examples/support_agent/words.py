"""The words of a text that carry its meaning."""

import re

_COMMON = (
    "a about an and any are as at be by can could did do does for from has have how i if in is it its long many me "
    "much my not of on or our please that the their there this to us was we what when where which who will with "
    "you your"
)
_STOP_WORDS = frozenset(_COMMON.split())


def keywords(text: str) -> list[str]:
    """In lower case and without a plural s."""
    return [word.removesuffix("s") or word for word in re.findall(r"\w+", text.casefold()) if word not in _STOP_WORDS]
