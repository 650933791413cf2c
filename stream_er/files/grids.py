"""Delimited text and workbooks: rows of cells, with a header somewhere near the top. Every cell stays text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.files.contents import MAX_COLUMNS, Contents, unused_name
from stream_er.files.header import Row, check_header, filled, find_header, stands_out
from stream_er.values import as_text

_SEPARATORS = ",;\t|"
_TOTALS = {"total", "totals", "grand total", "sum", "المجموع", "الإجمالي"}
_RULE = re.compile(r":?-{3}[-+: ]*")  # what SQL shells and Markdown draw below a header
_AS_TEXT = re.compile(r'="([^"]*)"')
_ROUNDED = re.compile(r"[1-9][.,][0-9]{1,5}E\+(1[1-9]|2[0-9])")
_SAMPLE = 200
_CHUNK = 250
_MOST_SHARED = 30_000


def read_delimited(text: TextIO) -> Contents:
    csv.field_size_limit(2**31 - 1)  # a long cell is intake's to judge, and may be in an ignored column
    top = list(islice(text, _SAMPLE))
    separator = max(_SEPARATORS, key=lambda separator: _regularity(top, separator))
    # Without `strict`, one unclosed quote would silently swallow the rest of the file.
    rows = csv.reader(chain(top, text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        contents = _tabulate(rows)
    except csv.Error as error:
        raise InputError(
            f"a quote at or before line {rows.line_num} is not closed properly ({error}); "
            'put such a cell in quotes and double the quotes inside it, as in "a ""b"" c"'
        ) from None
    if rows.line_num > len(contents) + 1:
        contents.notes.extend(islice(_swallowed(contents, separator), 1))
    return contents


def _swallowed(contents: Contents, separator: str) -> Iterator[str]:
    """Two stray quotes are valid CSV, and make one cell of all the rows between them."""
    for name, cells in contents.columns.items():
        for at, cell in enumerate(cells) if "\n" in "".join(cells) else ():
            if "\n" in cell and cell.count(separator) >= cell.count("\n") * max(len(contents.columns) - 1, 1):
                yield f"{name!r} in row {at + 1:,} spans lines that look like rows; if they are, remove its stray quote"


def read_workbook(raw: bytes) -> Contents:
    """The first visible sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for name in visible if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    except CalamineError as error:
        raise InputError(f"cannot read this as a workbook ({error}); unpack it, or save it again as .xlsx") from None
    if not sheets:
        return Contents({}, all_text=True)
    sheet = next((sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1), sheets[0])
    contents = _tabulate(list(map(as_text, row)) for row in sheet.to_python())
    if others := [repr(other.name) for other in sheets if other is not sheet]:
        contents.notes.append(f"read the sheet {sheet.name!r} only, not {', '.join(others)}")
    return contents


def _regularity(lines: list[str], separator: str) -> tuple[bool, int, int]:
    """The right separator cuts most lines into the same number of cells, and more than one."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if filled(row))
    rows, width = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
    usual = widths[1] <= widths.total() / 2 or (rows > 1 and widths[1] <= 5)  # a few lines may be a title
    return (usual, rows, width) if usual else (False, 0, 0)


def _tabulate(rows: Iterator[Row]) -> Contents:
    top = list(islice(filter(filled, rows), _SAMPLE))
    if not top:
        return Contents({}, all_text=True)
    at = find_header(top)
    header, body = top[at], top[at + 1 :]
    if len(header) > MAX_COLUMNS:
        raise InputError(f"there are more than {MAX_COLUMNS:,} columns; put each record on a line of its own")
    notes = [f"took the {counted(at, 'line')} above the header for a title"] if at else []
    if body and all(_RULE.fullmatch(cell) for cell in body[0] if cell):
        del body[0]
    below = _columns(chain(body, rows), header, notes)
    notes += check_header(header, below)
    columns: dict[str, list[str]] = {}
    for number, (name, cells) in enumerate(zip(header, below, strict=True)):
        if (name := name.strip()) or any(cells):
            name = name or f"column_{number + 1}"
            columns[unused_name(name, columns) if name in columns else name] = _unwrapped(cells)
    return Contents(columns, all_text=True, notes=[*notes, *_doubts(columns)])


def _unwrapped(cells: list[str]) -> list[str]:
    """Exports for Excel write `="007"`, so that it keeps the zeros."""
    if not any(map(_AS_TEXT.fullmatch, cells[:_SAMPLE])):
        return cells
    return [text[1] if (text := _AS_TEXT.fullmatch(cell)) else cell for cell in cells]


def _doubts(columns: dict[str, list[str]]) -> Iterator[str]:
    last = [cells[-1] for cells in columns.values() if cells]
    if any(cell.strip(" :").casefold() in _TOTALS for cell in last[:2]) or (len(last) > 2 and not filled(last[1:])):
        yield "the last row looks like a total or a footer, but is read as a record; remove it if it is none"
    first = [cells for cells in columns.values() if cells and cells[0]]
    odd = [cells[0] for cells in first if stands_out(cells[0], cells[1:_SAMPLE])]
    if odd and not any(any(map(str.isdigit, cells[0])) for cells in first):
        yield f"the first row, with {odd[0]!r}, looks like units or a second header, but is read as a record"
    if len(columns) == 1:
        yield "there is only one column; if there should be more, separate them by comma, semicolon, tab or bar"
    for name, cells in columns.items():
        if rounded := next(filter(_ROUNDED.fullmatch, cells[:_SAMPLE]), None):
            yield f"{name!r} holds {rounded}; if a spreadsheet cut a phone or an id to that, export it again as text"


def _columns(rows: Iterator[Row], header: Row, notes: list[str]) -> list[list[str]]:
    columns: list[list[str]] = [[] for _ in header]
    # Equal cells share one string, which saves most of the memory. Columns of ever new values stop trying.
    shared: list[dict[str, str]] = [{} for _ in header]
    mended: Counter[str] = Counter()
    # Files that were joined end to end repeat their byte order mark with their header.
    headers = [header, [f"\ufeff{header[0]}", *header[1:]], [f'\ufeff"{header[0]}"', *header[1:]]]
    while chunk := list(islice(rows, _CHUNK)):
        if set(map(len, chunk)) != {len(header)} or any(map(chunk.__contains__, headers)) or not all(map(any, chunk)):
            chunk = list(_mend(chunk, headers, len(columns[0]), mended))
        for column, seen, cells in zip(columns, shared, zip(*chunk, strict=True), strict=False):
            column += map(seen.setdefault, cells, cells) if len(seen) < _MOST_SHARED else cells
    notes += [note.format(counted(count, "row")) for note, count in mended.items()]
    return columns


def _mend(rows: Iterable[Row], headers: list[Row], before: int, mended: Counter[str]) -> Iterator[Row]:
    header = headers[0]
    width = len(header)
    for row in filter(filled, rows):
        if row in headers and width > 1:
            mended["skipped {} that repeated the header"] += 1
            continue
        before += 1
        if filled(row[width:]):
            raise InputError(
                f"row {before:,} below the header has {len(row)} cells, and the header has {width}; "
                "put cells that hold the separator in quotes, or name every column"
            )
        if len(row) < width and filled(header[len(row) :]):
            mended["{} had fewer cells than the header; the last ones count as empty"] += 1
        yield row[:width] + [""] * (width - len(row))
