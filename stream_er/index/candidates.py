"""One model's index: DySimII over the stem keys, and the blocks of its learned keys."""

from typing import NamedTuple

import numpy as np

from stream_er.arrays import NOTHING, among, distinct, pack, unpack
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
CROWD = 1024
_MET_IN_CROWD = 2
"""What a record meets in each of its blocks, once one of them holds a `CROWD` before it.

That is enough to chain true copies together. Among so many namesakes, a few more would seldom be the right ones.
"""


def block_limit(model: Model, records: int) -> int:
    """A small collection can afford more. Its learned keys are broader, and would make results depend on the order.

    The prior's keys are broader still, and may have to serve through a flood of records.
    """
    if PRIOR_KEYS[0] in model.keys or not model.records:
        return BLOCK_LIMIT
    return min(max(400_000 // max(model.records, records), BLOCK_LIMIT), 4 * BLOCK_LIMIT)


def _has_learned_keys(model: Model) -> bool:
    return model.method == "default" and bool(model.keys) and PRIOR_KEYS[0] not in model.keys


class _Probes(NamedTuple):
    """What some of a view's records look up."""

    entries: Array
    positions: Array
    """Of selective values, with the numbers of their `owners`."""
    owners: Array

    def only(self, numbers: Array, *, inverted: bool = False) -> "_Probes":
        entries, values = (among(owners, numbers) != inverted for owners in (unpack(self.entries)[1], self.owners))
        return _Probes(self.entries[entries], self.positions[values], self.owners[values])


class Index:
    def __init__(self, store: Store, model_number: int, recipe: Recipe | None = None, values_name: bytes = b"") -> None:
        name = b"%d/" % model_number
        self.values = DySimII(store, values_name or name, recipe or Recipe())
        self.borrows_values = False
        """Another model's index keeps the same DySimII up to date, so this one leaves it alone."""
        self._blocks, self._records = Postings(store, name + b"blocks"), store["records"]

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

    def crowded(self, view: View, entries: Array) -> Array:
        """The numbers of the view's records that have a `CROWD` before them in some block."""
        if not _has_learned_keys(view.model):  # then large blocks are nothing unusual
            return NOTHING
        positions = selective_values(view)
        late = [unpack(self._blocks.deeper_than(entries, CROWD))[1]]
        if len(positions):
            owners = view.numbers[value_rows(view.table)[positions]]
            late.append(self.values.late_holders(view.table.values["id"][positions], owners, CROWD))
        return distinct(np.concatenate(late))

    def candidates(
        self, view: View, entries: Array, below: Array, *, inserted: bool = True, crowded: Array = NOTHING
    ) -> tuple[Array, Array]:
        """Distinct pairs (number in the view, number of a candidate).

        A row whose `below` is not its own number also meets the records that follow it, as those would have met it.
        """
        limit, positions = block_limit(view.model, len(self._records)), selective_values(view)
        owners, old = view.numbers[value_rows(view.table)], view.numbers[below != view.numbers]
        probes = _Probes(entries, positions, owners[positions])

        def meet(probes: _Probes, limit: int, above: bool) -> list[Array]:
            probe, mates = (self._blocks.after if above else self._blocks.before)(probes.entries, limit)
            hits = self.values.neighbours(
                view, probes.positions, probes.owners, min(limit, BLOCK_LIMIT), inserted=inserted, above=above
            )
            return [pack(probes.entries[probe], mates), pack(owners[hits.asked], hits.found)]

        pairs = meet(probes.only(crowded, inverted=True) if len(crowded) else probes, limit, False)
        if len(crowded):
            pairs += meet(probes.only(crowded), _MET_IN_CROWD, False)
        if len(old):
            pairs += meet(probes.only(old), limit, True)
        return unpack(distinct(np.concatenate(pairs)))


def selective_values(view: View) -> Array:
    """The positions of the values that are looked up in DySimII."""
    values = view.table.values
    return np.flatnonzero(view.model.selective[values["slot"]] & (values["word"] < values["word_end"]))


def block_entries(view: View) -> Array:
    return key_entries(view.table, view.model.plan, np.arange(len(view.numbers)), view.numbers)
