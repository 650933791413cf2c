"""A worker of a sharded collection. It runs each role that it is given in a process, and serves the HTTP API.

Two workers may have one role for a moment. That is safe: Kafka fences the older lead, and shards only read.
"""

import asyncio
import logging
import shutil
import socket
import uuid
from concurrent.futures import BrokenExecutor
from contextlib import AsyncExitStack, aclosing, closing, suppress
from pathlib import Path

import lmdb
from aiokafka.admin import AIOKafkaAdminClient
from msgspec.structs import replace

from stream_er.errors import InputError, ReplacedError, StateError
from stream_er.settings import Settings
from stream_er.sharding.log import read_mark
from stream_er.store.database import MEMBER, Store, claim_folder
from stream_er.streaming.cluster import connect, connect_reader
from stream_er.streaming.http import create_application, serve
from stream_er.streaming.running import Running
from stream_er.streaming.sharded.calling import connect_caller
from stream_er.streaming.sharded.follower import Follower
from stream_er.streaming.sharded.forwarding import Forwarder
from stream_er.streaming.sharded.lead import Lead
from stream_er.streaming.sharded.roles import Holdings, assignments
from stream_er.streaming.sharded.wire import TO_LEAD
from stream_er.streaming.side import SideProcesses
from stream_er.streaming.startup import admit
from stream_er.streaming.topics import LEAD, Topics
from stream_er.streaming.warming import warm_up_apart

_STOP_SECONDS = 15
_REPLACED_SECONDS = 3  # time to hear whether the role is still this worker's

log = logging.getLogger(__name__)


class Host(Running):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._roles = list(Topics(settings).logs)
        self._running: dict[str, asyncio.Task[None]] = {}

    async def _work(self, resources: AsyncExitStack) -> None:
        settings = self.settings
        resources.enter_context(claim_folder(settings.folder))
        async with connect(AIOKafkaAdminClient, settings) as admin, connect_reader(settings) as reader:
            found = await admit(settings, admin, reader)
        member = self._member(found[Topics(settings).changelog].id)
        caller = await resources.enter_async_context(connect_caller(settings, TO_LEAD, [LEAD]))
        forwarder = Forwarder(caller, settings.folder, self._running.keys())
        address = await resources.enter_async_context(serve(create_application(forwarder, settings), settings.http))
        await asyncio.to_thread(warm_up_apart)  # or on a first run every role would compile the same code at once
        log.info("Worker ready: page and API at http://%s", address)
        resources.push_async_callback(self._give_up, set(self._roles))
        async with aclosing(assignments(settings, member, self._holdings)) as given:
            async for roles in given:
                await self._take(roles)
                if caller.failure:
                    raise caller.failure

    def _member(self, collection: str) -> str:
        """Its name in the consumer group, which outlasts a restart but is not shared with a copy of its folder."""
        file = self.settings.folder / MEMBER
        known, _, member = (file.read_text() if file.exists() else "").partition(" ")
        if member and known != collection:
            raise StateError(f"{self.settings.folder} belongs to another collection; use another --state")
        if not member:
            with (
                suppress(StateError),
                closing(Store(file.parent, readonly=True)) as store,
                store.transaction(write=False),
            ):
                if len(store["facts"]):
                    raise InputError(f"{file.parent} holds a collection without shards; use another --state")
            file.write_text(f"{collection} {(member := uuid.uuid4().hex)}")
        return uuid.uuid5(uuid.UUID(member), f"{socket.gethostname()}:{file.resolve()}").hex

    def _folder(self, role: str) -> Path:
        return self.settings.folder / role

    def _holdings(self) -> Holdings:
        held = dict.fromkeys(self._running, (0, True))
        for role in self._roles:
            with (
                suppress(StateError, lmdb.Error),  # there is none, or it is only being made
                closing(Store(self._folder(role), readonly=True)) as store,
                store.transaction(write=False),
            ):
                held[role] = read_mark(store).step, role in self._running
        return held

    async def _take(self, roles: set[str]) -> None:
        others = {role for role in self._roles if role not in roles and self._folder(role).exists()}
        if roles == self._running.keys() and not others:
            return
        log.info("This worker has %s", ", ".join(sorted(roles)) or "no role, and stands by")
        await self._give_up(self._running.keys() - roles)
        for role in others:  # it would keep the values of deleted records, and the space
            await asyncio.to_thread(shutil.rmtree, self._folder(role))
        for role in roles - self._running.keys():
            self._running[role] = asyncio.create_task(self._guard(self._run(role)))

    async def _give_up(self, roles: set[str]) -> None:
        for together in (roles & {LEAD}, roles - {LEAD}):  # the lead may need shards to finish
            if tasks := [self._running[role] for role in together if role in self._running]:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            for role in together:
                self._running.pop(role, None)

    async def _run(self, role: str) -> None:
        settings = replace(self.settings, state=str(self._folder(role)))
        while True:
            process = SideProcesses(1, niceness=0)
            try:
                if role == LEAD:
                    await process.run(Lead.run_until_stopped, settings)
                else:
                    await process.run(Follower.run_until_stopped, settings, self._roles.index(role) - 1)
            except ReplacedError as error:
                log.warning("The lead stopped: %s", error)
            except BrokenExecutor:
                raise StateError(f"the process of {role} was killed, perhaps for want of memory") from None
            finally:
                await process.finish(_STOP_SECONDS)
            await asyncio.sleep(_REPLACED_SECONDS)
