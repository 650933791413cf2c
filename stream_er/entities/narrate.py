"""A regrouping as events: first what ended, then what moved, then what began."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice, repeat

import numpy as np

from stream_er.arrays import among, distinct, pack, run_starts
from stream_er.compiled import Array
from stream_er.entities.cluster import Links
from stream_er.entities.graph import entity_id
from stream_er.entities.regroup import Outcome
from stream_er.events import Add, Cause, Delete, Event, Evidence, Match, Merge, Split, Unmatch
from stream_er.index.view import View
from stream_er.matching.evidence import WHOLE, Columns
from stream_er.matching.score import probability
from stream_er.store.changes import Applied
from stream_er.store.facts import Facts
from stream_er.store.records import Records

Explain = Callable[[View, Columns, Array, Array], list[list[Evidence]]]
_BY_RECORD: Cause = "record"
_KEYS_PER_EVENT = 80  # the longest keys, with every byte escaped, still fit in a Kafka message


class Narrator:
    def __init__(
        self,
        records: Records,
        facts: Facts,
        explain: Explain,
        applied: Applied,
        outcome: Outcome,
        time: float,
        cause: Cause,
    ):
        self._records, self._facts, self._applied, self._outcome = records, facts, applied, outcome
        self._explain, self._time, self._cause = explain, time, cause
        self._sequence = count(facts.sequence + 1)
        self._moved = np.flatnonzero((outcome.before != outcome.after) & (outcome.before > 0) & (outcome.after > 0))

        self._keys = dict(zip(applied.gone.tolist(), applied.gone_keys, strict=True))
        self._keys.update(zip(applied.numbers.tolist(), applied.keys, strict=True))
        named = distinct(np.concatenate([*outcome.made[:2], *outcome.ended[:2], outcome.numbers[self._moved]]))
        named = named[~among(named, applied.numbers) & ~among(named, applied.gone)]
        self._keys.update(zip(named.tolist(), records.keys(named), strict=True))

        # In a batch of both, what happens to an entity that lost a record is put down to the delete.
        self._deleted = outcome.numbers[outcome.after == 0]
        self._bereft = set(outcome.before[outcome.after == 0].tolist())

    def events(self) -> list[Event]:
        outcome, time = self._outcome, self._time
        told: list[Event] = [*self._links(Unmatch, outcome.ended, outcome.before)]
        told += [
            Delete(next(self._sequence), time, "delete", self._keys[number], entity_id(entity))
            for number, entity in zip(
                self._deleted.tolist(), self._entities(self._deleted, outcome.before), strict=True
            )
        ]
        told += self._moves()
        keys, entities = self._applied.keys, map(entity_id, self._entities(self._applied.numbers, outcome.after))
        told += map(Add, islice(self._sequence, len(keys)), repeat(time), repeat(_BY_RECORD), keys, entities)
        told += self._links(Match, outcome.made, outcome.after)
        self._facts.sequence += len(told)
        return told

    def _entities(self, numbers: Array, entities: Array) -> list[int]:
        listed: list[int] = entities[self._outcome.numbers.searchsorted(numbers)].tolist()
        return listed

    def _cause_in(self, entity: int) -> Cause:
        return "delete" if entity in self._bereft else self._cause

    def _moves(self) -> Iterator[Event]:
        if not len(self._moved):
            return
        outcome = self._outcome
        routes = pack(outcome.before[self._moved], outcome.after[self._moved])
        merging = among(routes, pack(outcome.identities.absorbed, outcome.identities.successors))
        order = np.lexsort((routes, merging))  # splits first: after its merge an id is not used again
        starts = np.flatnonzero(run_starts(routes[order]))
        for movers in np.split(order, starts[1:]):
            first = self._moved[movers[0]]
            origin, destination = int(outcome.before[first]), int(outcome.after[first])
            keys = [self._keys[number] for number in outcome.numbers[self._moved[movers]].tolist()]
            kind = Merge if merging[movers[0]] else Split
            for start in range(0, len(keys), _KEYS_PER_EVENT):
                head = next(self._sequence), self._time, self._cause_in(origin)
                yield kind(*head, entity_id(origin), entity_id(destination), keys[start : start + _KEYS_PER_EVENT])

    def _links(self, kind: type[Match] | type[Unmatch], links: Links, entities: Array) -> Iterable[Event]:
        if not len(links.a):
            return ()
        view, held = self._outcome.view, self._entities(links.a, entities)
        exist = ~(among(links.a, self._deleted) | among(links.b, self._deleted))
        reasons = self._explain(view, self._records.columns, view.rows(links.a[exist]), view.rows(links.b[exist]))
        if not exist.all():
            given = iter(reasons)
            reasons = [next(given) if both_exist else [] for both_exist in exist.tolist()]
        scores = links.score.astype(float)
        if kind is Unmatch:  # what the pair scores now
            scores[:] = [sum(item.weight for item in why) if why else -np.inf for why in reasons]
        for at in np.flatnonzero(scores == np.inf).tolist():
            reasons[at].append(Evidence(WHOLE, "decided to be the same", 0))
        return map(
            kind,
            islice(self._sequence, len(held)),
            repeat(self._time),
            map(self._cause_in, held) if self._bereft else repeat(self._cause),
            map(self._keys.__getitem__, links.b.tolist()),
            map(self._keys.__getitem__, links.a.tolist()),
            np.round(list(map(probability, scores.tolist())), 6).tolist(),
            map(entity_id, held),
            repeat(self._facts.model),
            reasons,
        )
