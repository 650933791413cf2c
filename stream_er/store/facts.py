"""The collection's counters, and how far its background work has come."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from stream_er.store.database import Store

_KEY = b"engine"


class Facts(msgspec.Struct):
    next_record: int = 0
    """A key keeps its *number* from its insert to its delete. Numbers are never reused."""
    next_entity: int = 1
    entities: int = 0
    """How many there are."""
    sequence: int = 0
    """Of the last event."""

    changes: int = 0
    """How many records, deletions and decisions have changed the collection."""
    decisions: int = 0
    trained_changes: int = 0
    """This and the next: the two counts above as the last training saw them."""
    trained_decisions: int = 0
    trained_records: int = 0

    model: int = 0
    """The model that scores."""
    pinned: bool = False
    incoming: int | None = None
    """A model whose index is being built. It holds the records numbered below `indexed`."""
    indexed: int = 0
    revisited: int = 0
    """The records from this number up to `revisit_end` still have links from an earlier model."""
    revisit_end: int = 0
    unsettled: list[int] = []
    """Large entities that are yet to be regrouped."""

    @property
    def rolling_out(self) -> bool:
        return self.incoming is not None or self.revisited < self.revisit_end


_decode = msgspec.msgpack.Decoder(Facts).decode


def read_facts(store: Store) -> Facts:
    stored = store["facts"].get(_KEY)
    return _decode(stored) if stored else Facts()


@contextmanager
def changing_facts(store: Store) -> Iterator[Facts]:
    facts = read_facts(store)
    yield facts
    store["facts"].put(_KEY, msgspec.msgpack.encode(facts))
