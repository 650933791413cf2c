"""What a replay finds. `--json` prints a `Report`; the terminal and the HTML report show its `summary`."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stream_er.evaluation.scores import Score, Scores
from stream_er.events import Evidence


class Latency(Struct, frozen=True):
    """Milliseconds from a batch's start to its events, with no Kafka and no waiting."""

    p50: float
    p90: float
    p99: float
    max: float


class Speed(Struct, frozen=True):
    records_per_second: float
    records_per_second_with_training: float
    trainings: int
    training_seconds: float
    """With each model's review of the older records."""
    latency_ms: Latency


class Reach(Struct, frozen=True):
    true_pairs_found: float
    candidates_per_record: float


class Blocking(Struct, frozen=True):
    first_decision: Reach
    settled: Reach


class Point(Struct, frozen=True):
    """The entities as they stood after some messages, and the latency since the last point."""

    messages: int
    pairwise: Score
    latency_ms: Latency


class Histogram(Struct, frozen=True):
    """The scores of the settled model's labelled candidates. The outer bins take in all that lies beyond."""

    edges: list[float]
    true: list[int]
    false: list[int]
    threshold: float


class Mistake(Struct, frozen=True):
    a: str
    b: str
    score: float
    evidence: list[Evidence]
    a_attributes: dict[str, Any]
    b_attributes: dict[str, Any]


class Replay(Struct, frozen=True):
    messages: int
    rejected: int
    records: int
    entities: int
    digest: str
    """Of each record's key and entity id."""
    batch_size: int
    first_decision: Scores
    """Of the entity that each record's `add` event named."""
    settled: Scores
    blocking: Blocking
    speed: Speed
    along: list[Point]
    scores: Histogram
    false_merges: list[Mistake]
    misses: list[Mistake]


class ChangedPair(Struct, frozen=True):
    a: str
    b: str
    true: bool


class Changed(Struct, frozen=True):
    """Labelled pairs that are in one entity under one config only."""

    true: int
    false: int
    pairs: list[ChangedPair]
    """Up to a limit; the counts are complete."""


class Contrast(Struct, frozen=True):
    config: str
    replay: Replay
    joined: Changed
    """By this config."""
    parted: Changed


class Report(Replay, frozen=True, omit_defaults=True):
    config: str
    against: Contrast | None = None

    @property
    def runs(self) -> list[tuple[str, Replay]]:
        return [(self.config, self), *([(self.against.config, self.against.replay)] if self.against else [])]

    def summary(self) -> list[tuple[str, ...]]:
        """A heading, then a row for each measure, with a column for each config."""
        columns = [dict(_figures(run)) for _, run in self.runs]
        rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
        return [("", *(config for config, _ in self.runs)), *rows]


def _figures(run: Replay) -> Iterator[tuple[str, str]]:
    yield "messages / rejected", f"{run.messages:,} / {run.rejected:,}"
    yield "records / entities", f"{run.records:,} / {run.entities:,}"
    yield "labelled records / true pairs", f"{run.settled.records:,} / {run.settled.true_pairs:,}"
    moments = (
        ("first decision", run.first_decision, run.blocking.first_decision),
        ("settled", run.settled, run.blocking.settled),
    )
    for when, scores, reach in moments:
        for name, row in (("pairwise", scores.pairwise), ("B-cubed", scores.bcubed)):
            yield (
                f"{when}: {name} P / R / F1 %",
                " / ".join(f"{100 * x:.2f}" for x in (row.precision, row.recall, row.f1)),
            )
        yield f"{when}: true pairs found by blocking", f"{reach.true_pairs_found:.2%}"
        yield f"{when}: candidates per record", f"{reach.candidates_per_record:.1f}"
    speed, latency = run.speed, run.speed.latency_ms
    yield f"records/s in batches of {run.batch_size:,}", f"{speed.records_per_second:,.0f}"
    yield "records/s with training", f"{speed.records_per_second_with_training:,.0f}"
    yield (
        "latency p50 / p90 / p99 / max, ms",
        " / ".join(f"{x:.1f}" for x in (latency.p50, latency.p90, latency.p99, latency.max)),
    )
    yield "digest of the entities", run.digest
