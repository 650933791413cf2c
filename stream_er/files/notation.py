"""Dates and numbers whose meaning only their column tells: `04/12/1987`, `31879`, `4.000`.

A sample of the column decides. The column is then rewritten in the plain form, or left as it is with a note.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from stream_er.values import as_text

Rewrite = Callable[[str], str]
Verdict = Iterator[Rewrite | str]
"""How to rewrite the cells of a column, and notes on it."""

_SAMPLE = 1_000
_MOST = 0.8  # of a column; the rest may be typos and remarks

_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]([12١٢]\d{3})(?: 0?0:00(?::00)?| 12:00(?::00)? AM|( \d\d?:\d\d.*))?")
_SHORT_YEAR = re.compile(r"([0-3]?\d/[0-3]?\d/|[0-3]\d[-.][0-3]\d[-.]|\d\d?[- ][A-Za-z]{3}[- ])\d\d( \d\d?:\d\d.*)?")
_DATE = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?([T ].*)?|{_YEAR_LAST.pattern}")
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|dob|born|birthda(te|y))(?![a-z]))|[a-z]Date|تاريخ|الميلاد")
_CODE_NAME = re.compile(r"(?i:(?<![a-z])(id|code|zip|postcode|place|version)(?![a-z]))|[a-z](Id|Code)|مكان|رمز")
_YEAR = re.compile(r"(1\d|20)\d\d")
_SERIAL = re.compile(rf"(?!{_YEAR.pattern}$)([1-6]\d{{4}}|[1-9]\d{{2,3}})(\.\d+)?")  # up to the year 2091
_SERIAL_ZERO = datetime(1899, 12, 30)


def _number(point: str, thousands: str) -> re.Pattern[str]:
    """Its groups are the sign, the whole part, the fraction, the exponent and a closing sign."""
    whole = rf"(?![0٠])(?:\d{{1,3}}(?:[{thousands} \u00a0\u202f]\d{{3}})+|\d+)|[0٠]"
    # An exponent above 10 is a phone or an id that a spreadsheet has cut short.
    return re.compile(
        rf"([-−(])?(?:[$€£¥]\s?)?({whole})(?:[{point}](\d+))?"
        r"([eE](?:\+0\d|\+10|-[01]\d))?(?:\s?[$€£¥])?([-)])?"
    )


_POINT, _COMMA = _number(".", ","), _number(",", ".")
_EITHER = re.compile(r"\D*\d{1,3}[.,]\d{3}\D*")
_SPACED = re.compile(r".*\d\s\d.*")
_PHONE = re.compile(r"\d{2,3}([\s.]\d{3}){2,}")  # or an IP address
_DRESSED = re.compile(r"-?\d+,.*|.*([eE].*|[-)])")  # 1,250 or 5E-01, or negative as accountants write it


def in_plain_form(name: str, cells: list[Any], kind: str | None) -> tuple[list[Any], list[str]]:
    """The cells as a clean file would hold them, and what was assumed. `kind` is the one that the user has set."""
    sample = _sample(cells)
    if len(sample) < _SAMPLE // 100:  # the column may be mostly empty
        sample = _sample(list(filter(None, cells)))
    if all(text[:1].isalpha() for text in sample):
        return cells, []
    verdict: list[Rewrite | str] = []
    if kind == "date" or not (kind or _CODE_NAME.search(name)):
        verdict += [*_day_order(sample), *_century(sample), *_serials(sample, bool(kind or _DATE_NAME.search(name)))]
    if kind in (None, "number") and not verdict:
        verdict += _marks(sample)
    for rewrite in (each for each in verdict if not isinstance(each, str)):
        cells = [_rewritten(cell, rewrite) for cell in cells]
    return cells, [f"{name!r} {note}" for note in verdict if isinstance(note, str)]


def _sample(cells: list[Any]) -> set[str]:
    return {str(cell).strip() for cell in cells[:: len(cells) // _SAMPLE + 1] if cell and type(cell) in (str, int)}


def _mostly(sample: set[str], some: list[Any]) -> bool:
    return len(some) >= _MOST * len(sample) > 0


def _rewritten(cell: Any, rewrite: Rewrite) -> Any:
    if type(cell) not in (str, int):
        return cell
    text = str(cell).strip()
    return cell if (plain := rewrite(text)) == text else plain


def _day_order(sample: set[str]) -> Verdict:
    dates = [(int(date[1]), int(date[2]), date) for date in map(_YEAR_LAST.fullmatch, sample) if date]
    if 2 * sum(bool(_DATE.fullmatch(text) or _SERIAL.fullmatch(text)) for text in sample) < len(sample):
        return
    day_first, month_first = sum(a > 12 >= b for a, b, _ in dates), sum(b > 12 >= a for a, b, _ in dates)
    if month_first > day_first or any(":" in date[0] for *_, date in dates):
        yield partial(_iso_date, month_first=month_first > day_first)
    unclear = [date[0] for a, b, date in dates if a != b and max(a, b) <= 12]
    if unclear and bool(day_first) == bool(month_first):
        yield (
            f"does not show whether day or month comes first in {min(unclear)}; took the "
            f"{'month' if month_first > day_first else 'day'}. To be sure, save dates as 1987-04-25"
        )


def _iso_date(text: str, month_first: bool) -> str:
    if not (date := _YEAR_LAST.fullmatch(text)):
        return text
    a, b, year = map(int, date.groups()[:3])
    month, day = (a, b) if a <= 12 and (month_first or b > 12) else (b, a)
    return f"{year:04}-{month:02}-{day:02}{date[4] or ''}"


def _century(sample: set[str]) -> Verdict:
    short = list(filter(_SHORT_YEAR.fullmatch, sample))
    if short and _mostly(sample, [*short, *filter(_DATE.fullmatch, sample)]):
        yield f"holds {min(short)}, which has no century and is compared as text; save dates as 1987-04-25"


def _serials(sample: set[str], named_as_date: bool) -> Verdict:
    serials = [text for text in sample if _SERIAL.fullmatch(text)]
    if typical := [text for text in serials if text[:5].isdigit() and len(text) >= 5]:
        dates = list(filter(_DATE.fullmatch, sample))
        years = list(filter(_YEAR.fullmatch, sample))
        if _mostly(sample, serials + dates + years) and (named_as_date or len(dates) * 10 >= len(sample)):
            yield _from_serial
            yield f"holds a spreadsheet's day numbers; took {min(typical)} for {_from_serial(min(typical))}"


def _from_serial(text: str) -> str:
    if not _SERIAL.fullmatch(text):
        return text
    return as_text(_SERIAL_ZERO + timedelta(seconds=round(float(text) * 86_400)))


def _marks(sample: set[str]) -> Verdict:
    if all(map(str.isdigit, sample)):
        return
    point, comma = (set(filter(notation.fullmatch, sample)) for notation in (_POINT, _COMMA))
    if not _mostly(sample, [*point | comma]) or _mostly(sample, list(filter(_PHONE.fullmatch, sample))):
        return
    # The notation that fits every value that the other fits, and more, is the column's.
    unclear = min(filter(_EITHER.fullmatch, point & comma), default=None)
    if unclear and not (point < comma or comma < point):
        yield (
            f"does not show whether the mark in {unclear} is for thousands or decimals; took a dot for decimals "
            "and a comma for thousands. If that is wrong, save numbers as 1250.5"
        )
    elif point < comma:
        # 1.100.200 alone may be a version, and compares equal to its digits anyway.
        if unclear or any("," in text for text in comma):
            yield partial(_plain, notation=_COMMA)
    elif any(map(_SPACED.fullmatch, point)) or (comma < point and any(map(_DRESSED.fullmatch, point))):
        yield partial(_plain, notation=_POINT)
    elif bracketed := [text for text in point if text.endswith((")", "-"))]:
        yield f"holds {min(bracketed)}, which is not taken for a negative number; if it is one, save it as -5"


def _plain(text: str, notation: re.Pattern[str]) -> str:
    if not (number := notation.fullmatch(text)):
        return text
    sign, whole, fraction, exponent, end = number.groups("")
    size = Decimal("".join(filter(str.isdigit, whole)) + f".{fraction}{exponent}")
    return f"{'-' if sign or end else ''}{size.normalize() if exponent else size:f}"
