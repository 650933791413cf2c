"""Moving the scores, so that zero is where matches begin."""

import numpy as np

from stream_er.compiled import Array
from stream_er.learning.boundary import first_links, kin_boundary, rival_boundary, tail_boundary
from stream_er.learning.examples import Examples
from stream_er.learning.soundness import tells_apart, unheard
from stream_er.matching.findings import (
    PARTLY,
)
from stream_er.matching.lexicon import WHOLE_RECORD
from stream_er.matching.model import Model
from stream_er.matching.table import Table

HOPELESS = -12.0
_SLACK = 0.08


def find_boundary(table: Table, model: Model, examples: Examples, weights: Array, link: bool) -> float:
    scores = examples.scores(weights)
    if link:
        return rival_boundary(examples.a, examples.b, scores, table.rows["source"])
    first = first_links(examples.a, examples.b, scores, len(table.rows))
    boundary = tail_boundary(scores[first])
    telling = tells_apart(examples, model)[examples.slot]
    agreeing, clashing = telling & (examples.level < PARTLY), telling & examples.conflict
    if 3 * np.sum(agreeing & examples.related) < np.sum(clashing & examples.related):  # relatives far outnumber matches
        rest = (scores - examples.vetoes)[examples.pair] - examples.weigh(weights)
        return max(boundary, kin_boundary(rest[agreeing], rest[clashing]))
    # Where records say little, duplicates hide in the tail. Many near-identical pairs show that they are there.
    alike = first & (examples.findings["similarity"][examples.slot == WHOLE_RECORD] > 0.85) & (scores > HOPELESS)
    alike &= ~unheard(examples, model)
    alike &= examples.total(examples.weigh(weights) * (examples.slot != WHOLE_RECORD)) > 0  # not just in what all share
    if alike.sum() < max(5, 0.01 * len(table.rows)):
        return max(boundary, 0)
    surest = float(np.quantile(scores[alike], 0.15))
    return float(np.clip(boundary, min(surest - 6, 0), max(surest - 1, 0)))


def find_drift(table: Table, model: Model, examples: Examples, weights: Array, prior: Array) -> float:
    """How far the boundary has moved. Training may change which pairs match, but hardly how many: it has no way to
    know better, unless users tell it."""
    heard = ~unheard(examples, model)
    before, after = (
        scores[first_links(examples.a, examples.b, scores, len(table.rows)) & heard]
        for scores in map(examples.scores, (prior, weights))
    )
    growth = _SLACK + 0.003 * examples.decided.sum()
    shrinkage = growth if heard.all() else 0.5  # with relatives about, the first boundary lets many of them in
    least, most = round(np.sum(before > 0) * (1 - shrinkage)), round(np.sum(before > 0) * (1 + growth))
    ranked = np.concatenate([[np.inf], np.sort(after)[::-1], [-np.inf]])
    lowest, highest = ranked[min(most, len(after)) + 1] + 0.01, ranked[np.clip(least, 0, len(after))] - 0.01
    return float(np.clip(0, lowest, highest))
