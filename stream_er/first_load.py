"""Filling an empty collection in one pass: store all, train once, and match once. It makes no events."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from stream_er.arrays import NOTHING
from stream_er.batch import Batch
from stream_er.compiled import Array
from stream_er.engine import Engine
from stream_er.entities.regroup import Scope
from stream_er.index.view import load_view
from stream_er.records import Decision, Record
from stream_er.store.facts import read_facts

Progress = Callable[[str, int, int], None]
"""Told the step in hand, and how many of its records are done out of how many; a total of 0 is unknown."""
_STORED_AT_ONCE = 4_000  # few enough to stay in the processor's cache
_MATCHED_AT_ONCE = 1_000_000


def load(
    engine: Engine, records: Iterator[Record], decisions: Sequence[Decision], progress: Progress
) -> tuple[list[str], Array]:
    """Returns the key of each record given, and the entity of each record stored."""
    keys: list[str] = []
    while some := list(islice(records, _STORED_AT_ONCE)):
        progress("storing", len(keys), 0)
        engine.intake(Batch(some))
        keys += [record.key for record in some]
    engine.intake(decided := Batch(decisions=decisions))
    total, entities = len(engine.records), NOTHING
    progress("training", 0, total)
    engine.rollout.propose(engine.train())
    engine.rollout.adopt_at_once()
    serving = read_facts(engine.store).model
    for start in range(0, total, _MATCHED_AT_ONCE):
        progress("matching", start, total)
        part = Batch()
        part.probes = np.arange(start, min(start + _MATCHED_AT_ONCE, total))
        part.applied, part.scope = decided.applied, Scope(new=part.probes)
        part.view = load_view(engine.records, part.probes, engine.models[serving])
        part.entries = engine.rollout.matcher(serving).insert(part.view)
        engine.match(part)
        del part.entries, part.candidates  # their memory can serve the last stage
        engine.group(part)
        entities = part.outcome.after if part.outcome else NOTHING
    return keys, entities if total <= _MATCHED_AT_ONCE else engine.graph.nodes(np.arange(total)).entities
