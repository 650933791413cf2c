"""Which row of a grid is its header, and whether it has one at all."""

import re
from collections.abc import Sequence
from itertools import chain
from statistics import median_high

from stream_er.errors import InputError
from stream_er.intake import fold_name
from stream_er.text.normalise import normalise

Row = list[str]

_ROWS_COMPARED = 2_000
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_LETTERS, _DIGIT = re.compile(r"[^\W\d]+"), re.compile(r"\d")
_LONG_NUMBER = 5  # digits; a year may well name a column
_ENOUGH = 10  # cells, for a first row to stand out from them
_REMEDY = "add a line of column names above it"

_WORD = re.compile(r"[A-Z]?[a-zß-ÿ]+|[^\W\d_]+")
_NAMING = frozenset(
    """id entity same sku name names surname firstname lastname fullname username phone telephone address addr zipcode
    postcode date dob birthdate gender title description category amount url prénom nombre apellido vorname nachname
    اسم الاسم الإسم هاتف الهاتف الموبايل العنوان تاريخ رقم الرقم الجنس الجنسية""".split()  # noqa: SIM905
)
_USUAL = _NAMING | frozenset(
    """key source ref code no number first last middle given family full birth of year age sex home work street city
    town state country zip postal tel mobile e mail email website customer contact company product brand manufacturer
    author authors venue notes nom الأول الاول الكامل الأب الاب الجد العائلة الميلاد العمر المدينة المحافظة الجوال
    البريد الإلكتروني الالكتروني الوطني العميل""".split()  # noqa: SIM905
)
"""The words added here may also be a person, a place or a job, so one alone proves nothing."""
_TRAITS = [re.compile(trait) for trait in (r"[A-Za-z]", r"[^\W\d_A-Za-zÀ-ɏ]", r"^[^@]+$", r"^[a-z]+(_[a-z0-9]+)+$")]
"""Latin letters, other letters, not being an email, and snake_case: what a name may have and its values lack."""


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(rows: list[Row]) -> int:
    """A title fills few cells. The header comes no later than the first row that is as full as a typical one."""
    counts = list(map(filled, rows))
    typical = median_high(counts)
    candidates = range(next(at for at, count in enumerate(counts) if count >= typical) + 1)
    with_id = (at for at in candidates if "id" in map(fold_name, rows[at]) and counts[at] * 2 >= typical)
    # A data frame's index column has no name.
    wide = (at for at in candidates if len(rows[at]) >= typical and (counts[at] * 2 > typical or all(rows[at][1:])))
    return next(chain(with_id, wide), candidates[-1])


def check_header(header: Row, columns: Sequence[list[str]]) -> list[str]:
    """Refuses a header that is surely a record. Returns a note unless something shows that it holds names."""
    if fold_name(next(filter(str.strip, header))) == "id":
        return []
    sure, recurring, doubtful = [], [], []
    for name, column in zip(map(str.strip, header), columns, strict=True):
        cells = set(map(str.strip, column[:_ROWS_COMPARED])) - {""}
        digits = len(_DIGIT.findall(name))
        alike = list(map(_shape, cells)).count(_shape(name)) if digits else 0
        if _EMAIL.fullmatch(name) or (digits >= _LONG_NUMBER and alike):
            sure.append(name)
        elif name in cells and len(cells) > 1:  # a column of flags may hold its own name, and nothing else
            recurring.append(name)
        elif alike * 2 > len(cells) or name.isdigit() or _is_made_of(name, cells):
            doubtful.append(name)
    if sure or len(recurring) > 1:
        raise InputError(f"there is no header: {(sure + recurring)[0]!r} in the first row is a value; {_REMEDY}")
    if values := recurring + doubtful:
        return [f"{values[0]!r} in the header looks like a value; if that row is a record, it was not read: {_REMEDY}"]
    if _has_usual_names(header) or any(map(stands_out, header, columns)):
        return []
    first = next(filter(str.strip, header))[:60]
    return [f"took the row that starts with {first!r} for the header; if it is a record, {_REMEDY}"]


def stands_out(cell: str, below: list[str]) -> bool:
    """Text above a column of numbers, emails or another script."""
    cells = list(filter(None, below[:_ROWS_COMPARED]))
    if len(cells) < _ENOUGH or _DIGIT.search(cell) or not normalise(cell)[1]:
        return False
    return any(trait.search(cell) and not any(map(trait.search, cells)) for trait in _TRAITS)


def _has_usual_names(header: Row) -> bool:
    cells = (set(map(str.casefold, _WORD.findall(cell))) for cell in header)
    usual = [words for words in cells if words and words <= _USUAL]
    return len(usual) > 1 or any(words & _NAMING for words in usual)


def _shape(cell: str) -> str:
    return _DIGIT.sub("0", _LETTERS.sub("a", cell))


def _is_made_of(name: str, cells: set[str]) -> bool:
    """Several words, and all of them in the column too, as the parts of a person's name would be."""
    words = set(name.split())
    return len(words) > 1 and words <= set(" ".join(cells).split())
