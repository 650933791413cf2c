"""Putting a stream through the engine in scratch state, and measuring how well and how fast it is matched.

Batches are cut and models are trained by count, never by the clock, so the same stream gives the same entities.
"""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_er.batch import Batch
from stream_er.collector import collector_paused
from stream_er.errors import ContradictionError, InputError
from stream_er.evaluation.replay_pairs import Candidates, survey, worst_mistakes
from stream_er.evaluation.replay_results import Latency, Point, Replay, Speed
from stream_er.evaluation.scores import by_key, score
from stream_er.events import Add, Event, assignments
from stream_er.first_load import Progress
from stream_er.records import Change, Decision, Record
from stream_er.resolver import Resolver
from stream_er.settings import Settings
from stream_er.store.facts import read_facts

_POINTS, _WARM_UP = 24, 200


class _Stream:
    """Applies batches as a worker does, and keeps what a consumer of the events would know."""

    def __init__(self, resolver: Resolver, truth: Mapping[str, str]) -> None:
        self._resolver, self._engine = resolver, resolver.engine
        self.entities: dict[str, str] = {}
        self.first_entities: dict[str, str] = {}
        self.candidates = Candidates(truth)
        self.timings: list[tuple[int, float]] = []
        """Each batch's size and seconds."""
        self.trainings, self.training_seconds, self.rejected = 0, 0.0, 0

    def apply(self, batch: Batch) -> None:
        engine, started = self._engine, time.perf_counter()
        try:
            with engine.store.transaction():
                events = engine.events(engine.run(batch), 0.0)
                has_grown = engine.rollout.has_grown(read_facts(engine.store))
        except ContradictionError:
            self.rejected += 1
            return
        if batch.changes:
            self.timings.append((len(batch.changes), time.perf_counter() - started))
        self.candidates.note(batch)
        self._fold(events)
        if has_grown:
            self.settle()

    def settle(self) -> None:
        was_settled, started = self._resolver.status().settled, time.perf_counter()
        events = self._resolver.settle()
        self.training_seconds += time.perf_counter() - started
        self.trainings += not was_settled
        self._fold(events)

    def _fold(self, events: list[Event]) -> None:
        self.first_entities.update((event.key, event.entity) for event in events if isinstance(event, Add))
        for key, entity, _ in assignments(events):
            if entity:
                self.entities[key] = entity
            else:
                del self.entities[key], self.first_entities[key]

    def speed(self) -> Speed:
        sizes, seconds = map(np.array, zip(*self.timings, strict=True))
        overall = seconds.sum() + self.training_seconds
        rates = float(sizes.sum() / seconds.sum()), float(sizes.sum() / overall)
        return Speed(*rates, self.trainings, self.training_seconds, _latency(self.timings))


def replay(
    items: Sequence[Change | Decision],
    truth: Mapping[str, str],
    settings: Settings,
    *,
    batch_size: int = 100,
    progress: Progress = lambda *_: None,
) -> tuple[Replay, dict[str, str]]:
    """The measurements, and each record's settled entity. Records of the truth that the stream lacks do not count."""
    keys = {item.key for item in items if isinstance(item, Record)}
    truth = {key: entity for key, entity in by_key(truth, keys).items() if key in keys}
    if not truth:
        raise InputError("the records and the truth have no record in common; both must use the same ids or keys")
    along, done, timed = list[Point](), 0, 0
    settings = replace(settings, state=None)
    with Resolver(settings=settings) as warm_up:  # loads the kernels, which would pass for the first batch's latency
        warm_up.add(list(islice((item for item in items if isinstance(item, Record)), _WARM_UP)))
    with collector_paused(), Resolver(settings=settings) as resolver:
        stream = _Stream(resolver, truth)
        for batch in _batches(items, batch_size):
            progress("replaying", done, len(items))
            stream.apply(batch)
            done += len(batch.changes) + len(batch.decisions)
            if done * _POINTS >= (len(along) + 1) * len(items) and len(stream.timings) > timed:
                with suppress(InputError):  # as yet no labelled record, or one source only
                    scores = score(stream.entities, _within(truth, stream.entities), link=settings.link)
                    along.append(Point(done, scores.pairwise, _latency(stream.timings[timed:])))
                    timed = len(stream.timings)
        progress("settling", 0, 0)
        stream.settle()
        truth = _within(truth, stream.entities)
        settled = score(stream.entities, truth, link=settings.link)
        with resolver.engine.store.transaction():
            blocking, spread = survey(resolver.engine, stream.candidates, settled.true_pairs)
            false_merges, misses = worst_mistakes(resolver.engine, stream.entities, truth)
    measured = Replay(
        messages=len(items),
        rejected=stream.rejected,
        records=len(stream.entities),
        entities=len(set(stream.entities.values())),
        digest=hashlib.sha256(msgspec.json.encode(sorted(stream.entities.items()))).hexdigest()[:16],
        batch_size=batch_size,
        first_decision=score(stream.first_entities, truth, link=settings.link),
        settled=settled,
        blocking=blocking,
        speed=stream.speed(),
        along=along,
        scores=spread,
        false_merges=false_merges,
        misses=misses,
    )
    return measured, stream.entities


def _within(truth: Mapping[str, str], entities: Mapping[str, str]) -> dict[str, str]:
    return {key: entity for key, entity in truth.items() if key in entities}


def _batches(items: Sequence[Change | Decision], size: int) -> Iterator[Batch]:
    """A decision goes alone, since it may be refused."""
    for is_decision, run in groupby(items, lambda item: isinstance(item, Decision)):
        while part := list(islice(run, 1 if is_decision else size)):
            yield Batch(
                [item for item in part if isinstance(item, Change)],
                [item for item in part if isinstance(item, Decision)],
            )


def _latency(timings: Sequence[tuple[int, float]]) -> Latency:
    """A record waits for its whole batch."""
    sizes, seconds = zip(*timings, strict=True)
    return Latency(*(1000 * np.percentile(np.repeat(seconds, sizes), [50, 90, 99, 100])).round(3).tolist())
