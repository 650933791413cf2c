"""The pairs whose answers teach the model most.

A question is the strongest pair between two entities, or the weakest match that one depends on. It is worth more the
less sure the model is and the larger the entities are, and less for each earlier question with the same findings.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from stream_er.arrays import distinct, pack, run_starts, tally, unpack
from stream_er.compiled import Array, mix_all
from stream_er.engine import Engine
from stream_er.entities.cluster import Links
from stream_er.index.view import View
from stream_er.learning.boundary import first_links
from stream_er.learning.neighbours import nearest_pairs
from stream_er.matching.score import examine_pairs, log_odds
from stream_er.methods.matchers import Matcher
from stream_er.queries.answers import Question
from stream_er.queries.comparisons import comparisons
from stream_er.queries.lookup import load, members, rounded_probability
from stream_er.store.facts import read_facts

_WINDOW = 25_000
"""Questions come from this many records and those linked to them. Each decision moves the window on."""
_SHORTLIST = 3000
_OVERRULED = 0.5
"""A pair that its entities have overruled is in doubt, as if it were at most this far from the threshold."""
_REPEAT = 0.5
"""What a question loses, in log-odds of doubt, for each chosen one with the same findings."""


def review(engine: Engine, count: int) -> list[Question]:
    matcher, view, pairs = _pairs(engine)
    entities = engine.graph.nodes(view.numbers).entities
    telling = _telling(pairs, entities)
    bars = np.full(len(telling.a), log_odds(engine.settings.threshold))
    if engine.settings.link:
        bars = np.maximum(bars, _rivals(view, entities, pairs, telling))
    doubts = _doubts(telling, bars, entities)
    shortlist = (-doubts).argsort(kind="stable")[:_SHORTLIST]
    pairs, doubts = telling.only(shortlist), doubts[shortlist]

    questions = []
    for at in islice(_open(engine, view, entities, pairs, _varied(view, pairs, doubts)), count):
        numbers = view.numbers[[pairs.a[at], pairs.b[at]]]
        a, b = members(engine, numbers)
        lines = comparisons(engine, matcher, view, *numbers.tolist())
        questions.append(Question(a, b, a.entity == b.entity, rounded_probability(float(pairs.score[at])), lines))
    return questions


def _pairs(engine: Engine) -> tuple[Matcher, View, Links]:
    """Stored links, and near pairs that no key may have found, by row. Decided ones score infinitely."""
    facts = read_facts(engine.store)
    first = facts.decisions * _WINDOW % facts.next_record if len(engine.records) > _WINDOW else 0
    window = engine.records.numbers_from(first, _WINDOW)
    window = np.concatenate([window, engine.records.numbers_from(0, _WINDOW - len(window))])
    nodes = engine.graph.neighbourhoods(distinct(window))
    others = nodes.edges["other"].astype(np.int64)
    matcher, view = load(engine, np.concatenate([window, others]))
    ours, theirs = view.rows(nodes.owners), view.rows(others)
    linked = pack(np.minimum(ours, theirs), np.maximum(ours, theirs))
    near = pack(*nearest_pairs(view.table, 4, 400, link=engine.settings.link))
    pairs = distinct(np.concatenate([linked, near]))
    a, b = unpack(pairs)
    scores = matcher.score(view, a, b)
    decided = np.isinf(nodes.edges["score"])
    scores[pairs.searchsorted(linked[decided])] = nodes.edges["score"][decided]
    return matcher, view, Links(a, b, scores)


def _telling(pairs: Links, entities: Array) -> Links:
    """Those that an answer could change an entity through."""
    inner = pairs.only(entities[pairs.a] == entities[pairs.b])
    inner = inner.only(first_links(inner.a, inner.b, inner.score, len(entities)))

    outer = pairs.only(entities[pairs.a] != entities[pairs.b])
    ours, theirs = entities[outer.a], entities[outer.b]
    between = pack(np.minimum(ours, theirs), np.maximum(ours, theirs))
    order = np.lexsort((-outer.score, np.isfinite(outer.score), between))  # one decision speaks for both entities
    outer = outer.only(order[run_starts(between[order])])
    telling = Links(*map(np.concatenate, zip(inner, outer, strict=True)))
    return telling.only(np.isfinite(telling.score))


def _rivals(view: View, entities: Array, pairs: Links, telling: Links) -> Array:
    """For each telling pair, the best score that either record has with another entity in the other's source."""
    sources = view.table.rows["source"]
    ours, theirs = np.concatenate([pairs.a, pairs.b]), np.concatenate([pairs.b, pairs.a])
    contests, scores = pack(ours, sources[theirs]), np.tile(pairs.score, 2)
    order = np.lexsort((-scores, contests))
    contests, scores, suitors = contests[order], scores[order], entities[theirs[order]]
    rivals = np.full(len(telling.a), -np.inf)
    for asked, other in ((telling.a, telling.b), (telling.b, telling.a)):
        contest = pack(asked, sources[other])
        best = contests.searchsorted(contest)
        best += suitors[best] == entities[other]
        exists = contests.take(best, mode="wrap") == contest
        rivals = np.maximum(rivals, np.where(exists, scores.take(best, mode="wrap"), -np.inf))
    return rivals


def _doubts(pairs: Links, bars: Array, entities: Array) -> Array:
    """Higher the nearer a pair is to the score that it must beat, and the more pairs its answer settles."""
    inner = entities[pairs.a] == entities[pairs.b]
    listed, sizes = tally(entities)
    ours, theirs = (sizes[listed.searchsorted(entities[rows])] for rows in (pairs.a, pairs.b))
    reach = np.log(np.where(inner, ours - 1, ours * theirs))
    # The best of many pairs between two entities scores well by chance.
    margins = pairs.score - bars - np.where(inner, 0, 2 * reach)
    distances = np.minimum(np.abs(margins), np.where(inner == (margins > 0), np.inf, _OVERRULED))
    doubts: Array = reach - distances
    return doubts


def _varied(view: View, pairs: Links, doubts: Array) -> list[int]:
    """Positions of pairs, the most worthwhile first."""
    pair, findings = examine_pairs(view.table, view.model.scorer, pairs.a, pairs.b)
    kinds = mix_all(findings["slot"], findings["level"] + 100 * (findings["cde"] > 0))
    patterns = np.bincount(pair, kinds, len(doubts)).tolist()
    repeats: Counter[float] = Counter()
    worth = {}
    for at in np.argsort(-doubts, kind="stable").tolist():
        worth[at] = doubts[at] - _REPEAT * repeats[patterns[at]]
        repeats[patterns[at]] += 1
    return sorted(worth, key=worth.__getitem__, reverse=True)


def _open(engine: Engine, view: View, entities: Array, pairs: Links, order: list[int]) -> Iterator[int]:
    """Leaves out what decisions imply. An entity is asked about once, so no answer settles a later question."""
    asked: set[int] = set()
    for at in order:
        rows = [pairs.a[at], pairs.b[at]]
        a, b = engine.records.keys(view.numbers[rows])
        if asked.isdisjoint(entities[rows].tolist()) and b not in engine.decisions.implied(a, lambda _: True):
            asked.update(entities[rows].tolist())
            yield at
