"""What every long-running process has: it works until it is stopped or fails, and then lets go of what it holds."""

import asyncio
import logging
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from contextlib import AsyncExitStack

import lmdb
import uvloop
from aiokafka.errors import KafkaError

from stream_er.errors import StateError, UserError
from stream_er.settings import Settings
from stream_er.streaming.cluster import kafka_failure

log = logging.getLogger(__name__)


class Running(ABC):
    title = "Worker"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._ended: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    @classmethod
    def run_until_stopped(cls, settings: Settings, *arguments: object) -> None:
        """By SIGTERM or SIGINT. A fault that it cannot get past is raised, and a restart recovers."""

        async def run() -> None:
            running = cls(settings, *arguments)
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, running.stop)
            await running.run()

        try:
            uvloop.run(run())
        except UserError:
            raise
        except Exception:
            log.exception("The worker failed")  # Python's own report would print the exception's text
            raise StateError("this is a bug in stream-er; please report it. A restart loses nothing") from None

    def stop(self, failure: Exception | None = None) -> None:
        if not self._ended.done():
            self._ended.set_result(failure)

    async def run(self) -> None:
        async with AsyncExitStack() as resources:
            working = asyncio.create_task(self._guard(self._work(resources)))
            failure = await self._ended
            working.cancel()
            await asyncio.wait([working])
            await self._finish(failure)
        if failure:
            raise failure
        log.info("%s stopped", self.title)

    @abstractmethod
    async def _work(self, resources: AsyncExitStack) -> None: ...

    async def _finish(self, failure: Exception | None) -> None:  # noqa: B027
        """After the work, and before its resources are closed."""

    async def _together(self, *works: Awaitable[None]) -> None:
        async with asyncio.TaskGroup() as tasks:
            for work in works:
                tasks.create_task(self._guard(work))

    async def _guard(self, work: Awaitable[None]) -> None:
        try:
            await work
        except KafkaError as error:
            self.stop(kafka_failure(error, self.settings))
        except lmdb.Error as error:
            remedy = "free some disk space; if the store is damaged, delete it and the worker rebuilds it from Kafka"
            self.stop(StateError(f"cannot use {self.settings.folder}: {error}; {remedy}"))
        except Exception as error:
            self.stop(error)
