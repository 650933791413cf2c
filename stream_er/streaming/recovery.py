"""At start, bring the store and Kafka back into agreement. Kafka is the truth: it is what others have seen.

| the store's checkpoint, against the last in the changelog | what happened                  | remedy             |
|---|---|---|
| the same                                                  | a clean stop                   | none               |
| the one that follows it                                   | a crash inside a commit        | publish the outbox |
| any other, or none                                        | a lost, old or forked store    | rebuild the store  |

A power cut may undo the store's last commit, which makes it an old one. `admission.py` holds the refusals.
"""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec.structs import replace

from stream_er.engine import Engine
from stream_er.store.database import Store
from stream_er.streaming.checkpoint import CHANGELOG_KEY, REBUILDING, Checkpoint, save, saved_checkpoint, saved_outbox
from stream_er.streaming.cluster import read, read_whole
from stream_er.streaming.publisher import Publisher

_RESTORE_BYTES = 64 << 20  # in one store transaction

log = logging.getLogger(__name__)


async def recover(
    engine: Engine,
    publisher: Publisher,
    reader: AIOKafkaConsumer,
    changelog: TopicPartition,
    published: Checkpoint | None,
) -> Checkpoint:
    """`published` must have been read after the publisher connected. Returns the checkpoint that both now hold."""
    store = engine.store
    with store.transaction(write=False):
        stored, outbox = saved_checkpoint(store), saved_outbox(store)
    if stored and published and stored.stamp == published.stamp:
        return stored
    if stored and published and stored.previous == published.stamp:
        log.info("Publishing the last commit, which a crash cut short")
        await publisher.publish(stored, outbox)
        return stored
    if published:
        await _rebuild(store, engine, reader, changelog, published)
        return published
    first = Checkpoint.first(engine.settings.shards)
    with store.transaction():
        save(store, first, {})
    await publisher.publish(first, {})
    return first


async def last_checkpoint(reader: AIOKafkaConsumer, changelog: TopicPartition) -> Checkpoint | None:
    """Every transaction ends with one, so it lies near the end: just before any that were aborted."""
    beginning = (await reader.beginning_offsets([changelog]))[changelog]
    ends = await reader.end_offsets([changelog])
    start, reach = ends[changelog], 8
    while start > beginning:
        start, reach = max(beginning, start - reach), reach * 16
        found = [
            message.value
            async for messages in read(reader, {changelog: start}, ends)
            for message in messages
            if message.key == CHANGELOG_KEY
        ]
        if found:
            return Checkpoint.decode(found[-1])
    return None


async def _rebuild(
    store: Store, engine: Engine, reader: AIOKafkaConsumer, changelog: TopicPartition, published: Checkpoint
) -> None:
    log.info("Rebuilding %s from %s", store.folder, changelog.topic)
    with store.transaction():
        store.clear()
        save(store, replace(published, stamp=REBUILDING, previous=REBUILDING), {})
    entries: dict[bytes, bytes | None] = {}
    size = 0
    async for messages in read_whole(reader, [changelog]):
        entries.update((message.key, message.value) for message in messages if message.key != CHANGELOG_KEY)
        size += sum(len(message.value or b"") + 100 for message in messages)
        if size > _RESTORE_BYTES:
            _restore(store, entries)
            entries, size = {}, 0
    _restore(store, entries)
    for _ in engine.rebuild():
        await asyncio.sleep(0)  # answer health checks and signals
    with store.transaction():
        save(store, published, {})


def _restore(store: Store, entries: dict[bytes, bytes | None]) -> None:
    with store.transaction():
        store.restore(sorted(entries.items()))
