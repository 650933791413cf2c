"""Keeping a shard's profiles and indexes in line with its records and with the lead's models."""

import numpy as np

from stream_er.arrays import as_keys
from stream_er.batch import Batch
from stream_er.compiled import LOW, Array
from stream_er.engine import Engine
from stream_er.entities.regroup import Scope
from stream_er.sharding.log import Mark
from stream_er.store.changes import Applied
from stream_er.store.facts import changing_facts, read_facts

INDEXED_AT_ONCE = 50_000


def replace_profiles(engine: Engine, gone: Array, numbers: Array, made: list[bytes], *, indexed: bool) -> None:
    """Take some records' profiles out, if they are there, and put others in."""
    table = engine.store["profiles"]
    old = {number: bytes(view) for number, view in zip(gone.tolist(), table.views(as_keys(gone)), strict=True) if view}
    gone = np.array(list(old), np.int64)
    for key in as_keys(gone):
        table.delete(key)
    table.put_many(as_keys(numbers), made)
    if indexed and len(gone) + len(numbers):
        batch = Batch()
        batch.applied, batch.scope = Applied(numbers, made, [], gone, list(old.values()), []), Scope()
        engine.index(batch)


def roll_out(engine: Engine, mark: Mark) -> bool:
    """Take one piece of the way to the mark's indexes. Returns whether nothing was left to do."""
    facts, rollout = read_facts(engine.store), engine.rollout
    is_behind = facts.model != mark.model
    wanted, end = (mark.model, LOW) if is_behind else (mark.incoming, mark.indexed)
    if facts.incoming == wanted and (wanted is None or facts.indexed >= end):
        return True
    with changing_facts(engine.store) as facts:
        if facts.incoming != wanted:
            rollout.begin(facts, facts.model if wanted is None else wanted)
            return False
        numbers = engine.records.numbers_from(facts.indexed, min(end - facts.indexed, INDEXED_AT_ONCE))
        if len(numbers := numbers[numbers < end]):
            rollout.index_incoming(facts, numbers)
        elif is_behind:
            rollout.switch(facts)
        else:
            facts.indexed = end
    return False
