"""JSON, JSON Lines and Parquet: formats whose cells have types of their own, and may be nested."""

import io
import json
from itertools import chain
from typing import Any

import msgspec

from stream_er.errors import InputError
from stream_er.files.contents import MAX_COLUMNS, Contents
from stream_er.intake import find_name
from stream_er.values import as_text


def read_json(text: str) -> Contents:
    """A list of objects, an object that wraps such a list, or objects one after another."""
    values = _decode(text)
    notes: list[str] = []
    if len(values) == 1 and isinstance(values[0], dict):
        values, notes = _unwrap(values[0])
    elif values and all(isinstance(page, dict) and any(map(_has_ids, _lists(page).values())) for page in values):
        notes = ["each object is read as one record; if they are pages of records, join their lists into one"]
    rows = list(chain.from_iterable(value if isinstance(value, list) else [value] for value in values))
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError(f'item {number:,} is not an object; write each record as {{"id": ..., "name": ...}}')
    rows = list(filter(None, rows))
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"there are more than {MAX_COLUMNS:,} field names; write the records as a list of objects")
    return Contents({as_text(name): [row.get(name) for row in rows] for name in names}, all_text=False, notes=notes)


def _unwrap(only: dict[str, Any]) -> tuple[list[Any], list[str]]:
    lists = _lists(only)
    if len(lists) > 1:
        raise InputError(f"the records could be in {' or '.join(map(repr, lists))}; keep one list in the file")
    for name, records in lists.items():
        return records, [f"read the records under {name!r}"]
    if only and all(isinstance(value, dict | list) for value in only.values()):
        raise InputError('this is one object of columns or keys; write a list of objects, as orient="records" does')
    return [only], []


def _lists(wrapper: dict[str, Any]) -> dict[str, list[Any]]:
    """The lists of objects in it, at any depth. An object with an id is a record, and wraps none."""
    lists, waiting = {}, [("", wrapper)]
    for path, fields in waiting:
        for name, value in () if find_name(fields, "id") else fields.items():
            if isinstance(value, dict):
                waiting.append((f"{path}{name}.", value))
            elif isinstance(value, list) and value and type(value[0]) is dict:
                lists[path + name] = value
    return lists


def _has_ids(objects: list[Any]) -> bool:
    return bool(find_name(objects[0], "id"))


def read_parquet(raw: bytes) -> Contents:
    import polars

    try:
        frame = polars.read_parquet(io.BytesIO(raw))
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException, OSError) as error:
        raise InputError(f"cannot read this as Parquet ({error}); is the file complete?") from None
    if all_text := all(kind == polars.String for kind in frame.dtypes):
        frame = frame.fill_null("")
    return Contents(frame.to_dict(as_series=False), all_text)


def _decode(text: str) -> list[Any]:
    try:
        return msgspec.json.Decoder().decode_lines(text)
    except (msgspec.DecodeError, RecursionError):
        pass  # the standard library is slower, but takes the NaN that Python writes, and can name the line
    decoder, values = json.JSONDecoder(), []
    at = _skip_space(text, 0)
    while at < len(text):
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not valid JSON: {error}") from None
        values.append(value)
        at = _skip_space(text, end)
    return values


def _skip_space(text: str, at: int) -> int:
    while at < len(text) and text[at].isspace():
        at += 1
    return at
