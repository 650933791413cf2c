"""From a stored collection to a model."""

import math

import numpy as np

from stream_er.arrays import among, distinct, pack, tally, unpack
from stream_er.entities.cluster import Links
from stream_er.learning.census import take_census
from stream_er.learning.examples import Examples
from stream_er.learning.key_choice import choose_keys
from stream_er.learning.models import Models
from stream_er.learning.neighbours import nearest_pairs
from stream_er.learning.rollout import Trained, is_established
from stream_er.learning.sample import draw_sample, with_decided
from stream_er.learning.self_training import Lesson, group, self_train
from stream_er.learning.soundness import mark_coded
from stream_er.matching.model import Model
from stream_er.matching.table import Table, tabulate
from stream_er.methods.training import train_method
from stream_er.settings import Settings
from stream_er.store.database import Store
from stream_er.store.decisions import Decisions
from stream_er.store.facts import read_facts
from stream_er.store.records import Records

_PAIRS = 160_000
_POSTINGS = 24_000_000


def train(store: Store, records: Records, settings: Settings) -> Trained:
    facts = read_facts(store)
    if settings.method != "default":
        return Trained(train_method(store, settings).encode(), len(records), facts.changes, facts.decisions, 0.0)
    sample, regrouped = draw_sample(records), 0.0
    model = take_census(sample, list(records.columns().values()), settings.kinds, len(records)) if sample else Model()
    if model.attributes:
        # A sample's duplicates dwindle with the square of its share, so it grows with the root of the collection.
        studied = sample[: max(16_000, int(56 * math.sqrt(len(records))))]
        studied, decided = with_decided(studied, records, Decisions(store))
        table = tabulate(studied, model.lexicon)
        if not settings.link:  # there the best of several rivals wins, so a near model number can be given credit
            model = mark_coded(table, model)
        lesson = self_train(studied, table, model, _pairs(table, decided, settings.link), settings)
        model = choose_keys(lesson, learned="learned-keys" not in settings.without)
        if is_established(present := Models(store, Model())[facts.model], len(records)):
            regrouped = _share_regrouped(studied, lesson, present, settings)
    return Trained(model.encode(), len(records), facts.changes, facts.decisions, regrouped)


def _pairs(table: Table, decided: Links, link: bool) -> Links:
    size = len(table.rows)
    near = pack(*nearest_pairs(table, min(max(_PAIRS // size, 4), 30), min(_POSTINGS // size, 1500), link=link))
    a, b = unpack(near[~among(near, np.sort(pack(decided.a, decided.b)))])
    return Links(*map(np.concatenate, zip(decided, (a, b, np.zeros(len(a))), strict=True)))


def _share_regrouped(studied: list[bytes], lesson: Lesson, present: Model, settings: Settings) -> float:
    """Of the entities that the present model finds in the sample, the share that the new one does not."""
    table = tabulate(studied, present.lexicon)
    examples = Examples(table, present, _pairs(lesson.table, lesson.decided, settings.link))
    before = group(table, present, examples, present.scorer.weights, settings)
    both, sizes = tally(pack(before, lesson.entities))
    old, new = unpack(both)
    intact = (sizes == np.bincount(before)[old]) & (sizes == np.bincount(lesson.entities)[new])
    return round(1 - int(intact.sum()) / len(distinct(before)), 4)
