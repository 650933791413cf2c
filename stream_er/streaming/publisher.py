"""The Kafka half of a commit: one fenced transaction."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import CoordinatorNotAvailableError, InvalidProducerEpoch, KafkaError, ProducerFenced
from aiokafka.producer import sender
from aiokafka.producer.transaction_manager import TransactionState

from stream_er.errors import ReplacedError, StateError
from stream_er.settings import Settings
from stream_er.streaming.checkpoint import CHANGELOG_KEY, Checkpoint, Offsets, Outbox
from stream_er.streaming.cluster import BATCH_BYTES, connect, enqueue
from stream_er.streaming.topics import Topics

_REPORT_SECONDS = 1.0
_KEEP_ALIVE_SECONDS = 600.0


class Publisher:
    def __init__(self, producer: AIOKafkaProducer, topics: Topics) -> None:
        self._producer, self._topics = producer, topics
        self._reported: Offsets = {}
        self._reported_at = math.inf  # not before `report_soon`: recovery may publish offsets of a topic that is gone

    async def publish(self, checkpoint: Checkpoint, outbox: Outbox) -> None:
        """All of it becomes visible to a `read_committed` consumer, or none of it.

        A failure ends the worker, and the next one to start aborts whatever this one left open.
        """
        changelog = [*outbox.get(self._topics.changelog, ()), (CHANGELOG_KEY, checkpoint.encode())]
        manager = self._producer._txn_manager
        try:
            if manager.is_fatal_error():  # met while the transaction was opened ahead of time
                await manager.wait_for_transaction_end()
            if not manager.is_in_transaction():
                await self._producer.begin_transaction()
            deliveries = []
            for topic, messages in (outbox | {self._topics.changelog: changelog}).items():
                deliveries += await enqueue(self._producer, topic, messages)
            if self.report_due(checkpoint):
                await self._report(checkpoint.offsets)
            await asyncio.gather(*deliveries)  # aiokafka would commit past a batch that failed
            await self._producer.commit_transaction()
        except (ProducerFenced, InvalidProducerEpoch):
            cause = "another worker took over this collection, or Kafka was out of reach for a minute"
            raise ReplacedError(f"this worker may no longer publish: {cause}") from None
        except KafkaError as error:
            raise StateError(f"cannot publish to Kafka: {error.__cause__ or error}") from None

    def expect_events(self) -> None:
        """Has the broker open the next transaction now, while its messages are still being made."""
        manager, topics = self._producer._txn_manager, self._topics
        if manager.state is TransactionState.READY:
            manager.begin_transaction()
            for topic in (topics.matches, topics.entities, *topics.logs.values()):
                for number in self._producer.client.cluster.partitions_for_topic(topic) or ():
                    manager.maybe_add_partition_to_txn(TopicPartition(topic, number))

    def report_due(self, checkpoint: Checkpoint) -> bool:
        """The group's offsets are there for lag monitors, and cost two round trips, so not every commit has them.

        An idle worker repeats them now and then, lest the broker forget its transactional id.
        """
        waited = time.monotonic() - self._reported_at
        return waited > _KEEP_ALIVE_SECONDS or (waited > _REPORT_SECONDS and checkpoint.offsets != self._reported)

    def report_soon(self) -> None:
        self._reported_at = -math.inf

    async def _report(self, offsets: Offsets) -> None:
        self._reported, self._reported_at = offsets, time.monotonic()
        if current := {each: offset for each, offset in offsets.items() if each.topic in self._topics.inputs}:
            await self._producer.send_offsets_to_transaction(current, self._topics.worker)


@asynccontextmanager
async def connect_publisher(settings: Settings, topics: Topics) -> AsyncIterator[Publisher]:
    """Once this returns, no earlier worker can publish, and the transaction that it left open has been decided."""
    # A transaction cannot begin until the broker has closed the last. That takes 1 ms; aiokafka would wait 20.
    sender.BACKOFF_OVERRIDE = 0.001
    options = {"transactional_id": topics.worker, "max_batch_size": BATCH_BYTES, "retry_backoff_ms": 20}
    async with connect(AIOKafkaProducer, settings, **options) as producer:
        _retry_lookups(producer.client)
        yield Publisher(producer, topics)


def _retry_lookups(client: Any) -> None:
    """aiokafka's producer gives up for good if a broker goes down while it is asked for the coordinator."""
    look_up = client.coordinator_lookup

    async def look_up_or_retry(*question: Any) -> Any:
        try:
            return await look_up(*question)
        except KafkaError as error:
            raise CoordinatorNotAvailableError() if error.retriable else error from None

    client.coordinator_lookup = look_up_or_retry
