"""The Faust app, and the agent that moves what it fetches into the inbox."""

import asyncio
from collections.abc import AsyncIterable, Callable
from typing import Any

import faust
from faust.tables import TableManager

from stream_er.settings import Settings
from stream_er.streaming.consumer import FAUST_LOG
from stream_er.streaming.inbox import BATCH_MESSAGES, Fetched, Inbox
from stream_er.streaming.security import security_options
from stream_er.streaming.topics import Topics


class _NoTables(TableManager):
    """Faust would wait a second at start for tables to be declared. All state is in LMDB."""

    logger = FAUST_LOG

    async def on_start(self) -> None:
        await self._update_channels()
        await self.recovery.start()


def create_app(settings: Settings, consumer: type[Any]) -> faust.App:
    topics = Topics(settings)
    app = faust.App(
        topics.worker,
        loop=asyncio.get_running_loop(),
        env={},  # or a BROKER_URL meant for another program would overrule --bootstrap
        broker=[f"kafka://{address}" for address in settings.bootstrap.split(",")],
        broker_client_id="stream-er",
        broker_credentials=_credentials(settings),
        broker_max_poll_records=BATCH_MESSAGES // 3,  # any fewer, and the inbox would not fill during a commit
        # A restarted worker takes its own place at once, without waiting for its session to run out.
        consumer_group_instance_id=topics.worker,
        consumer_auto_offset_reset="none",
        consumer_metadata_max_age_ms=5_000,  # how soon a new partition is noticed
        stream_buffer_maxsize=1,
        stream_wait_empty=False,
        value_serializer="raw",
        datadir=settings.folder / "faust",
        TableManager=_NoTables,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.boot_strategy.enable_kafka_producer = False  # all output goes through the commit routine
    app.transport.Consumer = consumer  # type: ignore[misc]
    return app


def _credentials(settings: Settings) -> faust.SASLCredentials | faust.SSLCredentials | None:
    context = security_options(settings)["ssl_context"]
    if settings.sasl_username:
        user, password, mechanism = settings.sasl_username, settings.sasl_password, settings.sasl_mechanism
        return faust.SASLCredentials(username=user, password=password, mechanism=mechanism, ssl_context=context)
    return faust.SSLCredentials(context) if context else None


def add_receiver(app: faust.App, topics: Topics, inbox: Inbox, on_failure: Callable[[Exception], None]) -> None:
    async def receive(stream: AsyncIterable[Fetched]) -> None:
        try:
            async for fetched in stream:
                await inbox.put(fetched)
        except Exception as error:  # Faust would skip the list and go on
            on_failure(error)

    app.agent(app.topic(*topics.inputs, acks=False), name="receive")(receive)
