"""A shard: its share of the records, an index of those, and its answers to the lead's calls."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from stream_er.arrays import among, as_keys, distinct
from stream_er.batch import Batch
from stream_er.compiled import LOW, Array
from stream_er.engine import Engine
from stream_er.entities.regroup import Scope
from stream_er.errors import UnavailableError
from stream_er.index.candidates import block_entries
from stream_er.index.view import view_of
from stream_er.settings import Settings
from stream_er.sharding.calls import Call, Fetch, Linked, LookUp, Probe
from stream_er.sharding.former import Former
from stream_er.sharding.log import MARK, MODELS, RECORDS, Mark, decode_record, digest_of, encode, read_mark
from stream_er.store.changes import Applied
from stream_er.store.database import Entry, Store
from stream_er.store.facts import changing_facts, read_facts
from stream_er.store.postings import count_postings
from stream_er.text.profile import profiles

_PLACE = b"place"  # in the table `outbox`, which marks a store that only its worker may change
_INDEXED_AT_ONCE = 50_000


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
        self._store, self._number, self._shards = store, number, settings.shards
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
            self._store["outbox"].put(_PLACE, encode(Place(log)))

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
            self._replace(numbers, np.array(list(written), np.int64), made, indexed=place.has_index)
            self._store.restore(latest.items())
            place.offset, place.at_mark = offset, entries[-1][0] == MARK
            self._store["outbox"].put(_PLACE, encode(place))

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
                agrees = not is_lost and self._roll_out(mark)
            if is_lost:
                self._index_afresh(place, mark.model)
            self.step = mark.step if agrees else None
        return True

    def has_reached(self, step: int) -> bool:
        return self.step is not None and self.step >= step

    def answer(self, call: Call) -> bytes:
        assert self.has_reached(call.step)
        if isinstance(call, Probe):
            if call.step != self.step:
                raise UnavailableError("another lead has taken over")
            self._store.begin()
            try:
                return encode(self._probe(call))
            finally:
                self._store.abort()  # what the lead commits comes through the log
        with self._store.transaction(write=False):
            if isinstance(call, LookUp):
                return encode(self._engine.look_up(call.lookup, call.asked, call.argument).tolist())
            return encode(self._fetch(call))

    def _place(self) -> Place:
        return msgspec.msgpack.decode(self._store["outbox"].get(_PLACE) or encode({}), type=Place)

    def _is_own(self, numbers: Array) -> Array:
        own: Array = numbers % self._shards == self._number
        return own

    def _replace(self, gone: Array, numbers: Array, made: list[bytes], *, indexed: bool) -> None:
        """Take some records' profiles out, if they are there, and put others in."""
        table = self._store["profiles"]
        old = {
            number: bytes(view) for number, view in zip(gone.tolist(), table.views(as_keys(gone)), strict=True) if view
        }
        gone = np.array(list(old), np.int64)
        for key in as_keys(gone):
            table.delete(key)
        table.put_many(as_keys(numbers), made)
        if indexed and len(gone) + len(numbers):
            batch = Batch()
            batch.applied, batch.scope = Applied(numbers, made, [], gone, list(old.values()), []), Scope()
            self._engine.index(batch)

    def _index_afresh(self, place: Place, model: int) -> None:
        with self._store.transaction(), changing_facts(self._store) as facts:
            facts.model, facts.incoming, place.has_index = model, None, False
            self._store["outbox"].put(_PLACE, encode(place))
            for table in ("runs", "similar"):
                self._store[table].delete_under(b"")
        following = 0
        while not place.has_index:
            with self._store.transaction():
                if len(numbers := self._engine.records.numbers_from(following, _INDEXED_AT_ONCE)):
                    self._engine.rollout.index(model, numbers)
                    following = int(numbers[-1]) + 1
                else:
                    place.has_index = True
                    self._store["outbox"].put(_PLACE, encode(place))

    def _roll_out(self, mark: Mark) -> bool:
        """Take one piece of the way to the mark's indexes. Returns whether nothing was left to do."""
        facts, rollout = read_facts(self._store), self._engine.rollout
        is_behind = facts.model != mark.model
        wanted, end = (mark.model, LOW) if is_behind else (mark.incoming, mark.indexed)
        if facts.incoming == wanted and (wanted is None or facts.indexed >= end):
            return True
        with changing_facts(self._store) as facts:
            if facts.incoming != wanted:
                rollout.begin(facts, facts.model if wanted is None else wanted)
                return False
            numbers = self._engine.records.numbers_from(facts.indexed, min(end - facts.indexed, _INDEXED_AT_ONCE))
            if len(numbers := numbers[numbers < end]):
                rollout.index_incoming(facts, numbers)
            elif is_behind:
                rollout.switch(facts)
            else:
                facts.indexed = end
        return False

    def _probe(self, call: Probe) -> Linked:
        numbers, written, gone = (np.array(each, np.int64) for each in (call.numbers, call.written, call.gone))
        own = np.flatnonzero(self._is_own(numbers) & among(numbers, written))
        self._replace(gone[self._is_own(gone)], numbers[own], [call.profiles[at] for at in own.tolist()], indexed=True)
        batch = Batch()
        batch.view = view_of(numbers, call.profiles, self._engine.models[read_facts(self._store).model])
        batch.entries = block_entries(batch.view)
        links = self._engine.scored_links(batch, np.array(call.below, np.int64), inserted=False)
        linked = distinct(np.concatenate([links.a, links.b]))
        linked = linked[~among(linked, numbers)]
        held = {
            number: bytes(view or b"")
            for number, view in zip(linked.tolist(), self._engine.records.profiles(linked), strict=True)
        }
        return Linked(links.a.tolist(), links.b.tolist(), links.score.tolist(), held, batch.compared)

    def _fetch(self, call: Fetch) -> Sequence[bytes | memoryview]:
        numbers = np.array(call.numbers, np.int64)
        own = np.flatnonzero(self._is_own(numbers)).tolist()
        keys = as_keys(numbers[own])
        found: list[bytes | memoryview] = [view or b"" for view in self._store[call.table].views(keys)]
        # Even at the caller's step: its last commit may never have been published, and another in its place.
        for place, present in enumerate(self._store["records"].views(keys) if call.digests else ()):
            if digest_of(present) != (digest := call.digests[own[place]]):
                former = self._former.version(call.numbers[own[place]], digest)
                found[place] = profiles([decode_record(former)])[0] if former and call.table == "profiles" else former
        return found
