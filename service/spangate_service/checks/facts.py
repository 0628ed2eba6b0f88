"""The numbers, amounts, dates, times, links and identifiers in a text, each with what its spelling can mean."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from .links import LINK, find_links

Meaning = tuple[object, ...]


class Stated(NamedTuple):
    text: str
    # "1.800" has two.
    meanings: frozenset[Meaning]


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|(?-i:May)|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![.,:]\d)"
_YEAR = r"(?P<year>[12]\d{3})\b"
_SIGNS = {
    "€": "EUR",
    "$": "USD",
    "£": "GBP",
    "¥": "JPY",
    "₹": "INR",
    "euro": "EUR",
    "dollar": "USD",
    "pound": "GBP",
    "yen": "JPY",
}
_CURRENCY = r"[€$£¥₹]|(?<![A-Za-z])(?-i:EUR|USD|GBP|JPY|CHF|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|BRL|MXN)(?![A-Za-z])"
_SCALES = {
    "k": 10**3,
    "thousand": 10**3,
    "million": 10**6,
    "mn": 10**6,
    "billion": 10**9,
    "bn": 10**9,
    "trillion": 10**12,
}
_DIGITS = r"\d{1,3}(?:[ ']\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*"
_UNITS = frozenset(["st", "nd", "rd", "th", "s", "ms", "h", "hr", "hrs", "m", "min", "mins", "d", "x", "kg", "g", "mg", "km", "cm", "mm", "l", "ml", "kb", "mb", "gb", "tb", "am", "pm", "b"])
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {
    word: 10 * value for value, word in enumerate(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2)
}
_WORD = rf"(?:{'|'.join(_WORDS)})\b"
_WORD_SCALE = r"(?:hundred|thousand|million|billion)\b"
_LIST_MARK = re.compile(r"^[ \t>#*]*\d{1,2}[.)](?=\**\s)", re.MULTILINE)


def stated_facts(text: str) -> list[Stated]:
    """What an answer asserts. A list's numbering is no assertion, and neither is a bare "one"."""
    return [fact for fact in _scan(_LIST_MARK.sub(" ", text)) if fact.text.lower() != "one"]


def known_meanings(text: str) -> set[Meaning]:
    """All that a source supports, including the parts of its dates, amounts and identifiers."""
    known: set[Meaning] = set()
    for fact in _scan(text):
        known |= fact.meanings
        for kind, *parts in fact.meanings:
            if kind == "date":
                year, month, day = parts
                known |= {("date", None, month, day), ("date", year, month, None)}
                known |= {("number", Decimal(str(year)))} if year else set()
            elif kind == "amount":
                known |= {("number", parts[0]), ("priced", parts[0])}
            elif kind == "percent":
                known |= {("number", parts[0])}
            elif kind == "number" and isinstance(parts[0], Decimal):
                known |= {
                    ("unpriced", parts[0]),
                    ("percent", parts[0]),
                    ("percent", parts[0] * 100),
                    ("number", abs(parts[0])),
                }
            elif kind == "id":
                known |= {("number", Decimal(digits)) for digits in re.findall(r"\d{3,60}", fact.text)}
    return known


def supported(fact: Stated, known: set[Meaning]) -> bool:
    """An amount needs its currency too, unless a source gives the bare number."""
    return any(m in known or (m[0] == "amount" and ("unpriced", m[1]) in known) for m in fact.meanings)


def _scan(text: str) -> Iterator[Stated]:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'").replace("‑", "-").replace("‐", "-")
    for link in dict.fromkeys(find_links(text)):
        host, _, rest = re.sub(r"^(\w*:?//)?(www\.)?", "", link, flags=re.IGNORECASE).partition("/")
        yield Stated(link, frozenset({("link", host.lower(), rest.rstrip("/"))}))
    text = LINK.sub(" | ", text)
    for pattern, read in _READERS:
        found: list[Stated] = []

        def take(match: re.Match[str], read: _Reader = read, found: list[Stated] = found) -> str:
            if not (meanings := frozenset(read(match))):
                return match[0]
            found.append(Stated(match[0].strip(), meanings))
            return " | "

        text = pattern.sub(take, text)
        yield from found


def _date(match: re.Match[str]) -> Iterator[Meaning]:
    parts = match.groupdict()
    month = parts["month"]
    number = int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1
    yield "date", parts.get("year") and int(parts["year"]), number, parts.get("day") and int(parts["day"])


def _slashed_date(match: re.Match[str]) -> Iterator[Meaning]:
    a, b, year = int(match[1]), int(match[3]), int(match[4])
    yield from (("date", year, month, day) for day, month in ((a, b), (b, a)) if 1 <= month <= 12 and 1 <= day <= 31)


def _time(match: re.Match[str]) -> Iterator[Meaning]:
    hour, half = int(match["hour"]), (match["half"] or "")[:1].lower()
    if half or match["minute"]:
        yield "time", hour % 12 + 12 * (half == "p") if half else hour, int(match["minute"] or 0)


