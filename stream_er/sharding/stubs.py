"""The lead's records: stubs in its own store, and the rest on the shards."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_er.arrays import as_keys
from stream_er.compiled import LOW, Array
from stream_er.records import Record
from stream_er.sharding.calls import Fetch, Send
from stream_er.sharding.log import WHOLE_RECORD, Stub, decode_record, encode, read_mark, stub_of, write_mark
from stream_er.store.database import Store
from stream_er.store.records import Records, Stored

_decode_stub = msgspec.msgpack.Decoder(Stub).decode
_decode_values = msgspec.msgpack.Decoder(list[bytes]).decode


class Stubs(Records):
    """`get` and `profiles` give what was last committed; `find` gives records without their attributes."""

    fetched_at_once = LOW  # each fetch is a round trip through Kafka

    def __init__(self, store: Store, shards: int, send: Send) -> None:
        super().__init__(store)
        self._store, self._shards, self._send = store, shards, send

    def is_same(self, stored: Stored, record: Record | None) -> bool:
        return record is not None and [stub_of(record).digest] == self._digests(np.array([stored.number]))

    def get(self, numbers: Array) -> list[Record]:
        return list(map(decode_record, self._fetch("records", numbers)))

    def profiles(self, numbers: Array) -> list[memoryview | None]:
        return [memoryview(profile) if profile else None for profile in self._fetch("profiles", numbers)]

    def add(self, numbers: Array, records: Sequence[Record], profiles: Sequence[bytes], *, newest: bool) -> None:
        super().add(numbers, list(map(stub_of, records)), profiles, newest=newest)
        self._note_columns(records)
        self._pass_on(numbers, list(map(encode, records)), 1)

    def derive(self, numbers: Array, records: Sequence[Record], profiles: Sequence[bytes], *, newest: bool) -> None:
        self._toggle_names(numbers, records)

    def derive_again(self, numbers: Array) -> None:
        self._toggle_names(numbers, super().get(numbers))

    def remove(self, numbers: Array, records: Sequence[Record]) -> list[bytes]:
        self._pass_on(numbers, [None] * len(numbers), -1)
        return super().remove(numbers, records)

    def _pass_on(self, numbers: Array, values: Sequence[bytes | None], sign: int) -> None:
        assert self._store.journal is not None, "shards learn of changes from the journal"
        if len(numbers):
            self._store.journal += zip(map(WHOLE_RECORD.__add__, as_keys(numbers)), values, strict=True)
            mark, counts = read_mark(self._store), np.bincount(numbers % self._shards, minlength=self._shards)
            held = {shard: mark.records.get(shard, 0) + sign * count for shard, count in enumerate(counts.tolist())}
            write_mark(self._store, replace(mark, records=held))

    def _digests(self, numbers: Array) -> list[bytes]:
        return [_decode_stub(view).digest if view else b"" for view in self._records.views(as_keys(numbers))]

    def _fetch(self, table: Literal["records", "profiles"], numbers: Array) -> list[bytes]:
        if not len(numbers):
            return []
        digests = self._digests(numbers) if self._store.readonly else []
        answers = self._send(encode(Fetch(read_mark(self._store).step, table, numbers.tolist(), digests)))
        parts = [iter(_decode_values(answer)) for answer in answers]
        return [next(parts[shard]) for shard in (numbers % self._shards).tolist()]
