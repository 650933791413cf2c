"""Calls and answers over a wire.

A process that serves a role sends a *pulse* each second, from the moment that it listens. A call waits for as long as
one that was listening when it was sent still pulses, so slow work is waited for and a dead process is not.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec
from aiokafka.errors import KafkaError

from stream_er.errors import UnavailableError
from stream_er.settings import Settings
from stream_er.streaming.cluster import kafka_failure
from stream_er.streaming.sharded.wire import Letter, Line, Wire, connect_wire
from stream_er.web.faults import STATUSES

PULSE_SECONDS, _SILENCE_SECONDS = 1.0, 4.0
FAULTS: dict[str, type[Exception]] = {"UnavailableError": UnavailableError} | {kind.__name__: kind for kind in STATUSES}


class _Pulse(NamedTuple):
    role: str
    heard_at: float
    report: bytes


class Caller:
    def __init__(self, wire: Wire, roles: Sequence[str], settings: Settings) -> None:
        self._wire, self._roles, self._settings = wire, roles, settings
        self._pulses: dict[str, _Pulse] = {}  # by sender; replaced whole, so any thread may read it
        self._answers: dict[str, dict[str, asyncio.Future[Letter]]] = {}
        self._numbers = itertools.count()
        self.failure: Exception | None = None
        """Why it can make no more calls. Only a restart mends that."""

    def reports(self) -> dict[str, bytes]:
        """By role, from those that pulse."""
        return {pulse.role: pulse.report for pulse in self._living().values()}

    def check(self) -> None:
        """Raises unless every role is served."""
        if self.failure:
            raise self.failure
        if absent := [role for role in self._roles if role not in self.reports()]:
            raise UnavailableError(f"no worker has {' or '.join(absent)} ready yet; try again shortly")

    async def call_roll(self) -> None:
        """Wait a little for every role to be heard from."""
        await self._wire.send("roll call")
        deadline = time.monotonic() + _SILENCE_SECONDS
        while self.reports().keys() < {*self._roles} and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    async def call(self, body: bytes) -> list[bytes]:
        """Each role's answer."""
        self.check()
        subject, listeners = f"{self._wire.name}/{next(self._numbers)}", self._living().keys()
        answers = self._answers[subject] = {role: asyncio.get_running_loop().create_future() for role in self._roles}
        sending = asyncio.create_task(self._send(subject, body))
        try:
            while (await asyncio.wait(answers.values(), timeout=PULSE_SECONDS))[1]:
                living = {pulse.role for sender, pulse in self._living().items() if sender in listeners}
                lost = [role for role, answer in answers.items() if not answer.done() and role not in living]
                if lost or (sending.done() and not sending.result()):
                    raise UnavailableError(f"{' and '.join(lost) or 'Kafka'} fell silent; try again shortly")
            return [_opened(answer.result()) for answer in answers.values()]
        finally:
            sending.cancel()
            del self._answers[subject]

    async def _send(self, subject: str, body: bytes) -> bool:
        try:
            await self._wire.send("call", subject, body)
        except KafkaError as error:
            # Once aiokafka has dropped a batch that found no leader, the broker refuses all later ones as out of order.
            if not error.retriable:
                self.failure = kafka_failure(error, self._settings)
            return False
        return True

    def _living(self) -> dict[str, _Pulse]:
        now = time.monotonic()
        return {sender: pulse for sender, pulse in self._pulses.items() if now - pulse.heard_at < _SILENCE_SECONDS}

    async def listen(self) -> None:
        try:
            async for letter in self._wire.letters():
                self._hear(letter)
        except Exception as error:
            self.failure = kafka_failure(error, self._settings) if isinstance(error, KafkaError) else error

    def _hear(self, letter: Letter) -> None:
        if letter.kind == "pulse":
            self._pulses = self._living() | {letter.sender: _Pulse(letter.subject, time.monotonic(), letter.body)}
        elif letter.kind == "farewell":
            self._pulses = {sender: pulse for sender, pulse in self._pulses.items() if sender != letter.sender}
        else:
            subject, _, role = letter.subject.partition(" ")
            if (answer := self._answers.get(subject, {}).get(role)) and not answer.done():
                answer.set_result(letter)


def _opened(letter: Letter) -> bytes:
    if letter.kind == "answer":
        return letter.body
    kind, message = msgspec.msgpack.decode(letter.body)
    raise FAULTS.get(kind, RuntimeError)(message)


@asynccontextmanager
async def connect_caller(settings: Settings, line: Line, roles: Sequence[str]) -> AsyncIterator[Caller]:
    async with connect_wire(settings, line.calls, line.answers) as wire:
        caller = Caller(wire, roles, settings)
        listening = asyncio.create_task(caller.listen())
        try:
            yield caller
        finally:
            listening.cancel()
