"""One model's index: DySimII over the stem keys, and the blocks of its learned keys."""

import numpy as np

from stream_er.arrays import among, distinct, pack, unpack
from stream_er.blocking.keys import key_entries
from stream_er.compiled import Array
from stream_er.index.dysimii import DySimII, Recipe
from stream_er.index.view import View
from stream_er.matching.model import PRIOR_KEYS, Model
from stream_er.matching.table import value_rows
from stream_er.store.database import Store
from stream_er.store.postings import Postings

BLOCK_LIMIT = 32
"""A record meets this many of a block's records: those that came just before it."""


def block_limit(model: Model) -> int:
    """A small collection can afford more. Its learned keys are broader, and would make results depend on the order.

    The prior's keys are broader still, and may have to serve through a flood of records.
    """
    if PRIOR_KEYS[0] in model.keys or not model.records:
        return BLOCK_LIMIT
    return min(max(400_000 // model.records, BLOCK_LIMIT), 4 * BLOCK_LIMIT)


class Index:
    def __init__(self, store: Store, model_number: int, recipe: Recipe | None = None, values_name: bytes = b"") -> None:
        name = b"%d/" % model_number
        self.values = DySimII(store, values_name or name, recipe or Recipe())
        self.borrows_values = False
        """Another model's index keeps the same DySimII up to date, so this one leaves it alone."""
        self._blocks = Postings(store, name + b"blocks")

    def insert(self, view: View) -> Array:
        """Returns the view's `block_entries`, which `candidates` needs next."""
        entries = block_entries(view)
        self._blocks.toggle(entries)
        if not self.borrows_values:
            self.values.insert(view)
        return entries

    def remove(self, view: View) -> None:
        self._blocks.toggle(block_entries(view))
        if not self.borrows_values:
            self.values.remove(view)

    def drop(self) -> None:
        self._blocks.drop()
        if not self.borrows_values:
            self.values.drop()

    def block_mates(self, entries: Array) -> Array:
        """The records that come just before these entries in their blocks."""
        return self._blocks.before(entries, BLOCK_LIMIT)[1]

    def candidates(self, view: View, entries: Array, below: Array, *, inserted: bool = True) -> tuple[Array, Array]:
        """Distinct pairs (number in the view, number of a candidate).

        A row whose `below` is not its own number also meets the records that follow it, as those would have met it.
        """
        limit, positions = block_limit(view.model), selective_values(view)
        owners = view.numbers[value_rows(view.table)]

        def meet(entries: Array, positions: Array, above: bool) -> list[Array]:
            probe, mates = (self._blocks.after if above else self._blocks.before)(entries, limit)
            hits = self.values.neighbours(
                view, positions, owners[positions], BLOCK_LIMIT, inserted=inserted, above=above
            )
            return [pack(entries[probe], mates), pack(owners[hits.asked], hits.found)]

        pairs = meet(entries, positions, False)
        if len(old := view.numbers[below != view.numbers]):
            pairs += meet(entries[among(unpack(entries)[1], old)], positions[among(owners[positions], old)], True)
        return unpack(distinct(np.concatenate(pairs)))


def selective_values(view: View) -> Array:
    """The positions of the values that are looked up in DySimII."""
    values = view.table.values
    return np.flatnonzero(view.model.selective[values["slot"]] & (values["word"] < values["word_end"]))


def block_entries(view: View) -> Array:
    return key_entries(view.table, view.model.plan, np.arange(len(view.numbers)), view.numbers)
