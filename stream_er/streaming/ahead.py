"""Under a backlog, a side process decodes and normalises the next batch's records while this batch is matched.

The worker never waits for it. Whatever is not ready in time, or is no record, the worker reads itself.
"""

import asyncio
import logging
from collections.abc import Iterable
from itertools import starmap
from typing import Any

import msgspec

from stream_er.records import Record
from stream_er.settings import Settings
from stream_er.streaming.decoding import Decoder, Encoded
from stream_er.streaming.inbox import Fetched, Prepared
from stream_er.streaming.logs import without_values
from stream_er.streaming.side import SideProcesses
from stream_er.streaming.topics import Topics
from stream_er.text.profile import profiles
from stream_er.threads import cores

_FEWEST = 100  # messages that are worth the trip
_decode_prepared = msgspec.msgpack.Decoder(Prepared).decode

log = logging.getLogger(__name__)


class ReadAhead:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._decisions = settings, Topics(settings).decisions
        self._side = SideProcesses(1)
        self._readings: list[asyncio.Task[Prepared | None]] = []

    def begin(self, waiting: Iterable[Fetched]) -> None:
        """Starts to read these lists, unless the side process is behind: work must not pile up for it."""
        if cores() == 1 or not all(reading.done() for reading in self._readings):
            return
        self._readings = []
        for fetched in waiting:
            if not fetched.ahead and len(fetched.messages) >= _FEWEST and fetched.partition.topic != self._decisions:
                fetched.ahead = asyncio.create_task(self._read(fetched))
                self._readings.append(fetched.ahead)

    async def _read(self, fetched: Fetched) -> Prepared | None:
        parts = [(message.key, message.value, message.headers) for message in fetched.messages]
        try:
            return _decode_prepared(await self._side.run(_prepare, self._settings, fetched.partition.topic, parts))
        except Exception as error:
            log.warning("Reading ahead failed, so the worker reads those messages itself.\n%s", without_values(error))
            return None

    def stop(self) -> None:
        self._side.stop()
        for reading in self._readings:
            reading.cancel()


def read_so_far(fetched: Fetched) -> Prepared:
    reading = fetched.ahead
    if reading and reading.done() and not reading.cancelled() and (prepared := reading.result()):
        return prepared
    return [None] * len(fetched.messages), []


def _prepare(settings: Settings, topic: str, messages: list[tuple[Any, Any, Any]]) -> bytes:
    """A `Prepared`, as msgpack, which is several times quicker than a pickle."""
    decode = Decoder(settings, topic)

    def record(message: Encoded) -> Record | None:
        try:
            change = decode(message)
        except Exception:  # the worker meets it again, and rejects the message
            return None
        return change if isinstance(change, Record) else None

    records = list(map(record, starmap(Encoded, messages)))
    return msgspec.msgpack.encode((records, profiles([each for each in records if each])))
