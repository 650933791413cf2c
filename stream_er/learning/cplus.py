"""Growing C+ from matches. It is rebuilt for each model, so a wrong match or a deleted record does not stay in it."""

import numpy as np

from stream_er.arrays import among, distinct, pack, tally, unpack
from stream_er.compiled import Array, kernel
from stream_er.learning.examples import Examples
from stream_er.matching.cde import may_testify
from stream_er.matching.findings import Scratch, scratch
from stream_er.matching.lexicon import word_pair
from stream_er.matching.model import Model
from stream_er.matching.phrases import SHORT_VALUE
from stream_er.matching.score import Scorer, weigh
from stream_er.matching.table import Table, value_rows, word_values

_LEAST_ENTITIES = 3
"""So that a match has two others to vouch for it."""
_LEAST_SHARE = 0.25
_LEAST_SURPRISE = 8.0
_MOST_PER_MATCH = 24
_SIGHTING = np.dtype([("pair", "i8"), ("a", "i8"), ("b", "i8"), ("match", "i8"), ("rarity", "f8")])


def grow_cplus(
    table: Table, model: Model, examples: Examples, matches: Array, entities: Array, decided: Array
) -> tuple[Model, Array]:
    """Adds the word pairs of `decided` matches, and those that recur in `matches` far more than by chance.

    `entities` labels the rows. Two brothers' names recur too, but only as often as the names do.
    Also marks the examples that may now be found to differ less.
    """
    clashing = examples.total(examples.findings["cde"]) > 0
    chosen = np.concatenate([np.flatnonzero(clashing & decided), np.flatnonzero(clashing & matches & ~decided)])[
        :30_000
    ]
    seen = np.empty(len(chosen) * _MOST_PER_MATCH, _SIGHTING)
    seen = seen[: _collect(table, model.scorer, examples.a[chosen], examples.b[chosen], scratch(), seen)]
    entity = entities[examples.a[chosen]][seen["match"]]

    def in_entities(*hashes: Array) -> tuple[Array, Array]:
        return tally(unpack(distinct(np.concatenate([pack(side, entity) for side in hashes])))[0])

    pairs, together = in_entities(seen["pair"])
    words, alone = in_entities(seen["a"], seen["b"])
    count = together[pairs.searchsorted(seen["pair"])]
    share = count / np.minimum(alone[words.searchsorted(seen["a"])], alone[words.searchsorted(seen["b"])])
    recurs = (count >= _LEAST_ENTITIES) & (share >= _LEAST_SHARE)
    recurs &= count * (np.log(share) + seen["rarity"]) >= _LEAST_SURPRISE
    added = seen[recurs | decided[chosen][seen["match"]]]
    cplus = distinct(np.concatenate([np.frombuffer(model.cplus, np.uint64), pack(added["pair"], 1)]))
    holds = _holders(table, distinct(np.concatenate([added["a"], added["b"]])))
    return model.but(cplus=cplus.tobytes()), holds[examples.a] & holds[examples.b]


def _holders(table: Table, sighted: Array) -> Array:
    """Marks the rows with one of these words in a value that is short enough to testify."""
    values, owners = table.values, word_values(table)
    is_short = values["word_end"] - values["word"] <= SHORT_VALUE
    is_sighted = among(table.words["spelling"] ^ values["attribute"][owners], sighted) & is_short[owners]
    return np.bincount(value_rows(table)[owners[is_sighted]], minlength=len(table.rows)) > 0


@kernel
def _collect(table: Table, scorer: Scorer, a: Array, b: Array, space: Scratch, seen: Array) -> int:
    """Lists the pairs of vocabulary words that each match leaves unexplained."""
    count = 0
    for match in range(len(a)):
        stop = count + _MOST_PER_MATCH
        for finding in space.findings[: weigh(table, scorer, a[match], b[match], space)[1] - 1]:
            ours, theirs = table.values[finding.a], table.values[finding.b]
            if max(ours.word_end - ours.word, theirs.word_end - theirs.word) > SHORT_VALUE:
                continue
            for x in table.words[ours.word : ours.word_end]:
                for y in table.words[theirs.word : theirs.word_end]:
                    if count < stop and may_testify(x) and may_testify(y):
                        sighting = seen[count]
                        sighting.pair, sighting.match = word_pair(ours.attribute, x.spelling, y.spelling), match
                        sighting.a, sighting.b = x.spelling ^ ours.attribute, y.spelling ^ ours.attribute
                        sighting.rarity = min(x.spelling_rarity, y.spelling_rarity)
                        count += 1
    return count
