"""The process of the lead: a worker whose engine has shards, and whose API is reached through other workers."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any, TypeVar

import msgspec

from stream_er.engine import Engine
from stream_er.errors import UnavailableError
from stream_er.events import Event
from stream_er.sharding.lead import LeadEngine
from stream_er.sharding.log import read_mark, write_mark
from stream_er.store.database import Store
from stream_er.streaming.answering import Answerer
from stream_er.streaming.checkpoint import Offsets
from stream_er.streaming.commit import Committer, Prepare
from stream_er.streaming.health import unhealthy
from stream_er.streaming.messages import Reject
from stream_er.streaming.sharded.forwarding import Receiver
from stream_er.streaming.sharded.portal import portal_to_shards
from stream_er.streaming.sharded.serving import connect_server
from stream_er.streaming.sharded.wire import TO_LEAD
from stream_er.streaming.topics import LEAD
from stream_er.streaming.warming import warm_up_apart
from stream_er.streaming.worker import Worker

T = TypeVar("T")
_RETRY_SECONDS = 0.05
_MARK_AGAIN_SECONDS = 600

log = logging.getLogger(__name__)


class _PatientCommitter(Committer):
    def __init__(self, check_shards: Callable[[], None], *parts: Any) -> None:
        super().__init__(*parts)
        self._check_shards = check_shards

    async def read(self, ask: Callable[[Engine], T]) -> T:
        # A call waits for the shards to see the last commit, and blocks the loop that would publish it.
        async with self._writing:
            return await super().read(ask)

    async def write(
        self, prepare: Prepare, offsets: Offsets | None = None, rejects: Sequence[Reject] = ()
    ) -> list[Event]:
        """Waits until every shard is served."""
        while True:
            try:
                self._check_shards()
                return await super().write(prepare, offsets, rejects)
            except UnavailableError:
                await asyncio.sleep(_RETRY_SECONDS)


class Lead(Worker):
    title = "Lead"

    async def _open(self, store: Store, resources: AsyncExitStack) -> Engine:
        self._shards = resources.enter_context(portal_to_shards(self.settings))
        return LeadEngine(store, self.settings, self._shards.send)

    def _warm_up(self, engine: Engine) -> None:
        warm_up_apart()

    def _committer(self, *parts: Any) -> Committer:
        return _PatientCommitter(self._shards.caller.check, *parts)

    async def _announce(self, resources: AsyncExitStack) -> None:
        answerer, loop, portal = Answerer(self), asyncio.get_running_loop(), self._shards.portal
        resources.callback(answerer.stop)
        receiver = Receiver(answerer)

        async def answer(call: bytes) -> bytes:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(receiver.answer(call), loop))

        server = resources.enter_context(
            portal.wrap_async_context_manager(connect_server(self.settings, TO_LEAD, LEAD, answer))
        )
        portal.call(server.claim)  # or an earlier lead would go on answering from its outdated store
        serving = portal.start_task_soon(server.run)
        resources.callback(asyncio.create_task(self._guard(asyncio.wrap_future(serving))).cancel)
        resources.callback(serving.cancel)
        resources.callback(asyncio.create_task(self._guard(self._keep_marking())).cancel)
        log.info("Lead ready: reading %s", ", ".join(self._topics.inputs))

    async def _keep_marking(self) -> None:
        """A broker closes a segment only when it next appends, so an idle log would keep deleted values for good."""
        while True:
            await asyncio.sleep(_MARK_AGAIN_SECONDS)
            await self.committer.write(lambda engine: write_mark(engine.store, read_mark(engine.store)))

    @property
    def alive(self) -> bool:
        """Its consumer stands still while it waits for a shard, and a restart would not help that."""
        return super().alive or len(self._shards.caller.reports()) < self.settings.shards

    async def health(self) -> dict[str, Any]:
        try:
            self._shards.caller.check()
        except UnavailableError as error:
            return unhealthy(str(error))
        report = await super().health()
        shards = map(msgspec.msgpack.decode, self._shards.caller.reports().values())
        return report | {"shards": sorted(shards, key=lambda shard: shard["number"])}