def _identifier(match: re.Match[str]) -> Iterator[Meaning]:
    token = match[0]
    letters = re.sub(r"[\d.,_/#-]", "", token).lower()
    if "@" in token:
        yield "id", token.lower()
    elif not re.search(r"\d", token):
        return
    elif not letters:
        # A version, an address or a phone number, but not a range or a number with its separators.
        if token.count("-") > 1 or (token.count(".") > 1 and not re.fullmatch(r"\d{1,3}(\.\d{3})+", token)):
            yield "id", re.sub("-", "", token)
    elif not re.fullmatch(r"[\d.-]+(-[a-z]+|/[a-z]+)+", token) and not (
        token[0].isdigit() and letters in _UNITS | _SCALES.keys()
    ):
        yield "id", re.sub(r"[_-]", "", token.lower())


def _numbers(digits: str) -> Iterator[Decimal]:
    digits = re.sub("[ ']", "", digits)
    for group, point in ((",", "."), (".", ",")):
        grouped = rf"[1-9]\d{{0,2}}(?:{re.escape(group)}\d{{2,3}})*{re.escape(group)}\d{{3}}"
        if len(digits) < 60 and re.fullmatch(rf"(?:{grouped}|\d+)(?:{re.escape(point)}\d+)?", digits):
            value = Decimal(digits.replace(group, "").replace(point, "."))
            # "1,800" is not 1.8, though "1.800" may be 1,800.
            if not (point == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits)):
                yield value


def _quantity(match: re.Match[str]) -> Iterator[Meaning]:
    currency = match["before"] or match["after"]
    code = currency and _SIGNS.get(currency.lower().rstrip("s"), currency)
    scale = (match["scale"] or "").strip().lower()
    factor = _SCALES.get(scale) or ({"m": 10**6, "b": 10**9}.get(scale, 1) if currency else 1)
    values = list(_numbers(match["digits"]))
    for value in values:
        value *= -factor if match["minus"] else factor
        yield ("amount", value, code) if code else ("percent" if match["percent"] else "number", value)
    if not values:
        yield "id", match["digits"]


def _number_in_words(match: re.Match[str]) -> Iterator[Meaning]:
    total = part = 0
    for word in re.findall(r"[a-z]+", match[0].lower()):
        if word == "hundred":
            part *= 100
        elif word in _SCALES:
            total, part = total + part * _SCALES[word], 0
        else:
            part += _WORDS.get(word, 0)
    yield "number", Decimal(total + part)


_Reader = Callable[[re.Match[str]], Iterator[Meaning]]
_AMOUNT_END = rf"(?P<digits>{_DIGITS})(?P<scale> ?(?:{'|'.join(_SCALES)})\b|[mb]\b)?"
_READERS: list[tuple[re.Pattern[str], _Reader]] = [
    (re.compile(pattern, re.IGNORECASE), read)
    for pattern, read in (
        (r"(?<![\w./-])(?P<year>[12]\d{3})[-/](?P<month>[01]?\d)[-/](?P<day>[0-3]?\d)(?:T|\b)(?!-\w)", _date),
        (r"(?<![\w./-])(\d\d?)([./-])(\d\d?)\2([12]\d{3})\b", _slashed_date),
        (rf"(?<![\w.,-]){_DAY}\.? (?:of )?{_MONTH}(?:,? {_YEAR})?", _date),
        (rf"\b{_MONTH} {_DAY}(?:,? {_YEAR})?", _date),
        (rf"\b{_MONTH},? {_YEAR}", _date),
        (
            r"(?<![\w:.])(?P<hour>[0-2]?\d)(?::(?P<minute>[0-5]\d)(?::\d\d(?:\.\d+)?Z?)?)?(?: ?(?P<half>[ap]\.?m\b))?(?![\w:])",
            _time,
        ),
        (
            rf"(?P<minus>(?<![\w-])-)?(?P<before>{_CURRENCY}) ?{_AMOUNT_END}(?P<after>(?!))?(?P<percent>(?!))?",
            _quantity,
        ),
        (r"(?<![\w.@+-])[A-Z0-9](?:[\w./@+-]{0,200}[A-Z0-9])?", _identifier),
        (
            rf"(?P<before>(?!))?(?P<minus>(?<![^\s(])(?<!^)-)?{_AMOUNT_END}"
            rf"(?: ?(?:(?P<after>{_CURRENCY}|(?:euro|dollar|pound|yen)s?\b)|(?P<percent>%|per ?cent\b)))?",
            _quantity,
        ),
        (rf"\b{_WORD}(?:(?:[ -]|(?<=[dn]) and )(?:{_WORD}|{_WORD_SCALE})){{0,12}}", _number_in_words),
    )
]
