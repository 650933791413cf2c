"""Files that say which records belong together: entities (the truth among them) and decisions."""

from collections.abc import Callable, Iterable
from itertools import repeat
from pathlib import Path

from stream_er.collector import collector_paused
from stream_er.errors import InputError
from stream_er.files.contents import Contents
from stream_er.files.formats import naming, parse, read_bytes, title
from stream_er.files.keys import with_keys
from stream_er.files.output import unguard
from stream_er.intake import find_name
from stream_er.records import Decision, make_key
from stream_er.settings import Input

Warn = Callable[[str], None]
"""Told what was skipped or assumed."""

_ANSWERS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "same", "match", "نعم"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "different", "لا"), False),
    "null": None,
}
_NO_ENTITY = {"NULL", "null", "\\N", "NA", "N/A", "#N/A", "NaN", "nan", "None"}
"""How databases, R and spreadsheets write an empty cell. As a label, it would join all the records that have none."""


def read_entities(
    path: str | Path, input: Input | None = None, *, encoding: str | None = None, warn: Warn = lambda note: None
) -> dict[str, str]:
    """{record: entity} from a truth file, or from what `resolve` or `export` wrote. The entity may be empty.

    Records are named by the id column (else `key`, else the first), joined to the source column if there is one.
    """
    input = input or Input()
    with collector_paused():
        contents = _read(Path(path), encoding, warn)
        with naming(Path(path)):
            entities = ["" if cell in _NO_ENTITY else cell for cell in _texts(contents, "entity", "id,entity")]
            wanted = (find_name(contents.columns, name) for name in (input.id, "id", "key") if name)
            column = next(filter(None, wanted), next(iter(contents.columns)))
            if column == find_name(contents.columns, "entity"):
                raise InputError("there is no id column; the header must be id,entity, or --id must name the column")
            ids = _texts(contents, column)
            source = find_name(contents.columns, input.source or "source") or find_name(contents.columns, "source")
            sources = (
                _texts(contents, source) if source and column != find_name(contents.columns, "key") else repeat("")
            )
            names = [make_key(source, id) if source and id else id for source, id in zip(sources, ids, strict=False)]
            return _one_each(names, entities)


def read_decisions(
    path: str | Path, keys: Iterable[str] = (), *, encoding: str | None = None, warn: Warn = lambda note: None
) -> list[Decision]:
    """From the columns a, b and same. Ids become `keys` where they can. A row with no answer is skipped."""
    contents = _read(Path(path), encoding, warn)
    with naming(Path(path)):
        a, b, answers = (_texts(contents, name, "a,b,same") for name in ("a", "b", "same"))
        decisions = []
        for at, answer in enumerate(map(str.casefold, answers)):
            if not answer:
                continue
            if answer not in _ANSWERS or not (a[at] and b[at]):
                raise InputError(f"row {at + 1:,} must hold two records, then true, false or null (which withdraws)")
            decisions.append(Decision(a[at], b[at], _ANSWERS[answer]))
        return with_keys(decisions, keys)


def _read(path: Path, encoding: str | None, warn: Warn) -> Contents:
    contents = parse(read_bytes(path), path, encoding)
    for note in contents.notes:
        warn(f"{title(path)}: {note}")
    return contents


def _texts(contents: Contents, name: str, header: str = "") -> list[str]:
    if (column := find_name(contents.columns, name)) is None:
        raise InputError(
            f"there is no column {name!r}; the header must have {header}" if contents.columns else "it is empty"
        )
    return [unguard(cell.strip()) for cell in contents.texts(column)]


def _one_each(names: list[str], entities: list[str]) -> dict[str, str]:
    labels = dict(zip(names, entities, strict=True))
    if len(labels) < len(names):
        labels = {}
        for name, entity in zip(names, entities, strict=True):
            earlier = labels.get(name)
            if name and entity and earlier and earlier != entity:
                raise InputError(f"{name!r} is listed with two entities; list it once, or add a source column")
            labels[name] = earlier or entity
    labels.pop("", None)
    return labels
