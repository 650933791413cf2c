"""The answering end of a line. `calling.py` explains the pulses."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import msgspec
from aiokafka.errors import KafkaError

from stream_er.errors import ReplacedError, UserError
from stream_er.settings import Settings
from stream_er.streaming.logs import without_values
from stream_er.streaming.sharded.calling import FAULTS, PULSE_SECONDS
from stream_er.streaming.sharded.wire import Letter, Line, Wire, connect_wire

Answer = Callable[[bytes], Awaitable[bytes]]

log = logging.getLogger(__name__)


class Server:
    def __init__(self, wire: Wire, role: str, answer: Answer) -> None:
        self._wire, self._role, self._answer = wire, role, answer
        self.report = b""
        """What its pulses say."""

    async def claim(self) -> None:
        """Any other process with this role reads this before any later call, and stops."""
        await self._wire.send("claim")

    async def run(self) -> None:
        """Until another process claims the role, or Kafka fails for good."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_pulsing())
                async for letter in self._wire.letters():
                    if letter.kind == "claim" and letter.sender != self._wire.name:
                        raise ReplacedError(f"another worker took over {self._role}")
                    if letter.kind != "claim":
                        tasks.create_task(self._pulse() if letter.kind == "roll call" else self._reply(letter))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _keep_pulsing(self) -> None:
        while True:
            await self._pulse()
            await asyncio.sleep(PULSE_SECONDS)

    async def _pulse(self) -> None:
        await self._wire.send("pulse", self._role, self.report)

    async def _reply(self, call: Letter) -> None:
        subject = f"{call.subject} {self._role}"
        try:
            answer = await self._answer(call.body)
        except UserError as error:
            kind = next((name for name, kind in FAULTS.items() if isinstance(error, kind)), "StateError")
            await self._wire.send("fault", subject, msgspec.msgpack.encode((kind, str(error))))
        except Exception as error:
            log.error("A call to %s failed. This is a bug; please report it.\n%s", self._role, without_values(error))
            await self._wire.send("fault", subject, msgspec.msgpack.encode(("", f"{self._role} failed; see its log")))
        else:
            await self._wire.send("answer", subject, answer)


@asynccontextmanager
async def connect_server(settings: Settings, line: Line, role: str, answer: Answer) -> AsyncIterator[Server]:
    async with connect_wire(settings, line.answers, line.calls) as wire:
        try:
            yield Server(wire, role, answer)
        finally:
            with suppress(TimeoutError, KafkaError):
                await asyncio.wait_for(wire.send("farewell"), PULSE_SECONDS)
