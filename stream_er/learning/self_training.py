"""Learning weights and C+ from a sample that has no labels.

A model that is fitted to its own verdicts learns nothing, or drifts. So each round's labels come from more than the
scores: from the boundary that the scores' distribution shows, from whole entities, which overrule single pairs, from
rivals in the other source, from CDEs and from users' decisions.
Every round is anchored to the prior, not to the last.
"""

from typing import NamedTuple

import numpy as np

from stream_er.compiled import Array
from stream_er.entities.cluster import WEAK_MARGIN, Links, cluster
from stream_er.entities.regroup import source_rules
from stream_er.learning.calibration import HOPELESS, find_boundary, find_drift
from stream_er.learning.cplus import grow_cplus
from stream_er.learning.examples import Examples
from stream_er.learning.placeholders import mark_placeholders, stand_ins
from stream_er.learning.refit import refit
from stream_er.learning.soundness import mark_decisive
from stream_er.matching.findings import (
    CDE,
    PARTLY,
)
from stream_er.matching.lexicon import WHOLE_RECORD
from stream_er.matching.model import Model
from stream_er.matching.table import Table, tabulate
from stream_er.settings import Settings

_ROUNDS = 2


class Lesson(NamedTuple):
    model: Model
    table: Table
    a: Array
    b: Array
    scores: Array
    matched: Array
    """For each pair, whether the model puts it in one entity."""
    entities: Array
    """A label for each row."""
    decided: Links


def self_train(profiles: list[bytes], table: Table, model: Model, pairs: Links, settings: Settings) -> Lesson:
    """The scores of `pairs` are infinite where a user has decided, and 0 elsewhere."""
    uses_cde, learns = "cde" not in settings.without, "self-training" not in settings.without
    examples = Examples(table, model, pairs)
    if len(marked := stand_ins(table, model, examples)):
        model = mark_placeholders(model, marked)
        table = tabulate(profiles, model.lexicon)
        examples = Examples(table, model, pairs)
    if uses_cde:
        model = mark_decisive(table, examples, model)
        examples = examples.under(model) if model.lexicon.slots["decisive"].any() else examples
    weights = model.scorer.weights.astype(float)
    if not uses_cde:
        weights[:, CDE] = 0
    if learns:
        weights[WHOLE_RECORD, PARTLY] -= find_boundary(table, model, examples, weights, settings.link)
    prior = weights.copy()
    hopeful = (examples.linear_scores(prior) > HOPELESS) | examples.decided
    examples = examples.under(model).only(hopeful)
    entities = group(table, model, examples, weights, settings)

    if learns and uses_cde:
        # A nickname in a decisive attribute never gets into a match, so a match but for the veto will do.
        but_for_veto = not settings.link and examples.linear_scores(prior) > 0
        matches = (entities[examples.a] == entities[examples.b]) | but_for_veto
        grown, stale = grow_cplus(table, model, examples, matches, entities, examples.verdicts > 0)
        if grown.cplus != model.cplus:
            model, examples = grown, examples.under(grown, stale)
            entities = group(table, model, examples, weights, settings)
    for _ in range(_ROUNDS if learns else 0):
        if (fitted := refit(table, model, examples, entities, weights, prior, settings)) is None:
            break
        weights = fitted
        if settings.link:
            weights[WHOLE_RECORD, PARTLY] -= find_boundary(table, model, examples, weights, link=True)
        else:
            weights[WHOLE_RECORD, PARTLY] -= find_drift(table, model, examples, weights, prior)
        entities = group(table, model, examples, weights, settings)
    model = model.but(weights=tuple(map(tuple, weights.round(3).tolist())))
    matched, decided = entities[examples.a] == entities[examples.b], examples.pairs.only(examples.decided)
    return Lesson(model, table, examples.a, examples.b, examples.scores(weights), matched, entities, decided)


def group(table: Table, model: Model, examples: Examples, weights: Array, settings: Settings) -> Array:
    scores = examples.scores(weights) + examples.verdicts
    kept = (scores >= -WEAK_MARGIN) | examples.decided
    links = Links(examples.a[kept], examples.b[kept], scores[kept].astype(np.float32))
    scorer = model.scorer._replace(weights=weights.astype(np.float32))
    return cluster(table, scorer, links, 0.0, source_rules(table, settings)).group
