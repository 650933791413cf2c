"""A shard's answers to the lead's calls. None of them changes its store."""

from collections.abc import Sequence

import numpy as np

from stream_er.arrays import among, as_keys, distinct
from stream_er.batch import Batch
from stream_er.compiled import Array
from stream_er.engine import Engine
from stream_er.index.candidates import block_entries
from stream_er.index.view import view_of
from stream_er.sharding.calls import Call, Fetch, Linked, LookUp, Probe
from stream_er.sharding.former import Former
from stream_er.sharding.indexing import replace_profiles
from stream_er.sharding.log import decode_record, digest_of, encode
from stream_er.store.facts import read_facts
from stream_er.text.profile import profiles


def answer(engine: Engine, shard: int, former: Former, call: Call) -> bytes:
    if isinstance(call, Probe):
        engine.store.begin()
        try:
            return encode(_probe(engine, shard, call))
        finally:
            engine.store.abort()  # what the lead commits comes through the log
    with engine.store.transaction(write=False):
        if isinstance(call, LookUp):
            return encode(engine.look_up(call.lookup, call.asked, call.argument).tolist())
        return encode(_fetch(engine, shard, former, call))


def _probe(engine: Engine, shard: int, call: Probe) -> Linked:
    numbers, written, gone = (np.array(each, np.int64) for each in (call.numbers, call.written, call.gone))
    own = np.flatnonzero(_is_own(engine, shard, numbers) & among(numbers, written))
    made = [call.profiles[at] for at in own.tolist()]
    replace_profiles(engine, gone[_is_own(engine, shard, gone)], numbers[own], made, indexed=True)
    batch = Batch()
    batch.view = view_of(numbers, call.profiles, engine.models[read_facts(engine.store).model])
    batch.entries = block_entries(batch.view)
    links = engine.scored_links(batch, np.array(call.below, np.int64), inserted=False)
    linked = distinct(np.concatenate([links.a, links.b]))
    linked = linked[~among(linked, numbers)]
    held = {
        number: bytes(view or b"")
        for number, view in zip(linked.tolist(), engine.records.profiles(linked), strict=True)
    }
    return Linked(
        links.a.tolist(), links.b.tolist(), links.score.tolist(), held, batch.crowded.tolist(), batch.compared
    )


def _fetch(engine: Engine, shard: int, former: Former, call: Fetch) -> Sequence[bytes | memoryview]:
    numbers = np.array(call.numbers, np.int64)
    own = np.flatnonzero(_is_own(engine, shard, numbers)).tolist()
    keys = as_keys(numbers[own])
    found: list[bytes | memoryview] = [view or b"" for view in engine.store[call.table].views(keys)]
    # Even at the caller's step: its last commit may never have been published, and another in its place.
    for place, present in enumerate(engine.store["records"].views(keys) if call.digests else ()):
        if digest_of(present) != (digest := call.digests[own[place]]):
            old = former.version(call.numbers[own[place]], digest)
            found[place] = profiles([decode_record(old)])[0] if old and call.table == "profiles" else old
    return found


def _is_own(engine: Engine, shard: int, numbers: Array) -> Array:
    own: Array = numbers % engine.settings.shards == shard
    return own
