"""One form for the many ways of writing a value. What comes out is stored, so it is part of the format."""

import html
import re
import unicodedata
from decimal import Decimal

from stream_er.text.arabic import LETTER_FOLDS, join_compounds

MOST_WORDS = 120
"""Later words of a long text are kept in the record, but not compared."""
LONGEST_WORD = 64


class Shape:
    """What a value looks like, taken alone. Not an enum, whose members are slow to reach."""

    WORDS, DIGITS, PHONE, DATE, AMOUNT, EMAIL = range(6)


_LATIN_FOLDS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ı": "i"}
_SIGN_FOLDS = dict.fromkeys("'’‘`´ʿʾʼ", "") | dict.fromkeys("‐‑–—−", "-") | {"٫": ".", "٬": ",", "،": ","}
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\ufe00-\ufe0f]")
_SAYS_NOTHING = frozenset({
    "unknown", "n a", "null", "none", "nan", "undefined", "not available", "not known", "not applicable",
    "غير معروف", "غير متوفر", "غير محدد", "لا يوجد", "مجهول",
})  # fmt: skip
_ORDINALS = {
    "first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "fifth": "5th", "sixth": "6th",
    "seventh": "7th", "eighth": "8th", "ninth": "9th", "tenth": "10th", "eleventh": "11th", "twelfth": "12th",
}  # fmt: skip
_LEGAL_FORMS = frozenset({
    "inc", "incorporated", "corp", "corporation", "co", "company", "llc", "llp", "ltd", "limited", "plc", "pty", "gmbh",
})  # fmt: skip
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_MONTH = rf"({'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_MIDNIGHT = r"(?:[t ]00:00(?::00(?:\.0+)?)?(?:z|\+00:?00)?)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_MIDNIGHT}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_MIDNIGHT}")
_NAMED_MONTH = re.compile(rf"(?:(\d\d?)[ -]{_MONTH}|{_MONTH} (\d\d?)),?[ -](\d{{4}})")
_AMOUNT = re.compile(r"(-(?!0\d))?(?:[$€£¥] ?)?(\d{1,3}(?:,\d{3})+|\d*)(\.\d+)?(?: ?[$€£¥]| (?:usd|eur|gbp))?")
# Not the codes 12e4 and 4e-03, nor 9.62791e+11, which is a phone that a spreadsheet has cut short.
_EXPONENT = re.compile(r"-?\d(?:(?:\.\d+)?e\+(?:0?\d|10)|\.\d+e-[01]?\d)")
_THOUSANDS_SPACE = re.compile(r"(?<=\d) (?=(?:\d{3} )*\d{3},)")
_DECIMAL_COMMA = re.compile(r",\d\d?\D*$")
_SWAP_MARKS = str.maketrans(",.", ".,")
_IP_ADDRESS = re.compile(r"\.".join([r"(?:[1-9]?\d|[12]\d\d)"] * 4))
_PHONE = re.compile(r"\(?\+?[\d ().-]{7,24}")
# Calling codes form a prefix code: 1 and 7 have one digit, these have two, and the rest three.
_CALLING_CODE = re.compile(r"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3}")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_SPACED = re.sub(rb"[\x00-,/:-`{-\x7f]", b" ", bytes(range(256)))  # for `bytes.translate`
_STOP = re.compile(r"\.(?:(?!\d)|(?<!\d\.))")  # any but one between digits
_DASH = re.compile(r"--+")
_ROUND = re.compile(r"(?:\.0+){1,3}\b(?!\.\d)")  # 2.0 is 2, but 2.0.1 is not 2.1
_HTML_REFERENCE = re.compile(r"&#?\w{1,32};")  # `html.unescape` alone also takes the &not of "pens&notes"
_DIGIT = re.compile(r"\d")


class _Folds(dict[int, str]):
    """A `str.translate` table that works each character out when it first appears."""

    def __missing__(self, code: int) -> str:
        folded = self[code] = "".join(map(self._fold, unicodedata.normalize("NFKD", chr(code)).casefold()))
        return folded

    @staticmethod
    def _fold(char: str) -> str:
        category = unicodedata.category(char)
        for folds in (LETTER_FOLDS, _LATIN_FOLDS, _SIGN_FOLDS):
            if char in folds:
                return folds[char]
        if category == "Cf" or _ACCENTS.match(char):
            return ""
        if category == "Nd":
            return str(unicodedata.digit(char))
        if "\u4e00" <= char <= "\u9fff":  # written without spaces, and each is about a word
            return f" {char} "
        return char if char.isascii() or category[0] in "LMN" or char in "€£¥" else " "


_FOLDS = _Folds()


