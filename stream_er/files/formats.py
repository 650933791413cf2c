"""From a path to its `Contents`. The content tells the format where it can, so standard input works for all of them."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from stream_er.errors import InputError
from stream_er.files.contents import Contents
from stream_er.files.grids import read_delimited, read_workbook
from stream_er.files.objects import read_json, read_parquet

STDIN = Path("-")

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]])')
_MARKUP = re.compile(r"\ufeff?\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_ENCODING_HINT = "name its encoding with --encoding, such as cp1256 for Arabic, cp1252 or utf-16"


def read_bytes(path: Path) -> bytes:
    try:
        raw = sys.stdin.buffer.read() if path == STDIN else path.read_bytes()
        return gzip.decompress(raw) if raw.startswith(_GZIP) else raw
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {title(path)}: {getattr(error, 'strerror', None) or error}") from None


def parse(raw: bytes, path: Path, encoding: str | None = None) -> Contents:
    with naming(path):
        if raw.startswith(_PARQUET):
            return read_parquet(raw)
        if raw.startswith(_WORKBOOKS):
            return read_workbook(raw)
        overruled = encoding and _is_other(encoding) and _is_utf8(raw)
        used = encoding if encoding and not overruled else "UTF-8"
        try:
            contents = _parse_text(raw, path, used)
        except UnicodeError:
            raise InputError(f"this is not {used} text; {_ENCODING_HINT}; or unpack it") from None
        if overruled and not raw.isascii():
            contents.notes.append(f"this is UTF-8, and was read as that, not as {encoding}")
        return contents


def _is_other(encoding: str) -> bool:
    try:
        "".encode(encoding)  # unlike a look-up, this also refuses codecs such as hex
        return not codecs.lookup(encoding).name.startswith("utf-8")
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; {_ENCODING_HINT}") from None


def _is_utf8(raw: bytes) -> bool:
    """One command may read several files, and a single-byte encoding would garble those in UTF-8 with no error."""
    if raw.isascii():
        return b"\0" not in raw and b"\x1b" not in raw  # UTF-16 and ISO-2022 can do with these bytes alone
    try:
        return bool(raw.decode())
    except UnicodeError:
        return raw.startswith(codecs.BOM_UTF8)


def _parse_text(raw: bytes, path: Path, encoding: str) -> Contents:
    text: TextIO = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="")
    start = text.read(1000)
    if "\0" in start.lstrip().partition("\n")[0]:
        raise InputError(f"this is not {encoding} text, nor a format that can be read; if it is text, {_ENCODING_HINT}")
    if _MARKUP.match(start):
        raise InputError("this is HTML or XML, whatever its name says; open it in a spreadsheet, and save it as .xlsx")
    text.seek(0)
    if start.startswith("\ufeff"):
        text.read(1)
    if _JSON.match(start.removeprefix("\ufeff")) or path.suffix.lower() in _JSON_SUFFIXES:
        return read_json(text.read())
    return read_delimited(text)


def title(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Errors inside the block start with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{title(path)}: {error}") from None
