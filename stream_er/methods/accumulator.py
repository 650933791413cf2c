"""DySimII's accumulator. A query adds 1 to each record that holds one of its values, and the stored similarity to each
that holds a similar one. Two records match if the sum, per attribute of the fuller one, reaches the cut-off.

As published, nothing is weighted by frequency and nothing bounds the cost of a common value.
"""

from collections.abc import Callable

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from stream_er.arrays import NOTHING, among, distinct, pack, run_starts, unpack
from stream_er.blocking.keys import key_entries, plan
from stream_er.compiled import Array, kernel, mix_all
from stream_er.index.dysimii import Recipe, jaro_winkler, stem_blocks, value_ids
from stream_er.index.view import View
from stream_er.matching.lexicon import FIRST_SLOT, UNSEEN
from stream_er.matching.table import Table, value_rows
from stream_er.methods.shares import ROUNDING, ShareMatcher, Shares, facing_values
from stream_er.settings import Measure
from stream_er.store.database import Store
from stream_er.store.postings import EVERY

_RESULTS_AT_ONCE = 1 << 20


def edit_similarity(ours: list[str], theirs: list[str]) -> Array:
    return cpdist(ours, theirs, scorer=Levenshtein.normalized_similarity)


def bigram_similarity(ours: list[str], theirs: list[str]) -> Array:
    """Dice's coefficient, with the first and the last letter as bigrams too."""
    grams = {text: set(zip(f" {text}", f"{text} ", strict=True)) for text in {*ours, *theirs}}
    pairs = zip(map(grams.__getitem__, ours), map(grams.__getitem__, theirs), strict=True)
    return np.array([2 * len(a & b) / (len(a) + len(b)) for a, b in pairs])


MEASURES: dict[Measure, tuple[Callable[[list[str], list[str]], Array], float]] = {
    "jaro-winkler": (jaro_winkler, 0.7),
    "edit": (edit_similarity, 0.5),
    "ngram": (bigram_similarity, 0.4),
}
"""Each with the least similarity that SI keeps: a little below that of one wrong letter in three."""


def key_blocks(view: View) -> tuple[Array, Array]:
    """The model holds one key for each attribute, in their order. An attribute that it has not seen goes by stems."""
    values, rows = view.table.values, value_rows(view.table)
    positions, keys = stem_blocks(view)
    unseen = values["slot"][positions] == UNSEEN
    entries = [pack(keys[unseen], positions[unseen])]
    for slot, key in enumerate(view.model.keys, FIRST_SLOT):
        held = np.flatnonzero(values["slot"] == slot)
        keys, positions = unpack(key_entries(view.table, plan([key]), rows[held], held))
        entries.append(pack(mix_all(slot, keys), positions))
    keys, positions = unpack(np.concatenate(entries))
    return positions, keys


class Accumulator(ShareMatcher):
    comparisons = ("equal", "similar")

    def __init__(self, store: Store, model_number: int, measure: Measure) -> None:
        super().__init__(store, model_number, Recipe(key_blocks, *MEASURES[measure], block_limit=EVERY))

    def insert(self, view: View) -> Array:
        self.values.insert(view)
        return NOTHING

    def remove(self, view: View) -> None:
        self.values.remove(view)

    def candidates(
        self, view: View, entries: Array, below: Array, *, inserted: bool = True, crowded: Array = NOTHING
    ) -> tuple[Array, Array]:
        """The records whose sum may be enough: `shares` decides, since it knows how full they are."""
        positions = np.arange(len(view.table.values))
        similar = self.values.similar(view, positions, inserted=inserted)
        rows = value_rows(view.table)[np.concatenate([positions, similar.asked])]
        ids = np.concatenate([value_ids(view.table), similar.found])
        weights = np.concatenate([np.ones(len(positions), np.float32), similar.similarity])
        order, wanted = rows.argsort(kind="stable"), distinct(ids)
        value, holders = self.values.holders(wanted)
        lists = (rows[order].searchsorted(np.arange(len(below) + 1)), wanted.searchsorted(ids[order]), weights[order])
        postings = (value.searchsorted(np.arange(len(wanted) + 1)), holders)
        needed = (view.model.cutoff - 2 * ROUNDING) * _attribute_counts(view.table)

        sums = np.zeros(holders.max(initial=0) + 1, np.float32)
        results, found, row = np.empty((len(sums) + _RESULTS_AT_ONCE, 2), np.int64), [pack(NOTHING, NOTHING)], 0
        while row < len(below):
            row, count = _accumulate(row, lists, postings, below, needed, sums, results)
            found.append(pack(view.numbers[results[:count, 0]], results[:count, 1]))
        return unpack(np.sort(np.concatenate(found)))

    def shares(self, view: View, a: Array, b: Array) -> Shares:
        facing, ids = facing_values(view.table, a, b), value_ids(view.table)
        equal = ids[facing.ours] == ids[facing.theirs]
        similar = self.values.similar(view, distinct(facing.ours[~equal]))
        stored = pack(distinct(facing.ours[~equal])[similar.asked], similar.found)  # sorted, as SI is
        wanted = pack(facing.ours, ids[facing.theirs])
        similarity, is_stored = equal.astype(float), among(wanted, stored)
        similarity[is_stored] = similar.similarity[stored.searchsorted(wanted[is_stored])]

        # Of two lists, the closest values count.
        attributes = view.table.values["attribute"][facing.ours]
        places = pack(facing.pair, attributes)
        best = np.lexsort((-similarity, places))[run_starts(places)]
        best = best[similarity[best] > 0]
        counts = _attribute_counts(view.table)
        share = similarity[best] / np.maximum(counts[a], counts[b])[facing.pair[best]]
        return Shares(facing.pair[best], attributes[best], share, 1 - equal[best])


def _attribute_counts(table: Table) -> Array:
    rows = value_rows(table)
    return np.bincount(rows[run_starts(pack(rows, table.values["attribute"]))], minlength=len(table.rows))


@kernel
def _accumulate(
    row: int,
    lists: tuple[Array, Array, Array],
    postings: tuple[Array, Array],
    below: Array,
    needed: Array,
    sums: Array,
    results: Array,
) -> tuple[int, int]:
    """Queries the rows from `row` on, while `results` has room. Returns the next row and the number of results."""
    (starts, values, weights), (offsets, holders), count = lists, postings, 0
    while row < len(below) and count + len(sums) <= len(results):
        for at in range(starts[row], starts[row + 1]):
            for other in holders[offsets[values[at]] : offsets[values[at] + 1]]:
                if other >= below[row]:
                    break
                sums[other] += weights[at]
        for at in range(starts[row], starts[row + 1]):
            for other in holders[offsets[values[at]] : offsets[values[at] + 1]]:
                if other >= below[row]:
                    break
                if sums[other] >= needed[row] and sums[other] > 0:
                    results[count, 0], results[count, 1] = row, other
                    count += 1
                sums[other] = 0
        row += 1
    return row, count
