"""Letters of any size between the processes of a collection, through the partitions of its `calls` topic.

So workers need no address for each other, and Kafka's encryption and ACLs cover all that passes between them.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal, NamedTuple

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from msgspec import Struct

from stream_er.settings import Settings
from stream_er.streaming.cluster import BATCH_BYTES, connect, read
from stream_er.streaming.topics import Topics

Kind = Literal["call", "answer", "fault", "pulse", "farewell", "roll call", "claim"]
_PIECE = BATCH_BYTES - 1000
_ABANDONED_SECONDS = 120


class Line(NamedTuple):
    """Two partitions."""

    calls: int
    answers: int


TO_SHARDS, TO_LEAD = Line(0, 1), Line(2, 3)


class Letter(NamedTuple):
    kind: Kind
    sender: str
    subject: str
    """The id of a call, or in a pulse the sender's role."""
    body: bytes


class _Head(Struct, frozen=True, array_like=True):
    kind: Kind
    sender: str
    subject: str
    piece: int
    is_last: bool


class Wire:
    def __init__(
        self,
        producer: AIOKafkaProducer,
        outgoing: TopicPartition,
        reader: AIOKafkaConsumer,
        start: dict[TopicPartition, int],
    ) -> None:
        self._producer, self._outgoing, self._reader, self._start = producer, outgoing, reader, start
        self.name = secrets.token_hex(6)

    async def send(self, kind: Kind, subject: str = "", body: bytes = b"") -> None:
        deliveries = []
        for piece, start in enumerate(range(0, max(len(body), 1), _PIECE)):
            head = msgspec.msgpack.encode(_Head(kind, self.name, subject, piece, start + _PIECE >= len(body)))
            topic, partition = self._outgoing
            deliveries.append(await self._producer.send(topic, body[start : start + _PIECE], head, partition))
        await asyncio.gather(*deliveries)

    async def letters(self) -> AsyncIterator[Letter]:
        """Those sent since it was connected. Nothing older is read, so no order is carried out twice."""
        begun: dict[tuple[str, str], tuple[float, list[bytes]]] = {}
        async for messages in read(self._reader, self._start):
            now = time.monotonic()
            for message in messages:
                head = msgspec.msgpack.decode(message.key, type=_Head)
                pieces = begun.pop((head.sender, head.subject), (now, []))[1]
                if head.piece != len(pieces):
                    continue
                pieces.append(message.value)
                if head.is_last:
                    yield Letter(head.kind, head.sender, head.subject, b"".join(pieces))
                else:
                    begun[head.sender, head.subject] = now, pieces
            begun = {letter: held for letter, held in begun.items() if now - held[0] < _ABANDONED_SECONDS}


@asynccontextmanager
async def connect_wire(settings: Settings, outgoing: int, incoming: int) -> AsyncIterator[Wire]:
    topic = Topics(settings).calls
    writing = {"enable_idempotence": True, "max_batch_size": 1 << 16, "retry_backoff_ms": 20}
    async with (
        connect(AIOKafkaProducer, settings, **writing) as producer,
        connect(AIOKafkaConsumer, settings, max_partition_fetch_bytes=8 << 20) as reader,
    ):
        start = await reader.end_offsets([TopicPartition(topic, incoming)])
        yield Wire(producer, TopicPartition(topic, outgoing), reader, start)
