"""The worker: one process that owns a collection's store and keeps it in step with Kafka."""

import asyncio
import logging
from contextlib import AsyncExitStack, closing, suppress
from typing import Any

import faust
import msgspec
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from stream_er.collector import collect_rarely
from stream_er.engine import Engine
from stream_er.errors import StateError
from stream_er.settings import Settings
from stream_er.store.database import Store
from stream_er.streaming.agents import Stages
from stream_er.streaming.ahead import ReadAhead
from stream_er.streaming.answering import Answerer
from stream_er.streaming.app import add_receiver, create_app
from stream_er.streaming.applying import Applier
from stream_er.streaming.cluster import connect, connect_reader
from stream_er.streaming.commit import Committer
from stream_er.streaming.consumer import batch_consumer
from stream_er.streaming.health import Vitals, unhealthy
from stream_er.streaming.http import create_application, serve
from stream_er.streaming.inbox import Inbox
from stream_er.streaming.metadata import describe
from stream_er.streaming.running import Running
from stream_er.streaming.scheduling import Scheduler
from stream_er.streaming.startup import take_over
from stream_er.streaming.topics import Topics
from stream_er.streaming.training import Trainer
from stream_er.streaming.warming import warm_up

_TICK_SECONDS = 0.2
_WATCH_SECONDS = 2
_ANSWER_SECONDS = 5
_STOP_SECONDS = 10

log = logging.getLogger(__name__)


class Worker(Running):
    committer: Committer
    """There once the worker is `ready`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.ready, self._topics, self._vitals = False, Topics(settings), Vitals()

    # A lead differs in these four.

    async def _open(self, store: Store, resources: AsyncExitStack) -> Engine:
        application = create_application(Answerer(self), self.settings)
        self._address = await resources.enter_async_context(serve(application, self.settings.http))
        return Engine(store, self.settings)

    def _warm_up(self, engine: Engine) -> None:
        warm_up(engine)

    def _committer(self, *parts: Any) -> Committer:
        return Committer(*parts)

    async def _announce(self, resources: AsyncExitStack) -> None:
        log.info("Worker ready: reading %s; page and API at http://%s", ", ".join(self._topics.inputs), self._address)

    async def _finish(self, failure: Exception | None) -> None:
        if self.ready and not failure:
            with suppress(TimeoutError):  # the outbox keeps what an absent broker did not take
                await asyncio.wait_for(self.committer.close(), _STOP_SECONDS)
        self.ready = False

    async def _work(self, resources: AsyncExitStack) -> None:
        settings, topics = self.settings, self._topics
        # The folder and the port are claimed first: a worker that cannot run must not fence one that does.
        store = resources.enter_context(closing(Store(settings.folder, journal=True)))
        engine = await self._open(store, resources)
        admin = await resources.enter_async_context(connect(AIOKafkaAdminClient, settings))
        self._reader: AIOKafkaConsumer = await resources.enter_async_context(connect_reader(settings))
        publisher, checkpoint = await take_over(engine, admin, self._reader, resources)
        self._warm_up(engine)

        self._inbox = Inbox(
            {each: offset for each, offset in checkpoint.offsets.items() if each.topic in topics.inputs}
        )
        app = create_app(settings, batch_consumer(self._inbox, self._vitals.polled, self.stop))
        add_receiver(app, topics, self._inbox, self.stop)
        self.committer = self._committer(engine, publisher, checkpoint, Stages(app, engine).run, self.stop)
        ahead = ReadAhead(settings)
        resources.callback(ahead.stop)
        scheduler = Scheduler(self._inbox, ahead, Applier(settings, self.committer, self._vitals), self.committer)
        self._trainer = Trainer(settings, self.committer)
        resources.callback(self._trainer.stop)

        async def train() -> None:
            await self._guard(self._trainer.train_if_due(scheduler.idle_seconds))

        async def check_fence(*_: object, **__: object) -> None:
            # A worker that was replaced joins the group again as if nothing had happened. Only publishing tells it.
            publisher.report_soon()

        app.on_partitions_assigned.connect(check_fence)
        app.timer(_TICK_SECONDS, name="trainer")(train)
        resources.push_async_callback(_stop_app, app)
        await app.start()
        collect_rarely()
        self._vitals.polled()
        self.ready = True
        await self._announce(resources)
        await self._together(scheduler.run(), _watch(app), self._watch_topics(admin, checkpoint.topic_ids))

    async def _watch_topics(self, admin: AIOKafkaAdminClient, ids: dict[str, str]) -> None:
        """Notices a new partition, and a topic that is recreated so quickly that the consumer reads on."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(KafkaError):  # an outage is for the health check to report
                for name, topic in (await describe(admin, self._topics.all)).items():
                    if ids.get(name, topic.id) != topic.id:
                        raise StateError(f"the topic {name} was recreated; a restart tells how to go on")
                    for partition in topic.partitions if name in self._topics.inputs else ():
                        self._inbox.offsets.setdefault(partition, 0)

    @property
    def alive(self) -> bool:
        """False only if a restart would help, so true during a rebuild of any length."""
        return not (self.ready and self._vitals.stalled)

    async def health(self) -> dict[str, Any]:
        """`settled` means that all input so far is applied and published, with no training or repair left to do."""
        if not self.ready:
            return unhealthy("starting or stopping")
        if self._vitals.stalled:
            return unhealthy("the consumer has stalled")
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                ends = await self._reader.end_offsets(list(self._inbox.offsets))
                status = await self.committer.read(Engine.status)
        except (TimeoutError, KafkaError):
            return unhealthy("Kafka or the engine does not answer")
        applied = self.committer.published.offsets
        lag = sum(max(0, end - applied.get(partition, 0)) for partition, end in ends.items())
        published = self.committer.published is self.committer.stored
        settled = status.settled and published and not lag and not self._trainer.busy
        report = {"healthy": True, **msgspec.to_builtins(status), "lag": lag, "settled": settled}
        if self._vitals.rejecting:
            reason = "nearly all recent messages were rejected; see `stream-er tail --rejects --from-start`"
            return report | {"healthy": False, "reason": reason}
        return report


async def _watch(app: faust.App) -> None:
    """Outside its own command line, Faust only notes a crash."""
    while not app.crashed:
        await asyncio.sleep(_TICK_SECONDS)
    raise RuntimeError("the Faust app crashed") from app.crash_reason


async def _stop_app(app: faust.App) -> None:
    await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=_STOP_SECONDS)
