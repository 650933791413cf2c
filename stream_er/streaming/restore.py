"""Bring a backup back, even to a cluster that has lost the collection."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient
from msgspec.structs import replace

from stream_er.engine import Engine
from stream_er.entities.graph import entity_id
from stream_er.errors import StateError
from stream_er.events import Add, Event
from stream_er.settings import Settings
from stream_er.sharding.converting import primary_entries, scattered
from stream_er.store.database import Store
from stream_er.store.facts import changing_facts
from stream_er.store.remembered import matching_settings, with_remembered
from stream_er.streaming.admission import admit_method, admit_store, admit_unused
from stream_er.streaming.backup import copy_state
from stream_er.streaming.checkpoint import RESTORING, Checkpoint, Outbox, save, saved_checkpoint
from stream_er.streaming.cluster import connect, connect_reader
from stream_er.streaming.messages import ENCODERS, entity_messages
from stream_er.streaming.metadata import Described
from stream_er.streaming.publisher import connect_publisher
from stream_er.streaming.startup import find_checkpoint, prepare_topics
from stream_er.streaming.topics import Topics

_EVENTS_AT_ONCE = 20_000  # in one Kafka transaction


async def restore(backup: Path, settings: Settings) -> bool:
    """Returns whether the copy was published, which it is if Kafka knows no collection of this name."""
    topics = Topics(settings)
    async with connect(AIOKafkaAdminClient, settings) as admin, connect_reader(settings) as reader:
        published = await find_checkpoint(admin, reader, topics)
        if published and max(published.shards, settings.shards) > 1:
            raise StateError(
                f"Kafka still holds {settings.name}, and its workers rebuild from that; use another --name"
            )
        found = await prepare_topics(admin, topics)
        if not published:
            await admit_unused(reader, topics, found)
        else:
            with closing(Store(backup, readonly=True)) as store:
                admit_store(store, published, topics.changelog)
    settings.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.folder) as scratch:
        folder = Path(scratch) if settings.shards > 1 else settings.folder  # roles are built from what is published
        copy_state(backup, folder)
        if not published:
            with closing(Store(folder, journal=True)) as store:
                await _publish(store, settings, found)
    return not published


async def _publish(store: Store, settings: Settings, found: dict[str, Described]) -> None:
    """As a new collection with the old entity ids, whose events begin with an `add` for each record."""
    engine, topics = Engine(store, settings), Topics(settings)
    with store.transaction(), changing_facts(store) as facts:
        facts.sequence = len(engine.records)
        old = saved_checkpoint(store) or Checkpoint.first(1)
        matching = old.matching or matching_settings(with_remembered(settings, store))
    admit_method(matching["method"], settings.shards)
    # An input topic that has survived is read on from where the backup stood.
    surviving = {name: id for name, id in old.topic_ids.items() if name in topics.inputs and found[name].id == id}
    positions = [position for position in old.positions if position[0] in surviving]
    last = replace(
        Checkpoint.first(settings.shards),
        sequence=facts.sequence,
        positions=positions,
        topic_ids=surviving,
        matching=matching,
    )
    async with connect_publisher(settings, topics) as publisher:
        with store.transaction(write=False):
            for outbox in itertools.chain(_logs(store, topics), _additions(engine, topics)):
                await publisher.publish(replace(last, stamp=RESTORING), outbox)
        with store.transaction():
            save(store, last, {})
        await publisher.publish(last, {})


def _logs(store: Store, topics: Topics) -> Iterator[Outbox]:
    if not topics.shard_logs:
        for whole in primary_entries(store):
            yield {topics.changelog: [*whole]}
    else:
        for pieces in scattered(store, len(topics.shard_logs)):
            yield {log: [*entries] for log, entries in zip(topics.logs.values(), pieces, strict=True)}


def _additions(engine: Engine, topics: Topics) -> Iterator[Outbox]:
    encode, sequence, now, following = ENCODERS[engine.settings.output], itertools.count(1), time.time(), 0
    while len(numbers := engine.records.numbers_from(following, _EVENTS_AT_ONCE)):
        members = zip(engine.records.keys(numbers), engine.graph.nodes(numbers).entities.tolist(), strict=True)
        events: list[Event] = [Add(next(sequence), now, "record", key, entity_id(entity)) for key, entity in members]
        yield {
            topics.matches: [(None, encode(event)) for event in events],
            topics.entities: entity_messages(events, encode),
        }
        following = int(numbers[-1]) + 1
