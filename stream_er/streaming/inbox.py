"""The messages that were fetched and not yet applied: each once, in order, and only so many."""

import asyncio
from collections.abc import Iterator
from itertools import pairwise

from aiokafka import ConsumerRecord, TopicPartition
from msgspec import Struct

from stream_er.records import Record
from stream_er.streaming.checkpoint import Offsets

BATCH_MESSAGES = 16_000
_BATCH_BYTES = 8 << 20
_PIECE = 2_000  # messages; a batch is made of whole pieces, and must be small while the model is young

Prepared = tuple[list[Record | None], list[bytes]]
"""The record of each message, if it is known to hold one, and the profile of each of those records."""


class Fetched(Struct):
    """All the messages of a partition from `start` up to `end`. Transaction markers take offsets too."""

    partition: TopicPartition
    start: int
    end: int
    messages: list[ConsumerRecord]
    ahead: asyncio.Task[Prepared | None] | None = None
    """Reads the messages while they wait."""

    def size(self) -> int:
        return sum([message.serialized_value_size + message.serialized_key_size for message in self.messages])

    def pieces(self) -> Iterator["Fetched"]:
        bounds = [self.start, *(message.offset for message in self.messages[_PIECE::_PIECE]), self.end]
        for number, (start, end) in enumerate(pairwise(bounds)):
            yield Fetched(self.partition, start, end, self.messages[number * _PIECE : (number + 1) * _PIECE])


class Inbox:
    def __init__(self, offsets: Offsets) -> None:
        self.offsets = dict(offsets)
        """Where fetching must go on."""
        self._waiting: list[tuple[Fetched, int]] = []
        self._count = self._bytes = 0
        self.limit = BATCH_MESSAGES
        """The messages of a full batch. Two batches may wait, so that the second can be read ahead."""
        self._arrived, self._room = asyncio.Event(), asyncio.Event()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def __iter__(self) -> Iterator[Fetched]:
        return (fetched for fetched, _ in self._waiting)

    async def put(self, fetched: Fetched) -> None:
        while self._count > 2 * self.limit or self._bytes > 2 * _BATCH_BYTES:
            self._room.clear()
            await self._room.wait()
        # A rebalance drops what is on its way here and fetches again, so a list may repeat messages.
        expected = self.offsets.get(fetched.partition, fetched.start)
        assert fetched.start <= expected, "the consumer skipped messages"
        if fetched.end > expected:
            if fetched.start < expected:
                fetched.messages = [message for message in fetched.messages if message.offset >= expected]
            self.offsets[fetched.partition] = fetched.end
            for piece in fetched.pieces():
                self._waiting.append((piece, size := piece.size()))
                self._count, self._bytes = self._count + len(piece.messages), self._bytes + size
            self._arrived.set()

    def take(self) -> list[Fetched]:
        """Whatever has arrived, up to a full batch."""
        taken, count, size = list[Fetched](), 0, 0
        for piece, its_size in self._waiting:
            if taken and (count + len(piece.messages) > self.limit or size + its_size > _BATCH_BYTES):
                break
            taken.append(piece)
            count, size = count + len(piece.messages), size + its_size
        del self._waiting[: len(taken)]
        self._count, self._bytes = self._count - count, self._bytes - size
        self._arrived.clear()
        self._room.set()
        return taken

    async def wait(self, seconds: float) -> None:
        """Until something arrives, or the time is up."""
        timer = asyncio.get_running_loop().call_later(seconds, self._arrived.set)
        await self._arrived.wait()
        self._arrived.clear()
        timer.cancel()
