"""How a worker answers its HTTP API: quick queries between batches, slow ones aside, and commands as commits."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar, cast

import msgspec

from stream_er.errors import StateError
from stream_er.events import Event
from stream_er.queries.operations import Command, Export, GetStatus, Query
from stream_er.status import Status
from stream_er.store.database import DATA_FILE
from stream_er.streaming import aside
from stream_er.streaming.commit import Committer
from stream_er.streaming.metrics import exposition
from stream_er.streaming.side import SideProcesses

if TYPE_CHECKING:
    from stream_er.streaming.worker import Worker

T = TypeVar("T")
_DRAFT = ".export-"


class Answerer:
    def __init__(self, worker: "Worker") -> None:
        self._worker, self._side = worker, SideProcesses(2)
        for leftover in worker.settings.folder.glob(f"{_DRAFT}*"):  # of a worker that was killed
            leftover.unlink()

    async def ask(self, query: Query[T]) -> T:
        committer = self._ready()
        if isinstance(query, GetStatus):  # only the worker knows its lag
            health = await self._worker.health()
            if not health["healthy"]:
                raise StateError(f"the worker is unhealthy: {health['reason']}")
            return cast(T, msgspec.convert(health, Status))
        if query.slow:
            return await self._side.run(aside.ask, self._worker.settings, query)
        return await committer.read(query.answer)

    async def order(self, command: Command) -> list[Event]:
        return await self._ready().order(command.prepare)

    async def export(self, export: Export) -> tuple[BinaryIO, int]:
        """By way of a file: a slow client would hold a read transaction open, and the store would grow meanwhile."""
        self._ready()
        settings = self._worker.settings
        with tempfile.NamedTemporaryFile(dir=settings.folder, prefix=_DRAFT) as draft:
            sequence = await self._side.run(aside.export, settings, export, Path(draft.name))
            return os.fdopen(os.dup(draft.fileno()), "rb"), sequence

    async def alive(self) -> bool:
        return self._worker.alive

    async def health(self) -> dict[str, Any]:
        return await self._worker.health()

    async def metrics(self) -> bytes:
        return exposition(await self.health(), (self._worker.settings.folder / DATA_FILE).stat().st_size)

    def stop(self) -> None:
        self._side.stop()

    def _ready(self) -> Committer:
        if not self._worker.ready:
            raise StateError("the worker is starting or stopping; try again shortly")
        return self._worker.committer
