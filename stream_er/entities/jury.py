"""Whether two groups belong together, as judged by comparing the first few members of each."""

import math

import numpy as np

from stream_er.compiled import Array, kernel
from stream_er.matching.findings import EQUAL, Scratch
from stream_er.matching.lexicon import UNSEEN, WHOLE_RECORD
from stream_er.matching.score import Scorer, weigh
from stream_er.matching.table import Table

_WITNESSES = 3
"""The most times that a repeated conflict counts."""
_UNSEEN_CELLS = 61
JURY = 6
"""How many members speak for a group."""


def cells(scorer: Scorer) -> Array:
    """Room for `is_borne_out` to keep the best weight of each attribute."""
    return np.empty(len(scorer.weights) + _UNSEEN_CELLS, np.float32)


@kernel
def matches_all(strong: Array, groups: Array, a: int, b: int) -> bool:
    """One of the groups is a single record, with a match to each member who speaks for the other."""
    single, member = (a, b) if groups[a].size == 1 else (b, a)
    if groups[single].size > 1:
        return False
    for _ in range(min(groups[member].size, JURY)):
        pair = min(single, member) << 32 | max(single, member)
        place = np.searchsorted(strong, pair)
        if place == len(strong) or strong[place] != pair:
            return False
        member = groups[member].next
    return True


@kernel
def is_borne_out(
    table: Table,
    scorer: Scorer,
    threshold: float,
    groups: Array,
    a: int,
    b: int,
    score: float,
    space: Scratch,
    best: Array,
) -> bool:
    for slot in range(len(best)):
        best[slot] = -np.inf
    witnesses = min(groups[a].size, groups[b].size, _WITNESSES)
    belief, pairs, vetoes, ours = 0.0, 0, 0.0, a
    for _ in range(min(groups[a].size, JURY)):
        theirs = b
        for _ in range(min(groups[b].size, JURY)):
            pair_score, count = weigh(table, scorer, ours, theirs, space)
            for finding in space.findings[:count]:
                cell = np.int64(finding.slot)
                if cell == UNSEEN:  # attributes that the model has not seen share a slot
                    cell = len(scorer.weights) + table.values[finding.a].attribute % _UNSEEN_CELLS
                # Agreement in what everyone shares may weigh a little below zero, but is no conflict.
                weight = finding.weight / witnesses if finding.level == EQUAL and finding.weight < 0 else finding.weight
                best[cell] = max(best[cell], weight)
                vetoes += finding.cde * scorer.lexicon.slots[finding.slot].decisive
            belief, pairs = belief + 1 / (1 + math.exp(threshold - pair_score)), pairs + 1
            theirs = groups[theirs].next
        ours = groups[ours].next
    # A conflict that several records on each side repeat is no slip, so it counts once for each of them.
    pooled = float(best[WHOLE_RECORD])
    for weight in best[UNSEEN:]:
        pooled += 0 if weight == -np.inf else weight if weight > 0 else witnesses * weight
    if 2 * vetoes >= pairs:
        return False
    if score < threshold:
        return pooled >= threshold + 2
    return pooled >= threshold and belief >= 0.2 * pairs
