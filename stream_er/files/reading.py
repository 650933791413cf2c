"""From files to records, and back to the same rows with an entity each."""

import difflib
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from stream_er.collector import collector_paused
from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.files.contents import Contents, unused_name
from stream_er.files.formats import STDIN, naming, parse, read_bytes, title
from stream_er.files.notation import in_plain_form
from stream_er.intake import find_name, fold_name, to_record, to_records_at_once
from stream_er.records import Record
from stream_er.settings import Input, Settings
from stream_er.text.normalise import normalise
from stream_er.values import as_text

_SOURCES_COMPARED = 1_000


@dataclass
class Reading:
    """Iterating gives the records."""

    keys: list[str] = field(default_factory=list)
    """In file order. A key that several rows share occurs once for each."""
    parts: list[Iterable[Record]] = field(default_factory=list)
    rejects: dict[int, str] = field(default_factory=dict)
    """The rows that gave no record, by their place among all rows, with the reason."""
    notes: list[str] = field(default_factory=list)
    """What was skipped, assumed or repeated. Show these and the rejects to the user."""
    files: list[Contents] = field(default_factory=list)
    """The rows, with the ids and sources that were made for them."""
    numbered: list[str] = field(default_factory=list)
    """The files that have no ids."""

    def __iter__(self) -> Iterator[Record]:
        return chain.from_iterable(self.parts)

    @property
    @collector_paused()
    def records(self) -> list[Record]:
        return list(self)

    def columns(self, entities: Sequence[str]) -> dict[str, list[str]]:
        """Every row as text, with its record's entity; a rejected row has none."""
        columns: dict[str, list[str]] = {}
        for name in dict.fromkeys(name for contents in self.files for name in contents.columns):
            parts = [contents.texts(name) for contents in self.files]
            columns[name] = parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))
        taken = unused_name("input_entity", columns)
        columns = {taken if fold_name(name) == "entity" else name: cells for name, cells in columns.items()}
        if not self.rejects:
            return columns | {"entity": list(entities)}
        remaining = iter(entities)
        rows = range(len(entities) + len(self.rejects))
        return columns | {"entity": ["" if row in self.rejects else next(remaining) for row in rows]}


def read_records(
    paths: Sequence[str | Path], settings: Settings, *, encoding: str | None = None, lasting: bool = True
) -> Reading:
    """Read files of any supported format; `-` is standard input.

    A file with no id column numbers its rows. If the records are `lasting`, they will meet those of other commands,
    so a digest of the file's path and content goes into their keys. Otherwise the keys are as plain as they can be.
    """
    files = [Path(path) for path in paths]
    reading = Reading()
    spellings: dict[str, str] = {}
    named: dict[str, str] = dict.fromkeys(settings.kinds, "kinds")
    with collector_paused():
        for path, name in zip(files, _distinct_names(files), strict=True):
            raw = read_bytes(path)
            contents = parse(raw, path, encoding)
            reading.notes += [f"{title(path)}: {note}" for note in contents.notes]
            if not len(contents):
                reading.notes.append(f"{title(path)}: there are no rows")
                continue
            entry = next((each for each in (str(path), path.name, name) if each in settings.inputs), None)
            for close in difflib.get_close_matches(path.name, () if entry else settings.inputs, 1, cutoff=0.85):
                reading.notes.append(f"{title(path)}: `inputs` describes {close!r}, but not this file")
            input = settings.input(entry)
            named |= dict.fromkeys(input.ignore, "ignore") | ({input.version: "version"} if input.version else {})
            has_id = bool(input.id or find_name(contents.columns, "id"))
            if not has_id:
                reading.numbered.append(title(path))
            if lasting and not has_id:
                name = f"{name}-{_digest(path, raw)}"
            del raw
            with naming(path):
                shown = name if len(files) > 1 or (lasting and not has_id) else None
                _add(reading, _respelled(contents, spellings), input, settings.kinds, path, has_id, shown)
        _note_repeats(reading)
    if encoding and "=" not in encoding and len(files) > 1:
        reading.notes.append(f"took all files for {encoding}; if only one is, write --encoding {files[0]}={encoding}")
    reading.notes += _absent(named, list(spellings.values()))
    return reading


