"""Calls between processes, over a wire that fails."""

import asyncio

import pytest
from aiokafka.errors import OutOfOrderSequenceNumber

from stream_er import Settings
from stream_er.errors import StateError, UnavailableError
from stream_er.streaming.sharded.calling import Caller
from stream_er.streaming.sharded.wire import Letter


class RefusedWire:
    name = "caller"

    async def send(self, *_: object) -> None:
        raise OutOfOrderSequenceNumber

    async def letters(self):
        yield Letter("pulse", "server", "shard-0", b"")


async def test_a_caller_that_can_never_send_again_is_not_retried() -> None:
    caller = Caller(RefusedWire(), ["shard-0"], Settings())
    await caller.listen()
    with pytest.raises(UnavailableError):
        await asyncio.wait_for(caller.call(b""), 10)
    with pytest.raises(StateError, match="OutOfOrder") as raised:
        caller.check()
    assert not isinstance(raised.value, UnavailableError)
