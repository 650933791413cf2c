"""Records and their profiles by number, and the directory from keys and aliases to numbers."""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from itertools import chain, islice
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from stream_er.arrays import as_keys, pack, unpack
from stream_er.compiled import Array, mix_all
from stream_er.records import Record, Version
from stream_er.store.database import Store
from stream_er.store.postings import Postings
from stream_er.text.profile import attribute_hash

_COLUMN = b"column/"
_MOST_COLUMNS = 4096
_AT_ONCE = 1000  # few enough to stay in the processor's cache


class Stored(NamedTuple):
    number: int
    record: Record


class _KeyAlone(msgspec.Struct, array_like=True, gc=False):
    key: str


_encode = msgspec.msgpack.Encoder().encode
_decode, _decode_key = msgspec.msgpack.Decoder(Record).decode, msgspec.msgpack.Decoder(_KeyAlone).decode


def digest(key: str) -> bytes:
    """Stands for a record's key inside an LMDB key, which is short."""
    return blake2b(key.encode(), digest_size=16).digest()


class Records:
    fetched_at_once = _AT_ONCE

    def __init__(self, store: Store) -> None:
        self._records, self._profiles = store["records"], store["profiles"]
        self._graves, self._facts = store["graves"], store["facts"]
        self._updates = store["updates"]
        self._by_key, self._by_alias = Postings(store, b"keys"), Postings(store, b"aliases")

    def __len__(self) -> int:
        return len(self._records)

    def find(self, keys: Collection[str]) -> dict[str, Stored]:
        """Those of the keys that are stored."""
        return {found.record.key: found for found in self._listed(self._by_key, keys) if found.record.key in keys}

    def find_aliases(self, aliases: Collection[str]) -> dict[str, str]:
        """For each alias in use, the key of the newest record that has it."""
        listed = self._listed(self._by_alias, aliases)
        return {record.alias: record.key for _, record in listed if record.alias and record.alias in aliases}

    def is_same(self, stored: Stored, record: Record | None) -> bool:
        return stored.record == record

    def _listed(self, directory: Postings, names: Collection[str]) -> list[Stored]:
        if not (names and len(self)):
            return []
        numbers = directory.find(_hashes(names), 64)[1]
        views = self._records.views(as_keys(numbers))
        return [Stored(number, _decode(view)) for number, view in zip(numbers.tolist(), views, strict=True) if view]

    def get(self, numbers: Array) -> list[Record]:
        """The records, which must exist."""
        return [_decode(view or b"") for view in self._records.views(as_keys(numbers))]

    def keys(self, numbers: Array) -> list[str]:
        return [_decode_key(view or b"").key for view in self._records.views(as_keys(numbers))]

    def profiles(self, numbers: Array) -> list[memoryview | None]:
        return self._profiles.views(as_keys(numbers))

    def sampled(self, bound: float) -> tuple[Array, Array]:
        """The *ranks*, which are hashes of keys, and the numbers of the records whose rank is within the bound."""
        hashes, numbers = unpack(self._by_key.select(lambda hashes: mix_all(0, hashes) <= bound))
        return mix_all(0, hashes), numbers

    def numbers_from(self, first: int, count: int) -> Array:
        keys = [key for key, _ in islice(self._records.scan(start=first.to_bytes(4)), count)]
        return np.frombuffer(b"".join(keys), ">u4").astype(np.int64)

    def add(self, numbers: Array, records: Sequence[Record], profiles: Sequence[bytes], *, newest: bool) -> None:
        """`newest` promises that the numbers rise and follow all stored ones."""
        for start in range(0, len(records), _AT_ONCE):
            some = records[start : start + _AT_ONCE]
            self._records.put_many(as_keys(numbers[start : start + _AT_ONCE]), list(map(_encode, some)), append=newest)
            self._note_columns(some)
        self.derive(numbers, records, profiles, newest=newest)

    def derive(self, numbers: Array, records: Sequence[Record], profiles: Sequence[bytes], *, newest: bool) -> None:
        self._profiles.put_many(as_keys(numbers), profiles, append=newest)
        self._toggle_names(numbers, records)

    def remove(self, numbers: Array, records: Sequence[Record]) -> list[bytes]:
        """Returns the profiles that they had here."""
        keys = as_keys(numbers)
        profiles = [bytes(view) for view in self._profiles.views(keys) if view]
        for key in keys:
            self._records.delete(key)
            self._profiles.delete(key)
            self._updates.delete(key)
        self._toggle_names(numbers, records)
        return profiles

    def _toggle_names(self, numbers: Array, records: Sequence[Record]) -> None:
        self._by_key.toggle(pack(_hashes([record.key for record in records]), numbers))
        if aliases := {at: record.alias for at, record in enumerate(records) if record.alias}:
            self._by_alias.toggle(pack(_hashes(aliases.values()), numbers[list(aliases)]))

    def note_updates(self, numbers: Array, next_record: int, changes: int) -> None:
        """An update keeps the record's number, which then no longer tells how recent the record is."""
        self._updates.put_many(as_keys(numbers), [_encode((next_record, changes))] * len(numbers))

    def write_order(self, numbers: Array) -> list[list[int]]:
        """For each record, something that sorts by when it was last written."""
        stamps = zip(numbers.tolist(), self._updates.views(as_keys(numbers)), strict=True)
        return [msgspec.msgpack.decode(view) if view else [number + 1, 0] for number, view in stamps]

    def grave(self, key: str) -> Version | None:
        """The version at which the record was deleted."""
        stored = self._graves.get(digest(key))
        return msgspec.msgpack.decode(stored) if stored else None

    def set_grave(self, key: str, version: Version) -> None:
        self._graves.put(digest(key), _encode(version))

    def columns(self) -> dict[int, str]:
        """Each column's name by its hash, in the order in which they first appeared."""
        places = sorted(msgspec.msgpack.decode(view) for _, view in self._facts.scan(_COLUMN))
        return {attribute_hash(name): name for _, name in places}

    def _note_columns(self, records: Sequence[Record]) -> None:
        for name in dict.fromkeys(chain.from_iterable([record.attributes for record in records])):
            key = _COLUMN + attribute_hash(name).to_bytes(4)
            if not self._facts.get(key) and len(self._facts) < _MOST_COLUMNS:
                self._facts.put(key, _encode((len(self._facts), name)))


def _hashes(names: Collection[str]) -> Array:
    return np.fromiter(map(crc32, map(str.encode, names)), np.int64, len(names))
