"""A collection at a glance."""

from msgspec import Struct

from stream_er.entities.graph import Graph
from stream_er.learning.rollout import Rollout
from stream_er.settings import Kind
from stream_er.store.database import Store
from stream_er.store.decisions import Decisions
from stream_er.store.facts import read_facts
from stream_er.store.records import Records


class AttributeStatus(Struct, frozen=True):
    name: str
    kind: Kind
    decisive: bool
    """A CDE in it rules a match out."""


class KeyStatus(Struct, frozen=True):
    key: str
    coverage: float
    """The share of the trainer's matches that it finds."""
    mean_block: float
    largest_block: int


class ShardStatus(Struct, frozen=True):
    number: int
    records: int
    postings: int
    store_bytes: int
    cpu_seconds: float
    """Since its process started."""


class Status(Struct, frozen=True):
    records: int
    entities: int
    decisions: int
    changes: int
    """How many records, deletions and decisions have changed the collection so far."""
    sequence: int
    settled: bool
    """The model has learned from all that is stored, and every record has been judged by it."""
    model: int
    pinned: bool
    held: int | None
    """The newest model, if it is held back."""
    cplus: int
    attributes: list[AttributeStatus]
    keys: list[KeyStatus]
    lag: int = 0
    """The input messages that a worker has yet to apply."""
    shards: list[ShardStatus] = []
    """Of a running collection that has more than one."""


def status_of(store: Store, rollout: Rollout) -> Status:
    facts = read_facts(store)
    model = rollout.models[facts.model]
    places = {column: place for place, column in enumerate(Records(store).columns())}
    attributes = sorted(model.attributes, key=lambda attribute: places.get(attribute.hash, 0))
    return Status(
        records=len(Records(store)),
        entities=len(Graph(store)),
        decisions=len(Decisions(store)),
        changes=facts.changes,
        sequence=facts.sequence,
        settled=not (facts.rolling_out or facts.unsettled or rollout.is_stale(facts)),
        model=facts.model,
        pinned=facts.pinned,
        held=next((info.number for info in rollout.models.list()[-1:] if info.held), None),
        cplus=model.cplus_size,
        attributes=[AttributeStatus(a.name, a.kind, a.decisive) for a in attributes],
        keys=[KeyStatus(model.describe(k), k.coverage, k.mean_block, k.largest_block) for k in model.keys],
    )
