"""The whole collection as of one event, written a part at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Literal, TextIO

import msgspec

from stream_er.engine import Engine
from stream_er.entities.graph import entity_id
from stream_er.files.contents import cell_text, unused_name
from stream_er.files.output import write_csv
from stream_er.intake import fold_name
from stream_er.queries.golden import Rule, golden_records
from stream_er.queries.lookup import members
from stream_er.records import split_key
from stream_er.store.facts import read_facts
from stream_er.text.profile import attribute_hash

Format = Literal["csv", "jsonl"]
Row = dict[str, Any]
_AT_ONCE = 5000


def export(engine: Engine, file: TextIO, format: Format, golden: bool, rule: Rule, prefer: Sequence[str]) -> int:
    """Returns the sequence of the last event that the export reflects. Each row bears it too."""
    sequence = read_facts(engine.store).sequence
    parts = _entity_rows(engine, sequence, rule, prefer) if golden else _record_rows(engine, sequence)
    if format == "csv":
        own = ("entity", "size", "sequence", "origins") if golden else ("id", "source", "entity", "sequence")
        _write_csv(file, parts, own, engine.records.columns())
    else:
        for rows in parts:
            file.write(msgspec.json.Encoder().encode_lines(rows).decode())
    return sequence


def _record_rows(engine: Engine, sequence: int) -> Iterator[list[Row]]:
    following = 0
    while len(numbers := engine.records.numbers_from(following, _AT_ONCE)):
        following = int(numbers[-1]) + 1
        yield [
            {"id": id, "source": source, "entity": member.entity, "sequence": sequence, "attributes": member.attributes}
            for member in members(engine, numbers)
            for source, id in [split_key(member.key)]
        ]


def _entity_rows(engine: Engine, sequence: int, rule: Rule, prefer: Sequence[str]) -> Iterator[list[Row]]:
    entities = engine.graph.each_entity()
    while part := dict(islice(entities, _AT_ONCE)):
        goldens = golden_records(engine, list(part.values()), rule, prefer)
        yield [
            {
                "entity": entity_id(entity),
                "size": len(numbers),
                "sequence": sequence,
                "origins": {value.attribute: value.keys[0] for value in golden},
                "attributes": {value.attribute: value.value for value in golden},
            }
            for (entity, numbers), golden in zip(part.items(), goldens, strict=True)
        ]


def _write_csv(file: TextIO, parts: Iterator[list[Row]], own: Sequence[str], columns: dict[int, str]) -> None:
    headers = {
        hashed: unused_name(f"input_{name}", columns.values()) if fold_name(name) in own else name
        for hashed, name in columns.items()
    }
    write_csv(file, dict.fromkeys([*own, *headers.values()], ()))
    for rows in parts:
        cells = {name: [cell_text(row[name]) for row in rows] for name in own}
        cells |= {header: [""] * len(rows) for header in headers.values()}
        for at, row in enumerate(rows):
            for name, value in row["attributes"].items():
                if header := headers.get(attribute_hash(name)):
                    cells[header][at] = value if type(value) is str else cell_text(value)
        write_csv(file, cells, header=False)
