"""What queries ask of an index. Each answer is a set of integers, so those of several shards can be joined."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from stream_er.arrays import distinct
from stream_er.compiled import LOW, Array
from stream_er.index.candidates import BLOCK_LIMIT, Index, block_entries, selective_values
from stream_er.index.dysimii import DySimII, value_ids
from stream_er.index.view import View, view_of
from stream_er.matching.model import Model

Lookup = Literal["block mates", "near", "holders", "reaching"]
_SEEDS, _MOST_INTERSECTED = 20_000, 16


def asked_view(profiles: list[bytes], model: Model) -> View:
    """Of records that are asked about. They are numbered later than all that are stored."""
    return view_of(np.arange(LOW + 1 - len(profiles), LOW + 1), profiles, model)


def _block_mates(index: Index, asked: View, _: int) -> Array:
    return index.block_mates(block_entries(asked))


def _near(index: Index, asked: View, count: int) -> Array:
    """A record's candidates, and `count` records that share the most with it."""
    candidates = index.candidates(asked, block_entries(asked), asked.numbers, inserted=False)[1]
    return np.concatenate([candidates, _sharing_most(index.values, asked, count)])


def _holders(index: Index, asked: View, _: int) -> Array:
    return distinct(index.values.holders(distinct(value_ids(asked.table)))[1])


def _reaching(index: Index, asked: View, number: int) -> Array:
    """The positions of the values through which DySimII leads to the record of this number."""
    positions = selective_values(asked)
    hits = index.values.neighbours(asked, positions, np.full(len(positions), number + 1), 1, inserted=False)
    return distinct(hits.asked[hits.found == number])


LOOKUPS: dict[Lookup, Callable[[Index, View, int], Array]] = {
    "block mates": _block_mates,
    "near": _near,
    "holders": _holders,
    "reaching": _reaching,
}


def _sharing_most(index: DySimII, asked: View, count: int) -> Array:
    """The records that hold the rarest choice of the asked values, or of values similar to them."""
    values, ids = asked.table.values, value_ids(asked.table)
    positions = distinct(np.argsort(-values["rarity"], kind="stable")[:_MOST_INTERSECTED])
    similar = index.similar(asked, positions, inserted=False)
    wanted = np.concatenate([ids[positions], similar.found])
    owners = np.concatenate([positions, positions[similar.asked]])
    worth = values["rarity"][owners] * np.concatenate([np.ones(len(positions)), 0.8 * similar.similarity])

    # The more values a record gives, the likelier it is that its blocks have found whatever there is.
    depth = max(4 * _SEEDS >> 2 * len(positions), 2 * BLOCK_LIMIT)
    held, numbers = index.holders(wanted, depth)
    seeds = distinct(numbers)
    shares = np.zeros((len(positions), len(seeds)), np.float32)
    np.maximum.at(shares, (positions.searchsorted(owners)[held], seeds.searchsorted(numbers)), worth[held])
    # A very common value lists only its latest holders, so the others' holders are looked up under it.
    for at in np.flatnonzero(np.bincount(held, minlength=len(wanted))[: len(positions)] >= depth):
        shares[at, index.holds(wanted[at], seeds)] = worth[at]
    best: Array = seeds[shares.sum(axis=0).argsort(kind="stable")[-count:]]
    return best
