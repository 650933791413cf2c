"""The engine of a sharded collection. Whatever needs the index, it asks of the shards."""

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_er.arrays import among, distinct, pack, run_starts
from stream_er.batch import Batch
from stream_er.compiled import Array
from stream_er.engine import Engine
from stream_er.entities.cluster import Links
from stream_er.index.lookups import Lookup
from stream_er.index.view import view_of
from stream_er.learning.rollout import Rollout
from stream_er.settings import Settings
from stream_er.sharding.calls import Fetch, Linked, LookUp, Probe, Send
from stream_er.sharding.log import MARK, MODELS, divide, encode, read_mark, write_mark
from stream_er.sharding.stubs import Stubs
from stream_er.store.database import Entry, Store
from stream_er.store.facts import read_facts

_decode_linked = msgspec.msgpack.Decoder(Linked).decode


class _Pacing(Rollout):
    """Shards build and drop their indexes as the marks tell them to."""

    def __init__(self, store: Store, settings: Settings, send: Send) -> None:
        super().__init__(store, settings)
        self._send = send

    def _index_beside(self, number: int, serving: int, numbers: Array) -> None:
        # Waits for the piece before, or the marks would race ahead and the next probe wait for a whole index.
        self._send(encode(Fetch(read_mark(self._store).step, "profiles", [])))

    def _drop_index(self, number: int, kept: int) -> None:
        """The lead has none."""


class LeadEngine(Engine):
    records: Stubs

    def __init__(self, store: Store, settings: Settings, send: Send) -> None:
        super().__init__(store, settings)
        self._send = send
        self.records, self.rollout = Stubs(store, settings.shards, send), _Pacing(store, settings, send)

    def index(self, batch: Batch) -> None:
        batch.probes = distinct(np.concatenate([batch.scope.new, batch.scope.rematched, batch.scope.revisited]))

    def scored_links(self, batch: Batch, below: Array, *, inserted: bool = True) -> Links:
        applied, numbers = batch.applied, batch.probes.tolist()
        profiles = dict(zip(applied.numbers.tolist(), applied.profiles, strict=True))
        stored = batch.probes[~among(batch.probes, applied.numbers)]
        profiles.update(
            zip(stored.tolist(), (bytes(view or b"") for view in self.records.profiles(stored)), strict=True)
        )
        probe = Probe(
            read_mark(self.store).step,
            numbers,
            [profiles[number] for number in numbers],
            below.tolist(),
            applied.numbers.tolist(),
            applied.gone.tolist(),
        )
        a, b, scores, crowded = [], [], [], []
        for part in map(_decode_linked, self._send(encode(probe)) if numbers else ()):
            a += part.a
            b += part.b
            scores += part.scores
            crowded += part.crowded
            profiles.update(part.profiles)
            batch.compared += part.compared
        batch.crowded = distinct(np.array(crowded, np.int64))
        known, model = sorted(profiles), self.models[read_facts(self.store).model]
        batch.view = view_of(np.array(known, np.int64), [profiles[number] for number in known], model)

        links = Links(np.array(a, np.int64), np.array(b, np.int64), np.array(scores, np.float32))
        pairs = pack(links.a, links.b)
        order = pairs.argsort()
        return links.only(order[run_starts(pairs[order])])  # two updated records are each found by the other's shard

    def look_up(self, lookup: Lookup, asked: list[bytes], argument: int = 0) -> Array:
        answers = self._send(encode(LookUp(read_mark(self.store).step, lookup, asked, argument)))
        return distinct(np.array([item for answer in answers for item in msgspec.msgpack.decode(answer)], np.int64))

    def journals(self) -> list[list[Entry]]:
        facts, last = read_facts(self.store), read_mark(self.store)
        mark = replace(last, model=facts.model, incoming=facts.incoming, indexed=facts.indexed)
        if mark != last or any(key == MARK or key[:1] == MODELS for key, _ in self.store.journal or ()):
            write_mark(self.store, replace(mark, step=last.step + 1))
        return divide(super().journals()[0], self.settings.shards)

    def _derive(self, numbers: Array) -> None:
        self.records.derive_again(numbers)
