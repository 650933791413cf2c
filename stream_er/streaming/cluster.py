"""Connections to Kafka, and reading and writing messages in bulk. Every aiokafka client is configured here."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.partitioner import DefaultPartitioner

from stream_er.errors import StateError
from stream_er.settings import Settings
from stream_er.streaming.parsing import harden_parser
from stream_er.streaming.security import raise_if_refused, security_options

Message = tuple[bytes | None, bytes | None]
"""A key and a value."""
Headers = list[tuple[str, bytes]]
_Headed = tuple[Message, Headers]

BATCH_BYTES = 1_000_000  # a broker takes a little over 1 MiB by default
_CONNECT_SECONDS = 15

log = logging.getLogger(__name__)


@asynccontextmanager
async def connect(kind: Any, settings: Settings, **options: Any) -> AsyncIterator[Any]:
    """A started aiokafka client of this kind. Waits a little for a broker that is still starting."""
    harden_parser()
    options |= security_options(settings)
    client = kind(bootstrap_servers=settings.bootstrap.split(","), client_id="stream-er", **options)
    try:
        await _start(client, settings)
        yield client
    except KafkaError as error:
        raise kafka_failure(error, settings) from error
    finally:
        # A producer would try for ever to deliver what it holds to a broker that is gone.
        closing = asyncio.ensure_future(client.stop() if hasattr(client, "stop") else client.close())
        await asyncio.wait([closing], timeout=5)


def kafka_failure(error: KafkaError, settings: Settings) -> StateError:
    remedy = "; `stream-er topics` lists the ACLs that are needed" if "Authorization" in repr(error) else ""
    return StateError(f"Kafka at {settings.bootstrap} failed: {error!r}{remedy}")


async def _start(client: Any, settings: Settings) -> None:
    deadline = time.monotonic() + _CONNECT_SECONDS
    announced = False
    while True:
        try:
            await client.start()
            return
        except ValueError:
            raise StateError(f"--bootstrap must be HOST:PORT, not {settings.bootstrap!r}") from None
        except KafkaConnectionError:
            await raise_if_refused(settings)
            if time.monotonic() > deadline:
                remedy = "start one with `stream-er dev`, or check --bootstrap and the TLS and SASL settings"
                raise StateError(f"no Kafka broker answers at {settings.bootstrap}; {remedy}") from None
        if not announced:
            log.info("Waiting for Kafka at %s", settings.bootstrap)
            announced = True
        await asyncio.sleep(0.25)


@asynccontextmanager
async def connect_reader(settings: Settings) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer outside any group, which sees committed transactions only."""
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest", "fetch_max_wait_ms": 100}
    async with connect(AIOKafkaConsumer, settings, **options) as reader:
        yield reader


async def read(
    reader: AIOKafkaConsumer, starts: dict[TopicPartition, int], ends: dict[TopicPartition, int] | None = None
) -> AsyncIterator[list[ConsumerRecord]]:
    """The messages from these offsets on, as they come: until each partition has reached its end, or for ever."""
    reader.assign(list(starts))
    for partition, offset in starts.items():
        reader.seek(partition, offset)
    while ends is None or any([await reader.position(partition) < end for partition, end in ends.items()]):
        for messages in (await reader.getmany(timeout_ms=1000 if ends is None else 20)).values():
            yield messages


async def read_whole(reader: AIOKafkaConsumer, partitions: list[TopicPartition]) -> AsyncIterator[list[ConsumerRecord]]:
    starts, ends = await reader.beginning_offsets(partitions), await reader.end_offsets(partitions)
    if starts != ends:
        async for messages in read(reader, starts, ends):
            yield messages


async def enqueue(
    producer: Any, topic: str, messages: Sequence[Message], headers: Sequence[Headers] | None = None
) -> list[Awaitable[object]]:
    """Hand messages, each with its headers, to the producer in order. Returns what to await for their delivery.

    Whole batches cost a tenth of what `producer.send` does for each message.
    """
    deliveries = []
    now = int(time.time() * 1000)
    headed = zip(messages, headers or itertools.repeat([]), strict=False)
    for partition, own in _spread(headed, sorted(await producer.partitions_for(topic))).items():
        batch = producer.create_batch()
        for (key, value), its_headers in own:
            # A full batch refuses the message, and an empty one never does.
            while batch.append(timestamp=now, key=key, value=value, headers=its_headers) is None:
                deliveries.append(await producer.send_batch(batch, topic, partition=partition))
                batch = producer.create_batch()
        if batch.record_count():
            deliveries.append(await producer.send_batch(batch, topic, partition=partition))
    return deliveries


def _spread(headed: Iterable[_Headed], partitions: list[int]) -> Mapping[int, Iterable[_Headed]]:
    """By key, as Kafka's Java client does."""
    if len(partitions) == 1:
        return {partitions[0]: headed}
    choose = DefaultPartitioner()
    spread: dict[int, list[_Headed]] = {}
    for message, headers in headed:
        spread.setdefault(choose(message[0], partitions, partitions), []).append((message, headers))
    return spread