def _add(
    reading: Reading,
    contents: Contents,
    input: Input,
    kinds: Mapping[str, str],
    path: Path,
    has_id: bool,
    name: str | None,
) -> None:
    """`name` tells this file's records from those of other files: as their source, or else as part of a made id."""
    columns = contents.columns
    id_column, source_column = find_name(columns, input.id or "id"), find_name(columns, input.source or "source")
    for column in filter(None, (id_column, source_column)):
        cells = columns[column]
        columns[column] = list(map(str.strip, cells)) if contents.all_text else [_stripped(cell) for cell in cells]
    if source_column and (twins := _spelt_twice(contents.texts(source_column))):
        reading.notes.append(f"{title(path)}: {twins} count as different sources; if they are one, spell it one way")
    has_source = bool(source_column or input.source or input.source_name)
    source = None if source_column and not has_id else name
    prefix = f"{name}-" if name and has_source else ""
    ids = None if has_id else [f"{prefix}{number}" for number in range(1, len(contents) + 1)]

    plain = dict(columns)  # for the records; the output keeps the cells as they were typed
    as_typed = {fold_name(each) for each in (id_column, source_column, input.version, *input.ignore) if each}
    for column in (column for column in columns if fold_name(column) not in as_typed):
        plain[column], notes = in_plain_form(column, columns[column], kinds.get(find_name(kinds, column) or ""))
        reading.notes += [f"{title(path)}: {note}" for note in notes]

    before = len(reading.keys) + len(reading.rejects)
    if rows := contents.all_text and to_records_at_once(plain, input, ids, source):
        reading.keys += rows.keys
        reading.parts.append(rows)
    else:
        records: list[Record] = []
        for at, row in enumerate(zip(*plain.values(), strict=True)):
            try:
                fields = dict(zip(columns, row, strict=True))
                records.append(to_record(fields, input, fallback_id=ids[at] if ids else None, fallback_source=source))
            except InputError as error:
                reading.rejects[before + at] = f"{title(path)}, row {at + 1:,}: {error}"
                if not records and at + 1 == len(contents):
                    raise InputError(f"no row can be used: {error}. The columns are {_some(list(columns))}") from None
        reading.keys += [record.key for record in records]
        reading.parts.append(records)
    reading.files.append(Contents(_with_keys(columns, ids, source_column, source, input), contents.all_text))


def _with_keys(
    columns: dict[str, list[Any]], ids: list[str] | None, source_column: str | None, source: str | None, input: Input
) -> dict[str, list[Any]]:
    """The output must name each record, so made ids and sources become columns."""
    made = {"id": ids} if ids else {}
    if source_column and source:
        columns = columns | {source_column: [source if cell in ("", None) else cell for cell in columns[source_column]]}
    elif not source_column and (source := input.source_name or source):
        made["source"] = [source] * len(next(iter(columns.values())))
    return made | {f"input_{name}" if name in made else name: cells for name, cells in columns.items()}


def _respelled(contents: Contents, spellings: dict[str, str]) -> Contents:
    """`First Name` in one file is `first_name` in another. The first spelling serves for all."""
    columns: dict[str, list[Any]] = {}
    for name, cells in contents.columns.items():
        first = spellings.setdefault(fold_name(name), name)
        columns[name if first in contents.columns or first in columns else first] = cells
    return Contents(columns, contents.all_text)


def _distinct_names(paths: list[Path]) -> list[str]:
    """The shortest form of the files' names that tells them apart: the stem, the name, or that with its folders."""
    whole = [Path("stdin") if path == STDIN else Path(os.path.normpath(path.absolute())) for path in paths]
    if twice := [path for path, count in Counter(whole).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice; give each file once")
    names = [Path(path.name.removesuffix(".gz")).stem for path in whole]
    depth = 0
    while clashes := {name for name, count in Counter(names).items() if count > 1}:
        depth += 1
        names = ["/".join(p.parts[-depth:]) if name in clashes else name for p, name in zip(whole, names, strict=True)]
    return [as_text(name) for name in names]


def _digest(path: Path, raw: bytes) -> str:
    digest = hashlib.sha256(b"-" if path == STDIN else os.fsencode(path.absolute()))
    digest.update(raw)
    return digest.hexdigest()[:12]


def _note_repeats(reading: Reading) -> None:
    keys = reading.keys
    if len(set(keys)) < len(keys):
        repeated = [key for key, count in Counter(keys).items() if count > 1]
        reading.notes.append(
            f"{counted(len(repeated), 'id')} repeated: {_some(repeated)}. Rows with one id are one record, and the "
            "later replaces the earlier; if they are different records, name a unique column with --id"
        )


def _spelt_twice(sources: list[str]) -> str | None:
    spellings: dict[str, str] = {}
    for source in sorted(set(sources) - {""})[:_SOURCES_COMPARED]:
        if (first := spellings.setdefault(normalise(source)[1], source)) != source:
            return f"{first!r} and {source!r}"
    return None


def _absent(named: dict[str, str], columns: list[str]) -> Iterator[str]:
    """`named` tells the setting that names each column. Of a nested name, only the first part is checked."""

    def outermost(name: str) -> str:
        return fold_name(name).partition(".")[0]

    found = set(map(outermost, columns))
    for name, setting in named.items():
        if found and outermost(name) not in found:
            yield f"the setting `{setting}` names {name!r}, but the columns are {_some(columns)}"


def _stripped(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell


def _some(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:10]) + (", ..." if len(names) > 10 else "")
