"""The process of one shard. It reads its log and answers calls, and writes nothing that lasts to Kafka."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import TypeVar, TypeVarTuple

import lmdb
import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.admin import AIOKafkaAdminClient

from stream_er.collector import collect_rarely
from stream_er.errors import StateError, UnavailableError
from stream_er.settings import Settings
from stream_er.sharding.calls import decode_call
from stream_er.sharding.shard import Shard
from stream_er.status import ShardStatus
from stream_er.store.database import DATA_FILE, Store
from stream_er.streaming.cluster import connect, connect_reader, read
from stream_er.streaming.metadata import describe
from stream_er.streaming.running import Running
from stream_er.streaming.sharded.serving import Server, connect_server
from stream_er.streaming.sharded.wire import TO_SHARDS
from stream_er.streaming.topics import Topics, shard_role
from stream_er.streaming.warming import warm_up_apart

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_MARK_SECONDS = 30

log = logging.getLogger(__name__)


class Follower(Running):
    def __init__(self, settings: Settings, number: int) -> None:
        super().__init__(settings)
        self._number, self._role, self.title = number, shard_role(number), f"Shard {number}"
        # The store has a thread to itself, so that pulses go out during long work.
        self._thread, self._turn = ThreadPoolExecutor(1), asyncio.Condition()

    async def _work(self, resources: AsyncExitStack) -> None:
        settings, topic = self.settings, Topics(self.settings).shard_logs[self._number]
        self._shard = Shard(Store(settings.folder, journal=True), settings, self._number)
        warm_up_apart()
        collect_rarely()
        async with connect(AIOKafkaAdminClient, settings) as admin:
            found = (await describe(admin, [topic])).get(topic)
        if not found:
            raise StateError(f"the topic {topic} does not exist, or this user may not see it")
        self._log, self._log_id = found.partitions[0], found.id
        reader = await resources.enter_async_context(connect_reader(settings))
        await self._load(reader)
        server = await resources.enter_async_context(connect_server(settings, TO_SHARDS, self._role, self._answer))
        server.report = await self._report()
        log.info("%s ready", self.title)
        await self._together(server.run(), self._keep_up(reader), self._keep_reporting(server))

    async def _in_store(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def _load(self, reader: AIOKafkaConsumer) -> None:
        """Read to the end of the log: on from its place if that does, or else from the start."""
        for afresh in (False, True):
            place, ends = await self._in_store(self._shard.place), await reader.end_offsets([self._log])
            if afresh or place.log != self._log_id or place.offset > ends[self._log]:
                log.info("Building %s from %s", self.settings.folder, self._log.topic)
                await self._in_store(self._shard.start_afresh, self._log_id)
                place.offset = 0
            async for messages in read(reader, {self._log: place.offset}, ends):
                await self._in_store(self._follow, messages)
            if await self._in_store(self._shard.catch_up):
                return
        raise self._damaged()

    async def _keep_up(self, reader: AIOKafkaConsumer) -> None:
        async for messages in read(reader, {self._log: await reader.position(self._log)}):
            async with self._turn:
                if not await self._in_store(self._follow, messages, True):
                    raise self._damaged()
                self._turn.notify_all()

    def _follow(self, messages: list[ConsumerRecord], is_at_end: bool = False) -> bool:
        self._shard.follow([(message.key, message.value) for message in messages], messages[-1].offset + 1)
        return not is_at_end or self._shard.catch_up()

    def _damaged(self) -> StateError:
        remedy = "if a restart does not mend it, restore a backup under another --name"
        return StateError(f"{self._log.topic} does not hold the records that the lead wrote to it; {remedy}")

    async def _answer(self, encoded: bytes) -> bytes:
        call, shard = decode_call(encoded), self._shard
        async with self._turn:
            with suppress(TimeoutError):  # the caller's last commit may never be published
                async with asyncio.timeout(_MARK_SECONDS):
                    await self._turn.wait_for(lambda: shard.has_reached(call.step))
            if not shard.has_reached(call.step):
                raise UnavailableError(f"{self._role} has not seen the lead's last commit; try again shortly")
            try:
                return await self._in_store(shard.answer, call)
            except (lmdb.Error, MemoryError, OSError) as error:  # as a fault, it would be put down to a message
                self.stop(StateError(f"cannot use {self.settings.folder}: {error!r}"))
                raise UnavailableError(f"{self._role} failed; see its log") from None

    async def _keep_reporting(self, server: Server) -> None:
        while True:
            await asyncio.sleep(0.5)
            server.report = await self._report()

    async def _report(self) -> bytes:
        counts, size = await self._in_store(self._shard.counts), (self.settings.folder / DATA_FILE).stat().st_size
        return msgspec.msgpack.encode(ShardStatus(self._number, *counts, size, round(time.process_time(), 2)))
