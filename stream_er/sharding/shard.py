"""A shard: it follows its log, and can answer the lead's calls whenever it agrees with a mark."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from stream_er.arrays import as_keys
from stream_er.engine import Engine
from stream_er.errors import UnavailableError
from stream_er.settings import Settings
from stream_er.sharding.answering import answer
from stream_er.sharding.calls import Call, Probe
from stream_er.sharding.former import Former
from stream_er.sharding.indexing import INDEXED_AT_ONCE, replace_profiles, roll_out
from stream_er.sharding.log import MARK, MODELS, RECORDS, decode_record, encode, read_mark
from stream_er.store.database import Entry, Store
from stream_er.store.facts import changing_facts, read_facts
from stream_er.store.postings import count_postings
from stream_er.text.profile import profiles

_PLACE = b"place"  # in the table `outbox`, which marks a store that only its worker may change


class Place(Struct):
    """How far a shard has come."""

    log: str = ""
    """Tells its log from another of the same name."""
    offset: int = 0
    at_mark: bool = True
    has_index: bool = False
    """Until it has, records are only stored: the model to index them by is known at the end of the log."""


class Shard:
    """Its facts name the indexes that it has, and the lead's last mark those that it should have."""

    def __init__(self, store: Store, settings: Settings, number: int) -> None:
        self._store, self._number = store, number
        self._engine, self._former = Engine(store, settings), Former()
        self.step: int | None = None
        """Of the mark that it agrees with, if any. Only then can it answer."""

    def place(self) -> Place:
        with self._store.transaction(write=False):
            return self._place()

    def start_afresh(self, log: str) -> None:
        self.step = None
        with self._store.transaction():
            self._store.clear()
            self._save(Place(log))

    def counts(self) -> tuple[int, int]:
        """Its records and its postings."""
        with self._store.transaction(write=False):
            return len(self._engine.records), count_postings(self._store)

    def follow(self, entries: Sequence[Entry], offset: int) -> None:
        """Apply the next entries of its log, which may end anywhere. `offset` is the one that follows them."""
        self.step = None
        with self._store.transaction():
            place, facts = self._place(), read_facts(self._store)
            latest = dict(entries)
            in_use = {MODELS + b"i" + number.to_bytes(4) for number in (facts.model, facts.incoming) if number}
            place.has_index &= all(latest.get(key, True) for key in in_use)
            changed = {int.from_bytes(key[1:]): value for key, value in latest.items() if key[:1] == RECORDS}
            numbers = np.array(sorted(changed), np.int64)
            self._former.keep(zip(numbers.tolist(), self._store["records"].views(as_keys(numbers)), strict=True))
            if len(latest) < len(entries):
                superseded = [(key, value) for key, value in entries if key[:1] == RECORDS and value != latest[key]]
                self._former.keep((int.from_bytes(key[1:]), value) for key, value in superseded)
            written = {number: value for number in numbers.tolist() if (value := changed[number])}
            made = profiles(list(map(decode_record, written.values())))
            replace_profiles(self._engine, numbers, np.array(list(written), np.int64), made, indexed=place.has_index)
            self._store.restore(latest.items())
            place.offset, place.at_mark = offset, entries[-1][0] == MARK
            self._save(place)

    def catch_up(self) -> bool:
        """Bring its indexes in line with the last mark. Returns False if it holds other records than the mark says.

        Only for the end of the log: further back, compaction has left marks without the entries that they speak of.
        """
        while self.step is None:
            with self._store.transaction():
                place, mark = self._place(), read_mark(self._store)
                if not place.at_mark:
                    break
                if len(self._engine.records) != mark.records.get(self._number, 0):
                    return False
                facts = read_facts(self._store)
                is_lost = not place.has_index or mark.model not in (facts.model, facts.incoming)
                agrees = not is_lost and roll_out(self._engine, mark)
            if is_lost:
                self._index_afresh(place, mark.model)
            self.step = mark.step if agrees else None
        return True

    def has_reached(self, step: int) -> bool:
        return self.step is not None and self.step >= step

    def answer(self, call: Call) -> bytes:
        assert self.has_reached(call.step)
        if isinstance(call, Probe) and call.step != self.step:
            raise UnavailableError("another lead has taken over")
        return answer(self._engine, self._number, self._former, call)

    def _place(self) -> Place:
        return msgspec.msgpack.decode(self._store["outbox"].get(_PLACE) or encode({}), type=Place)

    def _save(self, place: Place) -> None:
        self._store["outbox"].put(_PLACE, encode(place))

    def _index_afresh(self, place: Place, model: int) -> None:
        with self._store.transaction(), changing_facts(self._store) as facts:
            facts.model, facts.incoming, place.has_index = model, None, False
            self._save(place)
            for table in ("runs", "similar"):
                self._store[table].delete_under(b"")
        following = 0
        while not place.has_index:
            with self._store.transaction():
                if len(numbers := self._engine.records.numbers_from(following, INDEXED_AT_ONCE)):
                    self._engine.rollout.index(model, numbers)
                    following = int(numbers[-1]) + 1
                else:
                    place.has_index = True
                    self._save(place)
