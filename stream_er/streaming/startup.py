"""From a folder and a cluster to a store that agrees with Kafka, and the sole right to publish."""

import logging
from contextlib import AsyncExitStack

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient

from stream_er.engine import Engine
from stream_er.settings import Settings
from stream_er.store.database import Store
from stream_er.streaming.admission import (
    admit_positions,
    admit_published,
    admit_settings,
    admit_store,
    admit_topics,
    admit_unused,
)
from stream_er.streaming.checkpoint import Checkpoint, save
from stream_er.streaming.metadata import Described, describe
from stream_er.streaming.publisher import Publisher, connect_publisher
from stream_er.streaming.recovery import last_checkpoint, recover
from stream_er.streaming.topics import Topics

log = logging.getLogger(__name__)


async def admit(
    settings: Settings, admin: AIOKafkaAdminClient, reader: AIOKafkaConsumer, store: Store | None = None
) -> dict[str, Described]:
    """Refuse a worker that cannot run, before it can disturb another. Returns the collection's topics."""
    topics = Topics(settings)
    published = await find_checkpoint(admin, reader, topics)
    admit_published(published, topics.changelog)
    # The settings come before the topics, since wrong ones may name topics that the collection should not have.
    checkpoint = admit_settings(published or Checkpoint.first(settings.shards), settings)
    found = await prepare_topics(admin, topics)
    if store:
        admit_store(store, published, topics.changelog)
    if not published:
        await admit_unused(reader, topics, found)
    await admit_positions(checkpoint, settings, reader, found)
    return found


async def find_checkpoint(admin: AIOKafkaAdminClient, reader: AIOKafkaConsumer, topics: Topics) -> Checkpoint | None:
    """The last one published, if Kafka knows the collection. No topic is created."""
    changelog = (await describe(admin, [topics.changelog])).get(topics.changelog)
    return await last_checkpoint(reader, changelog.partitions[0]) if changelog else None


async def prepare_topics(admin: AIOKafkaAdminClient, topics: Topics) -> dict[str, Described]:
    """Create those that are missing, and refuse any that is unfit."""
    await topics.prepare()
    found = await describe(admin, topics.all)
    await admit_topics(admin, topics, found)
    return found


async def take_over(
    engine: Engine, admin: AIOKafkaAdminClient, reader: AIOKafkaConsumer, resources: AsyncExitStack
) -> tuple[Publisher, Checkpoint]:
    store, settings, topics = engine.store, engine.settings, Topics(engine.settings)
    found = await admit(settings, admin, reader, store)
    changelog = found[topics.changelog].partitions[0]
    publisher = await resources.enter_async_context(connect_publisher(settings, topics))
    # All is checked again, now that no other worker can publish.
    published = await last_checkpoint(reader, changelog)
    admit_store(store, published, topics.changelog)
    recovered = await recover(engine, publisher, reader, changelog, published)
    admitted, gaps = await admit_positions(admit_settings(recovered, settings), settings, reader, found)

    for gap in gaps:
        log.warning("Going on although %s", gap)
    if admitted == recovered:
        return publisher, recovered
    checkpoint = admitted.following({}, admitted.sequence)
    with store.transaction():
        save(store, checkpoint, {})
    await publisher.publish(checkpoint, {})
    return publisher, checkpoint
