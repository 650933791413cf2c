"""From findings to log-odds. A pair's score is the sum of its findings' weights."""

import math
from typing import NamedTuple

import numpy as np

from stream_er.compiled import Array, Item, inlined, kernel, prefetch
from stream_er.matching.compare import compare
from stream_er.matching.findings import (
    CDE,
    COVERAGE,
    FINDING,
    OTHER_CODE,
    RARITY,
    SHARED_CODE,
    SIMILARITY,
    Scratch,
    scratch,
)
from stream_er.matching.lexicon import Lexicon
from stream_er.matching.table import WORD, Table
from stream_er.threads import in_threads, thread_count

VETO = -100.0
"""What a clear CDE in a decisive attribute adds: more than any agreement makes up for."""
_PAIRS_PER_THREAD, _MOST_COPIED = 1000, 64 << 20


class Scorer(NamedTuple):
    lexicon: Lexicon
    weights: Array
    """By slot and feature. The whole record always has the level PARTLY, whose weight is thus the prior odds."""


class Findings(NamedTuple):
    pair: Array
    """For each finding, the position of its pair."""
    items: Array


def probability(score: float) -> float:
    return 1 / (1 + math.exp(-max(score, -700)))


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def score_pairs(table: Table, scorer: Scorer, a: Array, b: Array) -> Array:
    scores = np.empty(len(a), np.float32)
    # A comparison writes on the words, so each further thread needs a copy, which has to pay.
    threads = thread_count(len(a), _PAIRS_PER_THREAD + len(table.rows) // 3) if table.words.nbytes < _MOST_COPIED else 1

    def score_part(number: int) -> None:
        part = slice(len(a) * number // threads, len(a) * (number + 1) // threads)
        own = table._replace(words=table.words.view(np.uint8).copy().view(WORD)) if number else table
        _score_each(own, scorer, a[part], b[part], scratch(), scores[part])

    in_threads(score_part, threads)
    return scores


def examine_pairs(table: Table, scorer: Scorer, a: Array, b: Array) -> Findings:
    """What `score_pairs` adds up."""
    values = table.rows["value_end"] - table.rows["value"]
    most = int(np.minimum(values[a], values[b]).sum()) + len(a)
    found = Findings(np.empty(most, np.int64), np.empty(most, FINDING))
    count = _examine_each(table, scorer, a, b, scratch(), found)
    return Findings(found.pair[:count], found.items[:count])


@kernel
def weigh(table: Table, scorer: Scorer, a: int, b: int, space: Scratch) -> tuple[float, int]:
    """The pair's score, and the number of findings left in `space`."""
    count = compare(table, scorer.lexicon, a, b, space)
    return reweigh(scorer, space.findings[:count]), count


@inlined
def reweigh(scorer: Scorer, findings: Array) -> float:
    """Gives each finding its weight, and returns their sum."""
    score = 0.0
    for finding in findings:
        finding.weight = _weight(finding, scorer.weights[finding.slot])
        if finding.cde == 1 and scorer.lexicon.slots[finding.slot].decisive:
            finding.weight += VETO
        score += finding.weight
    return score


@kernel
def _weight(finding: Item, weights: Array) -> float:
    return float(
        weights[finding.level]
        + weights[RARITY] * finding.rarity
        + weights[SIMILARITY] * finding.similarity
        + weights[COVERAGE] * finding.coverage
        + weights[CDE] * finding.cde
        + weights[SHARED_CODE] * finding.shared_code
        + weights[OTHER_CODE] * finding.other_code
    )


@kernel
def _score_each(table: Table, scorer: Scorer, a: Array, b: Array, space: Scratch, scores: Array) -> None:
    for pair in range(len(a)):
        # A candidate lies anywhere in the table, and waiting for memory would take longer than comparing.
        prefetch(table.rows, b[min(pair + 8, len(a) - 1)])
        _prefetch_row(table, table.rows[b[min(pair + 4, len(a) - 1)]])
        following = table.rows[b[min(pair + 2, len(a) - 1)]]
        if following.value < following.value_end:
            prefetch(table.chars, table.values[following.value].start)
            prefetch(table.chars, table.values[following.value_end - 1].end)
        scores[pair] = weigh(table, scorer, a[pair], b[pair], space)[0]


@inlined
def _prefetch_row(table: Table, row: Item) -> None:
    for value in range(row.value, row.value_end):
        prefetch(table.values, value)
    for word in range(row.word, min(row.word_end, row.word + 32)):
        prefetch(table.words, word)


@kernel
def _examine_each(table: Table, scorer: Scorer, a: Array, b: Array, space: Scratch, found: Findings) -> int:
    total = 0
    for pair in range(len(a)):
        for at in range(weigh(table, scorer, a[pair], b[pair], space)[1]):
            found.pair[total], found.items[total] = pair, space.findings[at]
            total += 1
    return total
