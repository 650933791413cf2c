"""The Python side of a collection's topics: send records and decisions, and read what the worker makes of them."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Any, Literal, Self

from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition
from msgspec.structs import replace

from stream_er.errors import InputError, StateError
from stream_er.events import Event
from stream_er.intake import to_record
from stream_er.records import Decision, Record, Version, split_key
from stream_er.settings import Settings, load_settings
from stream_er.streaming.cluster import BATCH_BYTES, Headers, Message, connect, connect_reader, enqueue, read
from stream_er.streaming.messages import (
    ENCODERS,
    MAX_MESSAGE_BYTES,
    PLAIN_HEADER,
    VERSION_HEADER,
    Assignment,
    Reject,
    typed_decoder,
)
from stream_er.streaming.topics import Topics

_CHUNK = 20_000  # messages held in memory at once
_DELIVERY_SECONDS = 60


class Client:
    """Talks to a worker through Kafka. Takes a `Settings`, or settings by name.

    >>> async with Client(bootstrap="127.0.0.1:9092") as client:
    ...     await client.add([{"id": "1", "name": "Mona Adel"}])
    ...     async for event in client.events(from_start=True):
    ...         print(event)
    """

    def __init__(
        self, settings: Settings | None = None, *, format: Literal["json", "msgpack"] = "json", **options: Any
    ) -> None:
        if settings and options:
            raise TypeError("give either a Settings or settings by name")
        self.settings = settings or load_settings(**options)
        self.topics = Topics(replace(self.settings, shards=1))  # only an admitted worker creates those of shards
        self._encode = ENCODERS[format]
        self._connections = AsyncExitStack()
        self.partitions: dict[str, list[TopicPartition]] = {}
        self._ends_on_entry: dict[TopicPartition, int] = {}
        self._producer: Any = None

    async def __aenter__(self) -> Self:
        self.partitions = await self.topics.prepare()
        async with connect_reader(self.settings) as reader:
            outputs = [each for name in self.topics.outputs for each in self.partitions.get(name, ())]
            self._ends_on_entry = await reader.end_offsets(outputs)
        producer = connect(AIOKafkaProducer, self.settings, enable_idempotence=True, max_batch_size=BATCH_BYTES)
        self._producer = await self._connections.enter_async_context(producer)
        return self

    async def __aexit__(self, *exception: Any) -> None:
        await self._connections.__aexit__(*exception)

    async def add(self, records: Iterable[Mapping[str, Any] | Record] | Mapping[str, Any]) -> None:
        """Send new or changed records. Returns once Kafka holds them."""
        input = self.settings.input(self.topics.records)
        given = [records] if isinstance(records, Mapping) else records
        checked = (each if isinstance(each, Record) else to_record(each, input) for each in given)
        while chunk := list(itertools.islice(checked, _CHUNK)):
            headers = [[(PLAIN_HEADER, b""), *_version_header(record.version)] for record in chunk]
            await self._send(self.topics.records, [self._message(record) for record in chunk], headers)

    async def delete(self, keys: Iterable[str] | str, *, version: Version | None = None) -> None:
        """Delete records by key: `source:id`, or the bare id."""
        tombstones: list[Message] = [(key.encode(), None) for key in ([keys] if isinstance(keys, str) else keys)]
        await self._send(self.topics.records, tombstones, [_version_header(version)] * len(tombstones))

    async def decide(self, a: str, b: str, same: bool | None) -> None:
        """Decide that two records are, or are not, one entity. None withdraws the decision."""
        pair = "\n".join(sorted((a, b))).encode()
        await self._send(self.topics.decisions, [(pair, self._encode(Decision(a, b, same)))])

    async def events(self, *, from_start: bool = False, follow: bool = True) -> AsyncIterator[Event]:
        """Each event since this client connected, in order. Without `follow`, it ends at the last one so far."""
        decode = typed_decoder(Event)
        async for messages in self.messages(self.topics.matches, from_start=from_start, follow=follow):
            for message in messages:
                yield decode(message.value)

    async def entities(self) -> dict[str, str]:
        """Each record's entity, by key, as published so far."""
        decode = typed_decoder(Assignment)
        latest: dict[bytes, bytes | None] = {}
        async for messages in self.messages(self.topics.entities):
            latest.update((message.key, message.value) for message in messages)
        return {key.decode(): decode(value).entity for key, value in latest.items() if value}

    async def rejects(self) -> list[Reject]:
        """The messages that the worker could not use, with the reasons."""
        decode = typed_decoder(Reject)
        return [decode(message.value) async for messages in self.messages(self.topics.rejects) for message in messages]

    async def messages(
        self, topic: str, *, from_start: bool = True, follow: bool = False
    ) -> AsyncIterator[list[ConsumerRecord]]:
        """The committed messages of a topic, undecoded, in the lists in which they arrive."""
        partitions = self.partitions_of(topic)
        async with connect_reader(self.settings) as reader:
            ends = await reader.end_offsets(partitions)
            starts = await reader.beginning_offsets(partitions)
            if not from_start:
                starts = {partition: self._ends_on_entry[partition] for partition in partitions}
            async for messages in read(reader, starts, None if follow else ends):
                yield messages

    def partitions_of(self, topic: str) -> list[TopicPartition]:
        if topic not in self.partitions:
            raise StateError(f"this user may neither see nor create {topic}; `stream-er topics` lists the ACLs")
        return self.partitions[topic]

    def _message(self, record: Record) -> Message:
        source, id = split_key(record.key)
        value = self._encode(({"id": id, "source": source} if source else {"id": id}) | record.attributes)
        if len(value) > MAX_MESSAGE_BYTES:
            raise InputError(f"record {record.key!r} does not fit in a message of {MAX_MESSAGE_BYTES:,} bytes")
        return record.key.encode(), value

    async def _send(self, topic: str, messages: list[Message], headers: list[Headers] | None = None) -> None:
        if self._producer is None:
            raise RuntimeError("use the client inside `async with`")
        self.partitions_of(topic)
        try:
            async with asyncio.timeout(_DELIVERY_SECONDS):
                await asyncio.gather(*await enqueue(self._producer, topic, messages, headers))
        except TimeoutError:
            raise StateError(f"Kafka at {self.settings.bootstrap} stopped taking messages") from None


def _version_header(version: Version | None) -> Headers:
    return [] if version is None else [(VERSION_HEADER, ENCODERS["json"](version))]
