"""The messages that were fetched and not yet applied: each once, in order, and only so many."""

import asyncio
from collections import deque
from collections.abc import Iterator
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from msgspec import Struct

from stream_er.streaming.checkpoint import Offsets

BATCH_MESSAGES = 16_000
_BATCH_BYTES = 8 << 20


class Fetched(Struct):
    """All the messages of a partition from `start` up to `end`. Transaction markers take offsets too."""

    partition: TopicPartition
    start: int
    end: int
    messages: list[ConsumerRecord]
    decoded: list[Any] = []
    """What the first of the messages say, if there was time to read them while they waited."""

    def size(self) -> int:
        return sum([message.serialized_value_size + message.serialized_key_size for message in self.messages])


class Inbox:
    def __init__(self, offsets: Offsets) -> None:
        self.offsets = dict(offsets)
        """Where fetching must go on."""
        self._waiting: deque[tuple[Fetched, int]] = deque()
        self.limit = BATCH_MESSAGES
        """How many messages may wait."""
        self._arrived, self._room = asyncio.Event(), asyncio.Event()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def __iter__(self) -> Iterator[Fetched]:
        return (fetched for fetched, _ in self._waiting)

    async def put(self, fetched: Fetched) -> None:
        while self._full():
            self._room.clear()
            await self._room.wait()
        # A rebalance drops what is on its way here and fetches again, so a list may repeat messages.
        expected = self.offsets.get(fetched.partition, fetched.start)
        assert fetched.start <= expected, "the consumer skipped messages"
        if fetched.end > expected:
            if fetched.start < expected:
                fetched.messages = [message for message in fetched.messages if message.offset >= expected]
            self.offsets[fetched.partition] = fetched.end
            self._waiting.append((fetched, fetched.size()))
            self._arrived.set()

    def take(self) -> list[Fetched]:
        """Whatever has arrived."""
        taken = list(self)
        self._waiting.clear()
        self._arrived.clear()
        self._room.set()
        return taken

    async def wait(self, seconds: float) -> None:
        """Until something arrives, or the time is up."""
        timer = asyncio.get_running_loop().call_later(seconds, self._arrived.set)
        await self._arrived.wait()
        self._arrived.clear()
        timer.cancel()

    def _full(self) -> bool:
        count = sum(len(fetched.messages) for fetched in self)
        return count >= self.limit or sum(size for _, size in self._waiting) >= _BATCH_BYTES
