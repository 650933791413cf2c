"""From a path to its `Contents`. The content tells the format where it can, so standard input works for all of them."""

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
        encoding = _encoding_of(path, encoding or "UTF-8")
        try:
            return _parse_text(raw, path, encoding)
        except UnicodeError:
            raise InputError(f"this is not {encoding} text; {_ENCODING_HINT}; or unpack it") from None


def _encoding_of(path: Path, given: str) -> str:
    """`given` is one name for every file, or a list such as `old.csv=cp1256,new.txt=utf-16`."""
    if "=" not in given:
        return given
    for entry in given.split(","):
        file, _, name = map(str.strip, entry.rpartition("="))
        if not file:
            raise InputError(f"--encoding takes one name, or a list such as old.csv=cp1256,new.txt=utf-16; not {given}")
        if file == path.name or Path(file).absolute() == path.absolute():
            return name
    return "UTF-8"


def _parse_text(raw: bytes, path: Path, encoding: str) -> Contents:
    try:
        text: TextIO = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="")
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; {_ENCODING_HINT}") from None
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
