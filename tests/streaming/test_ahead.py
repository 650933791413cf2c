"""Reading a backlog ahead, and the side processes that it relies on."""

import asyncio
import multiprocessing
import os
import time
from concurrent.futures import BrokenExecutor
from multiprocessing.connection import Connection
from types import SimpleNamespace

import msgpack
import numba
import pytest
from aiokafka import TopicPartition

from stream_er import Resolver, Settings
from stream_er.evaluation.phonebook import generate
from stream_er.records import Record
from stream_er.streaming.ahead import ReadAhead, read_so_far
from stream_er.streaming.applying import Applier
from stream_er.streaming.decoding import Decoder
from stream_er.streaming.health import Vitals
from stream_er.streaming.inbox import Fetched
from stream_er.streaming.messages import VERSION_HEADER
from stream_er.streaming.side import SideProcesses
from stream_er.streaming.unpacking import UNREAD
from stream_er.text.profile import profiles
from tests.streaming.test_decoding import message

RECORDS = [
    *(message(row, b"key") for row in generate(100).rows),
    message({"id": 1, "tags": ["a", 2.5, True], "address": {"city": None}}, headers=((VERSION_HEADER, b"7"),)),
    message(msgpack.packb({"id": 2, "name": "مصطفى", "count": 2**63})),
]
OTHERS = [message(None, b"7"), message(b"not json"), message(UNREAD, b"7")]


def fetched(messages=RECORDS):
    return Fetched(TopicPartition("er.records", 0), 0, len(messages), messages)


@pytest.fixture
async def ahead(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    reading = ReadAhead(Settings())
    yield reading
    reading.stop()


async def read(ahead, waiting):
    ahead.begin([waiting])
    await waiting.ahead
    return read_so_far(waiting)


async def test_records_are_read_as_the_worker_would_and_the_rest_is_left_to_it(ahead):
    records = list(map(Decoder(Settings(), "er.records"), RECORDS))
    assert await read(ahead, fetched(OTHERS + RECORDS)) == ([None] * len(OTHERS) + records, profiles(records))


async def test_each_record_is_stored_with_its_own_profile(ahead):
    early, late = fetched(OTHERS + RECORDS), fetched([message({"id": 2, "name": "Mona"})])
    await read(ahead, early)
    batches, rejected = [], []

    async def write(prepare, offsets, rejects):
        with Resolver() as resolver, resolver.engine.store.transaction():
            batches.append(resolver.engine.run(prepare(resolver.engine)))
        rejected.extend(rejects)

    await Applier(Settings(), SimpleNamespace(write=write), Vitals()).apply([early, late])
    (batch,) = batches
    latest = {change.key: change for change in batch.changes if isinstance(change, Record)}
    assert (len(batch.profiles), len(rejected), latest["2"].attributes) == (len(RECORDS), 2, {"name": "Mona"})
    assert batch.applied.profiles == profiles(list(latest.values()))


async def test_a_slow_reading_is_not_waited_for_and_gets_no_more_work(ahead):
    first, second = fetched(), fetched()
    ahead.begin([first])
    assert read_so_far(first) == ([None] * len(RECORDS), [])
    ahead.begin([second])
    assert second.ahead is None


async def test_reading_goes_on_after_its_process_is_killed(ahead, caplog):
    others = set(multiprocessing.active_children())
    whole = await read(ahead, fetched())
    (process,) = set(multiprocessing.active_children()) - others
    process.kill()
    assert await read(ahead, fetched()) == ([None] * len(RECORDS), [])
    assert "Reading ahead failed" in caplog.text
    assert await read(ahead, fetched()) == whole


async def test_one_core_reads_nothing_ahead(ahead, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    ahead.begin([waiting := fetched()])
    assert waiting.ahead is None


async def test_a_late_failure_spares_the_process_that_came_after():
    side = SideProcesses(1)
    late = side.run(os._exit, 1)
    failing = late.send(None)  # stepped by hand, so that it hears of the failure last
    await asyncio.wait([failing])
    with pytest.raises(BrokenExecutor):
        await side.run(os.getpid)
    successor = await side.run(os.getpid)
    with pytest.raises(BrokenExecutor):
        late.send(None)
    assert await side.run(os.getpid) == successor
    side.stop()


def stall_in_mid_answer(flag):
    send = Connection._send

    def send_half(connection, data):
        send(connection, data[: len(data) // 2])
        flag.touch()
        time.sleep(600)

    Connection._send = send_half


async def test_a_side_process_can_be_stopped_in_the_middle_of_a_message(tmp_path):
    side, flag = SideProcesses(1), tmp_path / "stalled"
    calls = asyncio.gather(side.run(stall_in_mid_answer, flag), side.run(len, bytes(1 << 20)), return_exceptions=True)
    async with asyncio.timeout(60):
        while not flag.exists():
            await asyncio.sleep(0.02)
        await asyncio.to_thread(side.stop)
        assert all(isinstance(result, Exception) for result in await calls)
