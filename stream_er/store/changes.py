"""Applying a batch's records and deletions to the stored records."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stream_er.compiled import Array
from stream_er.records import Change, Record, Version
from stream_er.store.facts import Facts
from stream_er.store.records import Records, Stored
from stream_er.text.profile import profiles

Profiled = Mapping[int, bytes]
"""Profiles made in advance, by `id(record)`, since a key may come with several records. Those must outlive it."""


class Applied(NamedTuple):
    numbers: Array
    """The records now stored, sorted: first those that replaced others, then the new ones."""
    profiles: list[bytes]
    keys: list[str]
    gone: Array
    """The records that were replaced or deleted, sorted."""
    gone_profiles: list[bytes]
    gone_keys: list[str]


def apply_changes(records: Records, facts: Facts, changes: Sequence[Change], ready: Profiled) -> Applied:
    """Only each key's last change counts, and one that leaves the record as it was does nothing."""
    aliased = records.find_aliases({c.alias for c in changes if c.alias and not isinstance(c, Record)})
    stored = records.find({*(change.key for change in changes), *aliased.values()}) if len(records) else {}
    latest = _latest(records, changes, stored, aliased)

    gone = sorted(found for key, found in stored.items() if key in latest and not records.is_same(found, latest[key]))
    gone_numbers = np.array([number for number, _ in gone], np.int64)
    gone_profiles = records.remove(gone_numbers, [record for _, record in gone]) if gone else []

    replacing = {number: new for number, old in gone if (new := latest[old.key])}
    new_records = [record for key, record in latest.items() if record is not None and key not in stored]
    written = [*replacing.values(), *new_records]
    numbers = np.append(np.array(list(replacing), np.int64), facts.next_record + np.arange(len(new_records)))
    others = iter(profiles([record for record in written if id(record) not in ready]))
    made = [ready.get(id(record)) or next(others) for record in written]
    records.add(numbers, written, made, newest=not replacing)
    if replacing:
        records.note_updates(numbers[: len(replacing)], facts.next_record, facts.changes)
    facts.next_record += len(new_records)
    facts.changes += len(gone) + len(new_records)
    keys = [record.key for record in written]
    return Applied(numbers, made, keys, gone_numbers, gone_profiles, [record.key for _, record in gone])


def _latest(
    records: Records, changes: Sequence[Change], stored: dict[str, Stored], aliased: dict[str, str]
) -> dict[str, Record | None]:
    latest: dict[str, Record | None] = {}

    def current(key: str) -> Record | None:
        return latest[key] if key in latest else stored[key].record if key in stored else None

    for change in changes:
        if isinstance(change, Record):
            if change.version is None or not _is_late(change, current(change.key), records):
                latest[change.key] = change
                if change.alias:
                    aliased[change.alias] = change.key
            continue
        key = aliased.get(change.alias or "", change.key)
        record = current(key)
        reached = record.version if record else records.grave(key)
        if change.version is None or reached is None or version_order(change.version) >= version_order(reached):
            latest[key] = None
            if (version := reached if change.version is None else change.version) is not None:
                records.set_grave(key, version)
    return latest


def _is_late(record: Record, current: Record | None, records: Records) -> bool:
    """Equal versions replace a record, but do not bring a deleted one back."""
    reached = current.version if current else records.grave(record.key)
    if reached is None or record.version is None:
        return False
    ours, theirs = version_order(record.version), version_order(reached)
    return ours < theirs if current else ours <= theirs


def version_order(version: Version) -> tuple[int, float, str]:
    """Numbers sort as numbers even when a file gave them as text; other text, such as ISO times, sorts as text."""
    try:
        return 0, int(version) if str(version).isdigit() else float(version), ""
    except ValueError:
        return 1, 0, str(version)
