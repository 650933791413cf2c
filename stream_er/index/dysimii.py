"""DySimII, the dynamic similarity-aware inverted index. A value is known by the hash of its attribute and text.

RI  value -> the records that hold it
BI  blocking key -> the distinct values in its block
SI  value -> the similar values in its blocks, with their similarity

A new value is compared once with its block; a known one only extends RI. A value's text is read from a record that
holds it, so the index keeps none, and a delete only has to leave RI. Any two values that are held and share a block
have been compared, unless the block is over the recipe's limit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cpdist

from stream_er.arrays import NOTHING, among, as_keys, cut, distinct, pack, run_starts, spans, tally, unpack
from stream_er.compiled import Array
from stream_er.index.view import View, load_view
from stream_er.matching.table import Table, value_rows
from stream_er.store.database import Store
from stream_er.store.postings import EVERY, Postings
from stream_er.store.records import Records
from stream_er.text.normalise import Shape

_SIMILAR = np.dtype([("value", "u4"), ("similarity", "f4")])


class Hits(NamedTuple):
    asked: Array
    """The position of the value that was looked up."""
    found: Array
    similarity: Array


def value_ids(table: Table) -> Array:
    return table.values["id"].astype(np.int64)


def stem_blocks(view: View) -> tuple[Array, Array]:
    """Pairs (position of a value, key of a block that it belongs to). A number has no stem but itself."""
    values = view.table.values
    worded = np.flatnonzero((values["shape"] == Shape.WORDS) & (values["end"] - values["start"] <= 100))
    return worded, values["stem"][worded]


def jaro_winkler(ours: list[str], theirs: list[str]) -> Array:
    return cpdist(ours, theirs, scorer=JaroWinkler.similarity)


class Recipe(NamedTuple):
    blocks: Callable[[View], tuple[Array, Array]] = stem_blocks
    measure: Callable[[list[str], list[str]], Array] = jaro_winkler
    least_similarity: float = 0.7
    block_limit: int = 32
    """The most values of a block that a new one is compared with, and the most that SI lists for a value."""


class DySimII:
    def __init__(self, store: Store, name: bytes, recipe: Recipe) -> None:
        self._records, self._recipe = Records(store), recipe
        self._ri, self._bi = Postings(store, name + b"ri"), Postings(store, name + b"bi")
        self._si, self.name = store["similar"], name

    def insert(self, view: View) -> None:
        ids = value_ids(view.table)
        positions, keys = self._recipe.blocks(view)
        memberships = distinct(pack(keys, ids[positions]))
        # A value that had lost its last record has missed the values that came meanwhile.
        is_held = np.zeros(len(memberships), bool)
        is_held[self._ri.find(unpack(memberships)[1], 4)[0]] = True
        is_member = self._bi.holds(memberships)
        self._ri.toggle(self._holdings(view, ids))
        self._bi.toggle(memberships[~is_member])
        self._remember(*self._compare_with_blocks(view, ids, memberships[~(is_member & is_held)]))

    def remove(self, view: View) -> None:
        self._ri.toggle(self._holdings(view, value_ids(view.table)))

    def drop(self) -> None:
        self._ri.drop()
        self._bi.drop()
        self._si.delete_under(self.name)

    def holders(self, ids: Array, limit: int = EVERY) -> tuple[Array, Array]:
        """Pairs (position of a value, number of a record that holds it)."""
        return self._ri.find(ids, limit)

    def holds(self, id: int, numbers: Array) -> Array:
        """Marks the records that hold a value."""
        return self._ri.holds(pack(np.full(len(numbers), id), numbers))

    def late_holders(self, ids: Array, numbers: Array, count: int) -> Array:
        """Those of the records whose value `count` or more held before them."""
        return unpack(self._ri.deeper_than(pack(ids, numbers), count))[1]

    def similar(self, view: View, positions: Array, *, inserted: bool = True) -> Hits:
        """For some of a view's values, the similar values in order; `asked` counts along `positions`."""
        ids = value_ids(view.table)
        return self._recall(ids[positions]) if inserted else self._work_out(view, ids, positions)

    def neighbours(
        self, view: View, positions: Array, bounds: Array, limit: int, *, inserted: bool = True, above: bool = False
    ) -> Hits:
        """For some of a view's values, the records that hold the same or a similar one, numbered just below a bound."""
        ids = value_ids(view.table)
        similar = self.similar(view, positions, inserted=inserted)
        asked = np.concatenate([np.arange(len(positions)), similar.asked])
        probes = pack(np.concatenate([ids[positions], similar.found]), bounds[asked])
        probe, numbers = (self._ri.after if above else self._ri.before)(probes, limit)
        similarity = np.concatenate([np.ones(len(positions), np.float32), similar.similarity])
        return Hits(positions[asked[probe]], numbers, similarity[probe])

    @staticmethod
    def _holdings(view: View, ids: Array) -> Array:
        return distinct(pack(ids, view.numbers[value_rows(view.table)]))

    def _compare_with_blocks(self, view: View, ids: Array, memberships: Array) -> Hits:
        """Each member's similar values among those of its block; `asked` holds the members' ids."""
        keys, members = unpack(memberships)
        asked, others = self._bi.find(keys, self._recipe.block_limit)
        ours, theirs = unpack(distinct(pack(members[asked], others)[members[asked] != others]))
        if not len(ours):
            return Hits(NOTHING, NOTHING, np.empty(0, np.float32))
        wanted = distinct(np.concatenate([ours, theirs]))
        texts = _texts(view.table, ids, wanted)
        if len(texts) < len(wanted):
            holders = self._ri.find(wanted[~among(wanted, np.array(sorted(texts)))], 2)[1]
            table = load_view(self._records, holders, view.model).table
            texts |= _texts(table, value_ids(table), wanted)
        similarity = self._recipe.measure(*([texts.get(id, "") for id in side.tolist()] for side in (ours, theirs)))
        alike = similarity >= self._recipe.least_similarity
        return Hits(ours[alike], theirs[alike], similarity[alike].astype(np.float32))

    def _work_out(self, view: View, ids: Array, positions: Array) -> Hits:
        """What `_recall` would give had the view been inserted."""
        members, keys = self._recipe.blocks(view)
        wanted = among(members, positions)
        hits = self._compare_with_blocks(view, ids, distinct(pack(keys[wanted], ids[members[wanted]])))
        return _spread(ids[positions], *tally(hits.asked), hits.found, hits.similarity)

    def _remember(self, ours: Array, theirs: Array, similarity: Array) -> None:
        if not len(ours):
            return
        owners = np.concatenate([ours, theirs])
        known = self._recall(touched := distinct(owners))
        pairs = pack(np.concatenate([owners, touched[known.asked]]), np.concatenate([theirs, ours, known.found]))
        order = pairs.argsort()
        order = order[run_starts(pairs[order])]
        # In a large block every newcomer meets the same few values, whose lists would grow without end.
        listed = unpack(pairs[order])[0]
        order = order[np.arange(len(order)) - listed.searchsorted(listed) < self._recipe.block_limit]
        owners, found = unpack(pairs[order])
        entries = np.empty(len(order), _SIMILAR)
        entries["value"], entries["similarity"] = (
            found,
            np.concatenate([similarity, similarity, known.similarity])[order],
        )
        self._si.put_many([self.name + key for key in as_keys(touched)], cut(entries, tally(owners)[1]))

    def _recall(self, ids: Array) -> Hits:
        owners = distinct(ids)
        if len(owners) > len(self._si):  # then it is quicker to see which values have a list at all
            listed = np.frombuffer(b"".join([key[-4:] for key, _ in self._si.scan(self.name)]), ">u4").astype(np.int64)
            owners = listed[among(listed, owners)]
        lists = [view or b"" for view in self._si.views(map(self.name.__add__, as_keys(owners)))]
        entries = np.frombuffer(b"".join(lists), _SIMILAR)
        lengths = np.fromiter(map(len, lists), np.int64, len(lists)) // _SIMILAR.itemsize
        return _spread(ids, owners, lengths, entries["value"].astype(np.int64), entries["similarity"])


def _spread(ids: Array, owners: Array, lengths: Array, found: Array, similarity: Array) -> Hits:
    """Gives each id the list of its equal among the sorted `owners`."""
    if not len(found):
        return Hits(NOTHING, NOTHING, similarity)
    asked = np.flatnonzero(among(ids, owners))
    owner = owners.searchsorted(ids[asked])
    places = spans((lengths.cumsum() - lengths)[owner], lengths[owner])
    return Hits(asked.repeat(lengths[owner]), found[places], similarity[places])


def _texts(table: Table, ids: Array, wanted: Array) -> dict[int, str]:
    held, positions = unpack(np.sort(pack(ids, np.arange(len(ids)))))
    chosen = np.flatnonzero(run_starts(held))
    chosen = chosen[among(held[chosen], wanted)]
    values = table.values.take(positions[chosen])
    lengths = values["end"] - values["start"]
    pieces = cut(table.chars[spans(values["start"], lengths)], lengths)
    return {id: piece.decode("utf-16-le", "replace") for id, piece in zip(held[chosen].tolist(), pieces, strict=True)}
