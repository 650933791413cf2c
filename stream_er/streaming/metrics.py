"""What `/metrics` reports. The worker counts once for a batch, never for a message."""

import math
from collections.abc import Mapping
from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics, generate_latest

disable_created_metrics()  # type: ignore[no-untyped-call]
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

MESSAGES = Counter("stream_er_messages", "Input messages applied or rejected.")
REJECTS = Counter("stream_er_rejects", "Input messages rejected.")
EVENTS = Counter("stream_er_events", "Events published.")
CANDIDATES = Counter("stream_er_candidates", "Pairs scored, for new records and for repairs.")
LATENCY = Histogram(
    "stream_er_latency_seconds", "From the timestamp of a batch's first message to its publication.", buckets=_SECONDS
)
_FROM_HEALTH = {
    "healthy": Gauge("stream_er_healthy", "1 while the health check passes."),
    "settled": Gauge("stream_er_settled", "1 while there is no lag, training or repair."),
    "lag": Gauge("stream_er_lag", "Input offsets not yet published."),
    "records": Gauge("stream_er_records", "Records stored."),
    "entities": Gauge("stream_er_entities", "Entities stored."),
    "model": Gauge("stream_er_model", "The number of the model that scores."),
    "cplus": Gauge("stream_er_cplus_size", "Entries in that model's C+."),
}
_STORE_BYTES = Gauge("stream_er_store_bytes", "The size of the store's file.")
_FROM_SHARDS = {
    "records": Gauge("stream_er_shard_records", "Records on a shard.", ["shard"]),
    "store_bytes": Gauge("stream_er_shard_store_bytes", "The size of a shard's file.", ["shard"]),
    "cpu_seconds": Gauge("stream_er_shard_cpu_seconds", "Used by a shard since its process started.", ["shard"]),
}


def exposition(health: Mapping[str, Any], store_bytes: int) -> bytes:
    for field, gauge in _FROM_HEALTH.items():
        gauge.set(health.get(field, math.nan))
    _STORE_BYTES.set(store_bytes)
    for shard in health.get("shards", ()):
        for field, gauge in _FROM_SHARDS.items():
            gauge.labels(shard["number"]).set(shard[field])
    return generate_latest()


def health_alone(health: Mapping[str, Any]) -> bytes:
    _FROM_HEALTH["healthy"].set(health["healthy"])
    return generate_latest(REGISTRY.restricted_registry(["stream_er_healthy"]))
