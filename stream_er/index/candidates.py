"""One model's index: DySimII over the stem keys, and the blocks of its learned keys."""

import numpy as np

from stream_er.arrays import distinct, pack, unpack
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
        """Distinct pairs (number in the view, number of a candidate). `below` bounds each row's candidates."""
        probes = entries
        if (below != view.numbers).any():
            keys, numbers = unpack(entries)
            probes = pack(keys, below[view.rows(numbers)])
        probe, mates = self._blocks.before(probes, block_limit(view.model))

        positions, rows = selective_values(view), value_rows(view.table)
        hits = self.values.neighbours(view, positions, below[rows[positions]], BLOCK_LIMIT, inserted=inserted)
        pairs = [pack(entries[probe], mates), pack(view.numbers[rows[hits.asked]], hits.found)]
        return unpack(distinct(np.concatenate(pairs)))


def selective_values(view: View) -> Array:
    """The positions of the values that are looked up in DySimII."""
    values = view.table.values
    return np.flatnonzero(view.model.selective[values["slot"]] & (values["word"] < values["word_end"]))


def block_entries(view: View) -> Array:
    return key_entries(view.table, view.model.plan, np.arange(len(view.numbers)), view.numbers)