def normalise(value: object) -> tuple[int, str]:
    """The value's shape, and its words with one space between them. The text is empty if the value says nothing."""
    text = value if isinstance(value, str) else _as_text(value)
    if not (text.isdigit() and text.isascii()):
        text = _HTML_REFERENCE.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text
        text = (text.replace("'", "").replace("`", "").lower() if text.isascii() else text.translate(_FOLDS)).strip()
    if text.isdigit():
        return _digits(text)
    if len(text) < 40 and _DIGIT.search(text):
        if numeric := _date(text) or _amount(text) or _ip_address(text) or _phone(text):
            return numeric
    shape = Shape.EMAIL if "@" in text and len(text) < 255 and _EMAIL.fullmatch(text) else Shape.WORDS
    words = _ORDINALS.get(text, text) if text.isalpha() and len(text) <= LONGEST_WORD else _words(text)
    return shape, "" if words in _SAYS_NOTHING else join_compounds(words)


def _as_text(value: object) -> str:
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return "" if value is None else str(value)


def _digits(digits: str) -> tuple[int, str]:
    if digits[0] != "0":
        return Shape.DIGITS, digits[:LONGEST_WORD]
    if len(digits) >= 12 and digits[1] == "0" and digits[2] != "0":
        return _national(digits[2:])
    # Spreadsheets drop leading zeros, and so does the international form of a phone number.
    return Shape.PHONE if 9 <= len(digits) <= 11 else Shape.DIGITS, digits.lstrip("0")[:LONGEST_WORD] or "0"


def _national(digits: str) -> tuple[int, str]:
    return Shape.PHONE, _CALLING_CODE.sub("", digits, count=1).lstrip("0")[:LONGEST_WORD]


def _phone(text: str) -> tuple[int, str] | None:
    digits = re.sub(r"\D", "", text)
    if len(digits) < 7 or not _PHONE.fullmatch(text):
        return None
    if "+" in text or (len(digits) == 11 and re.match(r"1\D", text)):
        return _national(digits)
    return Shape.PHONE, _digits(digits)[1]


def _date(text: str) -> tuple[int, str] | None:
    """Impossible dates are kept: they are typos of real ones. Comparison forgives a swapped day and month."""
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.fullmatch(text):
        day, month, year = map(int, found.groups())
        if month > 12 >= day:
            day, month = month, day
    elif found := _NAMED_MONTH.fullmatch(text):
        year, month, day = int(found[5]), _MONTHS.index(found[2] or found[3]) + 1, int(found[1] or found[4])
    else:
        return None
    return Shape.DATE, f"{year:04}{month:02}{day:02}"


def _amount(text: str) -> tuple[int, str] | None:
    if "," in text and _DECIMAL_COMMA.search(text):
        text = _THOUSANDS_SPACE.sub(".", text).translate(_SWAP_MARKS)
    if not (found := _AMOUNT.fullmatch(text)):
        return normalise(f"{Decimal(text).normalize():f}") if "e" in text[-4:] and _EXPONENT.fullmatch(text) else None
    sign, whole, fraction = found.groups("")
    # A whole number, as without its sign or the .0 that a data frame gives a column with gaps.
    shape = Shape.DIGITS if text.removesuffix(".0") == sign + whole and whole.isdigit() else Shape.AMOUNT
    return shape, sign + (whole.replace(",", "") or "0") + fraction.rstrip("0").rstrip(".")


def _ip_address(text: str) -> tuple[int, str] | None:
    """Its dots count, unlike those of a phone number."""
    return (Shape.DIGITS, text) if _IP_ADDRESS.fullmatch(text) else None


def _words(text: str) -> str:
    # Each step is skipped where it has nothing to do, since a pattern is slow to search a long text.
    text = _ROUND.sub("", text) if ".0" in text else text
    text = text.encode().translate(_SPACED).decode()
    text = _STOP.sub(" ", text) if "." in text else text
    tokens = (_DASH.sub(" ", text) if "--" in text else text).split()[:MOST_WORDS]
    words = list(map(_ORDINALS.get, tokens, tokens))
    if "-" in text:
        words = [word for token in words for word in (_unhyphenated(token) if "-" in token else (token,))]
    while len(words) > 1 and words[-1] in _LEGAL_FORMS:
        words.pop()
    if len(text) > LONGEST_WORD and max(map(len, words), default=0) > LONGEST_WORD:
        words = [word[:LONGEST_WORD] for word in words]
    return " ".join(words[:MOST_WORDS])


def _unhyphenated(token: str) -> list[str]:
    """A code such as kx-tg1212-b is one word however it is hyphenated; 7.1-channel is two."""
    parts = [part for part in token.split("-") if part]
    is_code = _DIGIT.search(token) and not any(len(part) > 4 and part.isalpha() for part in parts)
    return ["".join(parts)] if is_code else parts
