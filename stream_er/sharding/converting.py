"""Between one whole store and a lead with shards. Both ways give journal entries, a piece at a time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stream_er.engine import Engine
from stream_er.sharding.log import MARK, RECORDS, WHOLE_RECORD, Mark, decode_record, divide, encode, stub_of
from stream_er.store.database import PRIMARY, Entry, Store
from stream_er.store.facts import read_facts

_BYTES_AT_ONCE = 8 << 20
_FETCHED_AT_ONCE = 2000


def primary_entries(store: Store) -> Iterator[list[tuple[bytes, bytes]]]:
    entries, size = [], 0
    for tag, table in enumerate(PRIMARY):
        for key, value in store[table].scan():
            entries.append((bytes([tag]) + key, bytes(value)))
            size += len(value) + 100
            if size > _BYTES_AT_ONCE:
                yield entries
                entries, size = [], 0
    yield entries


def gathered(lead: Engine) -> Iterator[list[Entry]]:
    """What a whole store of the collection would hold."""
    for entries in primary_entries(lead.store):
        yield [(key, value) for key, value in entries if key[:1] != RECORDS and key != MARK]
        stubs = [key for key, _ in entries if key[:1] == RECORDS]
        for start in range(0, len(stubs), _FETCHED_AT_ONCE):
            keys = stubs[start : start + _FETCHED_AT_ONCE]
            records = lead.records.get(np.array([int.from_bytes(key[1:]) for key in keys]))
            yield list(zip(keys, map(encode, records), strict=True))


def scattered(whole: Store, shards: int) -> Iterator[list[list[Entry]]]:
    """What a lead's log and each shard's would hold."""
    counts: Counter[int] = Counter()
    for entries in primary_entries(whole):
        records = [(key[1:], value) for key, value in entries if key[:1] == RECORDS]
        counts.update(int.from_bytes(number) % shards for number, _ in records)
        own = [(key, encode(stub_of(decode_record(value))) if key[:1] == RECORDS else value) for key, value in entries]
        yield divide([*own, *((WHOLE_RECORD + number, value) for number, value in records)], shards)
    facts = read_facts(whole)
    yield divide([(MARK, encode(Mark(1, dict(counts), facts.model, facts.incoming)))], shards)
