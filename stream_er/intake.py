"""The one place where an object from Kafka, a file or Python becomes a `Record`.

A record that leaves here is flat, holds no missing values, can be encoded as msgpack and is within the limits below.
Errors name the record, the field and the remedy, and never quote an attribute's value.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

import msgspec
from msgspec import Struct

from stream_er.errors import InputError
from stream_er.records import Record, Version, make_key
from stream_er.settings import Input
from stream_er.values import MAX_NESTING, TOO_DEEP, as_text, flatten

MAX_KEY_BYTES = 2_000
MAX_ATTRIBUTES = 2_000
MAX_NAME_LENGTH = 1_000
MAX_VALUE_LENGTH = 100_000
MAX_LIST_LENGTH = 10_000
MAX_RECORD_BYTES = 500_000

# With no more characters than this in its values, and again in its names, a record is within every limit on size.
_SHORT = 40_000
_CHUNK = 500  # rows that stay in the processor's cache while their columns are filled in
_GAPS = re.compile(r"[\s_-]+")
_NUMBER = re.compile(r"-?[0-9]{1,19}(\.[0-9]+)?")


def fold_name(name: str) -> str:
    """What `First Name`, `first_name` and ` FIRST-NAME ` have in common."""
    return _GAPS.sub("_", name.strip().casefold())


def find_name(names: Iterable[str], wanted: str) -> str | None:
    """The name that is spelled as wanted, or else the first that differs only in case and spacing."""
    folded = fold_name(wanted)
    close = [name for name in names if fold_name(name) == folded]
    return wanted if wanted in close else next(iter(close), None)


def to_record(
    fields: Mapping[Any, Any],
    input: Input,
    *,
    fallback_id: str | None = None,
    fallback_source: str | None = None,
    alias: str | None = None,
) -> Record:
    """The fallbacks serve where the object has no id or no source. `fields` is left as it is."""
    layout = _layout(tuple(fields), input)
    if plain := layout.plain and _is_short_text(fields):
        attributes = {**fields} if all(fields.values()) else {name: text for name, text in fields.items() if text}
    else:
        attributes = flatten(fields)
        layout = _layout(tuple(attributes), input)

    id, source = attributes.pop(layout.id, None), attributes.pop(layout.source, None)
    is_named = plain and id and (source or not (input.source or fallback_source))
    if input.source_name:
        source = input.source_name
    if not is_named:
        id, source = _identify(fallback_id if id is None else id, fallback_source if source is None else source, input)
    key = make_key(source, id)
    if len(key) > MAX_KEY_BYTES // 4 or alias:
        _check_key(key, alias)

    version = _version(attributes.pop(layout.version, None), key, input) if layout.version else None
    for name in layout.ignored:
        attributes.pop(name, None)
    for name in layout.displaced:
        if name in attributes:
            attributes[f"input_{name}"] = attributes.pop(name)
    if not plain:
        _check_size(key, attributes, layout)
    return Record(key, attributes, version, alias)


class Rows(Struct, frozen=True):
    """Records that are kept as columns, and made only as they are iterated. Most then never leave the cache."""

    keys: list[str]
    columns: dict[str, Sequence[str]]

    def __iter__(self) -> Iterator[Record]:
        return chain.from_iterable(self._made(slice(at, at + _CHUNK)) for at in range(0, len(self.keys), _CHUNK))

    def _made(self, chunk: slice) -> Iterator[Record]:
        rows: list[dict[str, Any]] = [{} for _ in self.keys[chunk]]
        for name, column in self.columns.items():
            for row, cell in zip(rows, column[chunk], strict=True):
                if cell:
                    row[name] = cell
        return map(Record, self.keys[chunk], rows)


def to_records_at_once(
    columns: Mapping[str, Sequence[str]], input: Input, fallback_ids: Sequence[str] | None, fallback_source: str | None
) -> Rows | None:
    """What `to_record` gives for each row of these columns of encodable text, found column by column.

    None if some row needs a closer look; `to_record` then says which and why.
    """
    layout = _layout(tuple(columns), input)
    ids = columns.get(layout.id) or fallback_ids
    sources = None if input.source_name else columns.get(layout.source)
    source = input.source_name or fallback_source
    kept = {name: cells for name, cells in columns.items() if name not in (layout.id, layout.source, *layout.ignored)}
    if not (layout.plain and ids and all(ids)) or layout.version or layout.displaced:
        return None
    if not all(sources) if sources else input.source and not source:
        return None
    keys = list(map(make_key, sources or repeat(source), ids))
    if max(map(len, keys)) > MAX_KEY_BYTES // 4 or sum(max(map(len, cells)) for cells in kept.values()) > _SHORT:
        return None
    return Rows(keys, kept)


class _Layout(Struct, frozen=True):
    """The part that each name plays. A stream has few distinct sets of names, so this is worked out once for each."""

    id: str
    source: str
    version: str | None
    ignored: tuple[str, ...]
    displaced: tuple[str, ...]
    """Attributes called id or source while other fields play those parts. A record as one object needs the names."""
    plain: bool
    """The names need no cleaning and are within the limits."""


@functools.lru_cache(maxsize=512)
def _layout(names: tuple[Any, ...], input: Input) -> _Layout:
    texts = [name for name in names if type(name) is str]
    id, source = (find_name(texts, name) or name for name in (input.id or "id", input.source or "source"))
    unwanted = tuple(f"{fold_name(name)}." for name in input.ignore)
    return _Layout(
        id=id,
        source=source,
        version=find_name(texts, input.version) if input.version else None,
        ignored=tuple(name for name in texts if f"{fold_name(name)}.".startswith(unwanted)),
        displaced=tuple(name for name in ("id", "source") if name in texts and name not in (id, source)),
        plain=len(texts) == len(names) <= MAX_ATTRIBUTES
        and sum(map(len, texts)) <= _SHORT
        and all(name.isprintable() and name == name.strip() and len(name) <= MAX_NAME_LENGTH for name in texts),
    )


def _is_short_text(fields: Mapping[Any, Any]) -> bool:
    try:
        return len("".join(fields.values()).encode()) <= _SHORT
    except (TypeError, UnicodeEncodeError):
        return False


def _identify(id: Any, source: Any, input: Input) -> tuple[str, str]:
    for part, value in (("id", id), ("source", source)):
        if isinstance(value, list) or value is TOO_DEEP or (part == "id" and isinstance(value, bool)):
            raise InputError(f"a record's {part} is not one text or number; name another field with --{part}")
    id, source = as_text(id), as_text(source)
    if not id:
        raise InputError(f"a record has no value in {input.id or 'id'!r}; fill it in, or name the id's field with --id")
    if input.source and not source:
        raise InputError(f"record {_brief(id)} has no value in {input.source!r}; fill it in, or correct --source")
    return id, source


def _check_key(key: str, alias: str | None) -> None:
    for what, text in (("source and id", key), ("message key", alias or "")):
        if len(text.encode()) > MAX_KEY_BYTES:
            raise InputError(f"record {_brief(key)}: its {what} must fit in {MAX_KEY_BYTES:,} bytes; use a shorter id")


def _version(value: Any, key: str, input: Input) -> Version | None:
    if isinstance(value, str) and (number := _NUMBER.fullmatch(value)):  # as text, 10 would come before 9
        return float(value) if number[1] or int(value) < -(2**63) else int(value)
    if value is None or type(value) in (int, float) or (type(value) is str and len(value) <= MAX_NAME_LENGTH):
        version: Version | None = value
        return version
    raise InputError(f"record {_brief(key)}: its version {input.version!r} must be one number, date or short text")


def _check_size(key: str, attributes: dict[str, Any], layout: _Layout) -> None:
    def refuse(name: str, fault: str) -> InputError:
        remedy = "cut it down, or list it in the setting `ignore`"
        return InputError(f"record {_brief(key)}: the field {_brief(name)} {fault}; {remedy}")

    if len(attributes) > MAX_ATTRIBUTES:
        raise refuse(list(attributes)[MAX_ATTRIBUTES], f"takes the record past {MAX_ATTRIBUTES:,} attributes")
    for name, value in attributes.items():
        if not layout.plain and len(name) > MAX_NAME_LENGTH:
            raise refuse(name, f"has a name of more than {MAX_NAME_LENGTH:,} characters")
        items = value if type(value) is list else (value,)
        if len(items) > MAX_LIST_LENGTH:
            raise refuse(name, f"lists more than {MAX_LIST_LENGTH:,} values")
        for item in items:
            if item is TOO_DEEP:
                raise refuse(name, f"is nested more than {MAX_NESTING} deep")
            if type(item) is str and len(item) > MAX_VALUE_LENGTH:
                raise refuse(name, f"holds more than {MAX_VALUE_LENGTH:,} characters")
    # The margin is for the key, the alias and the version.
    if len(msgspec.msgpack.encode(attributes)) > MAX_RECORD_BYTES - 5 * MAX_KEY_BYTES:
        largest = max(attributes, key=lambda name: len(msgspec.msgpack.encode(attributes[name])))
        raise refuse(largest, f"is the largest of a record that does not fit in {MAX_RECORD_BYTES // 1000} KB")


def _brief(name: str) -> str:
    return repr(name if len(name) <= 60 else f"{name[:60]}...")
