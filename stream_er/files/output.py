"""Writing files: all or nothing, and CSV that a spreadsheet can open safely."""

import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from stream_er.errors import InputError

# A spreadsheet runs a cell that starts like this, unless it is a plain number. Apostrophes that were there already
# are counted in, so that `unguard` can undo `guard` exactly.
_FORMULA = re.compile(r"'*(?![+-][0-9]+(?:\.[0-9]+)?\Z)(?: *[=+@-]|[\t\r])")
_FORMULA_STARTS = frozenset("' =+@-\t\r")
_NEEDS_QUOTES = ',";\t\r\n'  # some spreadsheets also split at semicolons and tabs
_CHUNK = 2000  # rows that stay in the processor's cache


@contextmanager
def replacing(path: Path | None) -> Iterator[TextIO]:
    """A UTF-8 file that takes the place of `path` if the block succeeds. None is standard output.

    A path that cannot be written fails on entry, so enter before doing the work.
    """
    try:
        if path is None:
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
            yield sys.stdout
            sys.stdout.flush()
        elif path.exists() and not path.is_file():  # a device or a pipe, which cannot be replaced
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
        else:
            yield from _through_draft(Path(os.path.realpath(path)))
    except BrokenPipeError:
        raise  # the reader has seen enough, which is no fault
    except OSError as error:
        raise InputError(f"cannot write {path or 'the output'}: {error.strerror or error}") from None


def _through_draft(path: Path) -> Iterator[TextIO]:
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if path.exists():
                path.open("a").close()  # a rename would get past a file's write protection
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_csv(file: TextIO, columns: Mapping[str, Sequence[str]], *, bom: bool = False, header: bool = True) -> None:
    """No cell becomes a formula. With `bom`, text beyond ASCII gets the mark without which Excel garbles it."""
    if bom and not all(name.isascii() and all(map(str.isascii, cells)) for name, cells in columns.items()):
        file.write("\ufeff")
    if header:
        file.write(",".join(_escaped(list(columns))) + "\n")
    # Not `csv.writer`: with these line ends, early releases of Python 3.11 leave a carriage return unquoted.
    for start in range(0, max(map(len, columns.values()), default=0), _CHUNK):
        some = [_escaped(cells[start : start + _CHUNK]) for cells in columns.values()]
        file.write("\n".join(map(",".join, zip(*some, strict=True))) + "\n")


def guard(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escaped(cells: Sequence[str]) -> Sequence[str]:
    text = "\0" + "\0".join(cells)
    if any(start in text and f"\0{start}" in text for start in _FORMULA_STARTS):
        cells = list(map(guard, cells))
    if any(mark in text for mark in _NEEDS_QUOTES):
        plain = frozenset(_NEEDS_QUOTES).isdisjoint
        cells = [cell if plain(cell) else '"' + cell.replace('"', '""') + '"' for cell in cells]
    return cells
