"""Any worker answers the HTTP API, by passing each operation to the lead."""

import asyncio
import os
import secrets
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import msgspec
from msgspec import Raw, Struct

from stream_er.errors import UnavailableError
from stream_er.events import Event
from stream_er.queries.operations import OPERATIONS, Command, Export, Operation, Query, answer_type
from stream_er.streaming import metrics
from stream_er.streaming.answering import Answerer
from stream_er.streaming.health import unhealthy
from stream_er.streaming.sharded.calling import Caller
from stream_er.streaming.topics import LEAD

T = TypeVar("T")
_OPERATIONS = {operation.route: operation for operation in OPERATIONS}
_PIECE = 4 << 20
_KEPT_SECONDS = 3600  # an export that nobody finishes fetching
_HEALTH_SECONDS = 8


class _Request(Struct, frozen=True):
    route: str
    """Of an operation, or else one of `health`, `alive`, `metrics` and `piece`."""
    parameters: Raw


class Forwarder:
    def __init__(self, caller: Caller, folder: Path, roles: Collection[str]) -> None:
        """`roles` are those that this worker has at any time."""
        self._caller, self._folder, self._roles = caller, folder, roles

    async def ask(self, query: Query[T]) -> T:
        return cast(T, await self._pass_on(query))

    async def order(self, command: Command) -> list[Event]:
        return cast(list[Event], await self._pass_on(command))

    async def export(self, export: Export) -> tuple[BinaryIO, int]:
        token, sequence = msgspec.json.decode(await self._call(export.route, export))
        with tempfile.TemporaryFile(dir=self._folder) as file:
            while piece := await self._call("piece", token):
                file.write(piece)
            file.seek(0)
            return os.fdopen(os.dup(file.fileno()), "rb"), sequence

    async def health(self) -> dict[str, Any]:
        try:
            async with asyncio.timeout(_HEALTH_SECONDS):
                report: dict[str, Any] = msgspec.json.decode(await self._call("health"))
        except (UnavailableError, TimeoutError) as error:
            report = unhealthy(str(error) or "the lead does not answer")
        return report | {"roles": sorted(self._roles)}

    async def alive(self) -> bool:
        """Any role that fails ends its worker. A lead may also stall."""
        try:
            async with asyncio.timeout(_HEALTH_SECONDS):
                return LEAD not in self._roles or bool(msgspec.json.decode(await self._call("alive")))
        except (UnavailableError, TimeoutError) as error:
            return isinstance(error, UnavailableError)

    async def metrics(self) -> bytes:
        """The collection's figures come from one worker only, so that a sum counts them once."""
        report = await self.health()
        return await self._call("metrics") if LEAD in self._roles and "lag" in report else metrics.health_alone(report)

    def stop(self) -> None:
        """It holds nothing."""

    async def _pass_on(self, operation: Query[Any] | Command) -> object:
        return msgspec.json.decode(await self._call(operation.route, operation), type=answer_type(type(operation)))

    async def _call(self, route: str, parameters: Operation | str | None = None) -> bytes:
        [answer] = await self._caller.call(msgspec.json.encode(_Request(route, Raw(msgspec.json.encode(parameters)))))
        return answer


class Receiver:
    """The lead's end."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer
        self._exports: dict[str, BinaryIO] = {}

    async def answer(self, call: bytes) -> bytes:
        request, answerer = msgspec.json.decode(call, type=_Request), self._answerer
        if request.route in ("health", "alive"):
            return msgspec.json.encode(await (answerer.health() if request.route == "health" else answerer.alive()))
        if request.route == "metrics":
            return await answerer.metrics()
        if request.route == "piece":
            return self._next_piece(msgspec.json.decode(request.parameters))
        operation: Any = msgspec.json.decode(request.parameters, type=_OPERATIONS[request.route])
        if not isinstance(operation, Export):
            return msgspec.json.encode(
                await (answerer.ask if isinstance(operation, Query) else answerer.order)(operation)
            )
        token = secrets.token_hex(8)
        self._exports[token], sequence = await answerer.export(operation)
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._close, token)
        return msgspec.json.encode((token, sequence))

    def _next_piece(self, token: str) -> bytes:
        if token not in self._exports:
            raise UnavailableError("the lead changed during the export; ask again")
        if not (piece := self._exports[token].read(_PIECE)):
            self._close(token)
        return piece

    def _close(self, token: str) -> None:
        if file := self._exports.pop(token, None):
            file.close()
