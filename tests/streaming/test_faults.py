"""A seeded stream of inserts, updates, deletes and bad messages, under a seeded series of faults.

`pytest -m slow -k "faults and long"` runs the long one. FAULT_SEED chooses another series.
"""

import asyncio
import json
import os
import random
import shutil
import signal
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
from confluent_kafka import Producer

from stream_er import Client, Resolver
from stream_er.evaluation.phonebook import generate
from stream_er.events import Delete, Event
from stream_er.streaming.broker import Broker
from stream_er.streaming.topics import Topics
from tests.streaming.collection import Collection, adds, caught_up, exit_status, last_words, paused

BAD = (b"{", b"[1]", b"\x00\x00\x00\x00\x07avro", b'{"id": {"deep": [[]]}}', b"\x81\xc1")
PATIENCE = 3600  # seconds
Message = tuple[bytes | None, bytes | None]


class Stream:
    """The messages, and what must be left of them."""

    def __init__(self, count: int, chance: random.Random) -> None:
        self.messages: list[Message] = []
        self.stamps: dict[str, str] = {}
        self.puts, self.deletes, self.bad = Counter[str](), Counter[str](), 0
        rows, used = generate(count).rows, 0
        for stamp in range(count):
            kind = chance.choices(("insert", "update", "delete", "bad"), (80, 12, 6, 2))[0] if used else "insert"
            row = rows[used if kind == "insert" else chance.randrange(used)]
            key, used = f"book:{row['id']}", used + (kind == "insert")
            if kind == "bad":
                self.messages.append((None, chance.choice(BAD)))
                self.bad += 1
            elif kind == "delete":
                self.messages.append((key.encode(), None))
                self.deletes[key] += bool(self.stamps.pop(key, None))
            else:
                self.stamps[key] = str(stamp)
                self.messages.append((key.encode(), json.dumps(row | {"stamp": str(stamp)}).encode()))
                self.puts[key] += 1


class Trial:
    """Each fault is a method."""

    def __init__(self, broker: Broker, collection: Collection, chance: random.Random) -> None:
        self.broker, self.collection, self.chance = broker, collection, chance
        self.state, self.spare = "state", "spare"
        self.worker = collection.start()

    async def recovered(self) -> None:
        await self.worker.until("healthy", PATIENCE)

    async def finish(self) -> tuple[list[Event], dict[str, str]]:
        await caught_up(self.worker, PATIENCE)
        return await self.collection.finish(self.worker, self.state)

    async def kill(self) -> None:
        self.worker.process.kill()
        assert await exit_status(self.worker) == -signal.SIGKILL, self.worker.log.read_text()
        self.worker = self.collection.start(state=self.state)

    async def kill_while_starting(self) -> None:
        await self.kill()
        await asyncio.sleep(self.chance.uniform(0.5, 2.5))
        await self.kill()

    async def wipe(self) -> None:
        self.worker.process.kill()
        await exit_status(self.worker)
        shutil.rmtree(self.collection.folder / self.state)
        self.worker = self.collection.start(state=self.state)

    async def pause(self) -> None:
        """The sleeper's folder, which may have gone its own way, serves again after the next pause."""
        sleeper = self.worker
        with paused(sleeper):
            self.state, self.spare = self.spare, self.state
            self.worker = self.collection.start(state=self.state)
            await self.recovered()
        assert "another worker" in await last_words(sleeper)

    async def restart_broker(self) -> None:
        """The same worker goes on."""
        await asyncio.to_thread(self.broker.stop)
        assert not (await self.worker.health())["healthy"]
        await asyncio.to_thread(self.broker.start)


class ShardedTrial(Trial):
    """Two workers share four shards. Each fault strikes one of them."""

    def __init__(self, broker: Broker, collection: Collection, chance: random.Random) -> None:
        collection.shard(4)
        super().__init__(broker, collection, chance)
        self.other = collection.start(state=self.spare)

    def _swap(self) -> None:
        self.worker, self.state, self.other, self.spare = self.other, self.spare, self.worker, self.state

    async def recovered(self) -> None:
        await self.collection.until_roles(dict.fromkeys((self.worker, self.other)), PATIENCE)
        if self.chance.random() < 0.5:
            self._swap()

    async def pause(self) -> None:
        with paused(self.worker):
            await self.collection.until_roles({self.other: 5}, PATIENCE)

    async def restart_broker(self) -> None:
        await asyncio.to_thread(self.broker.stop)
        await asyncio.to_thread(self.broker.start)

    async def finish(self) -> tuple[list[Event], dict[str, str]]:
        await self.recovered()
        if "lead" not in (await self.worker.until("settled", PATIENCE))["roles"]:
            self._swap()
        found = await super().finish()
        self.state = "whole"
        return found


async def feed(producer: Any, messages: list[Message]) -> None:
    step = 1 + len(messages) // 100
    for start in range(0, len(messages), step):
        for key, value in messages[start : start + step]:
            producer.produce("er.records", value, key)
        producer.poll(0)  # a delivered message stays in its queue until then
        await asyncio.sleep(0.01)


@pytest.mark.usefixtures("java")
@pytest.mark.parametrize(
    ("kind", "count", "kills", "others"),
    [
        pytest.param(Trial, 6_000, 2, 1, id="quick"),
        pytest.param(Trial, 100_000, 12, 2, id="medium", marks=pytest.mark.slow),
        pytest.param(Trial, 1_000_000, 100, 4, id="long", marks=pytest.mark.slow),
        pytest.param(ShardedTrial, 6_000, 2, 1, id="sharded-quick"),
        pytest.param(ShardedTrial, 100_000, 12, 2, id="sharded-medium", marks=pytest.mark.slow),
        pytest.param(ShardedTrial, 1_000_000, 100, 4, id="sharded-long", marks=pytest.mark.slow),
    ],
)
async def test_nothing_is_lost_or_repeated(
    tmp_path: Path, kind: type[Trial], count: int, kills: int, others: int
) -> None:
    chance = random.Random(int(os.environ.get("FAULT_SEED", 1)))
    stream = Stream(count, chance)
    faults = [kind.kill] * kills + [kind.kill_while_starting, kind.wipe, kind.pause, kind.restart_broker] * others
    chance.shuffle(faults)
    with Broker(tmp_path / "broker") as broker, Collection(broker.bootstrap, "er", tmp_path) as collection:
        collection.create_topic("er.records", 3, {"retention.ms": "-1"})
        await Topics(collection.settings).prepare()
        producer = Producer({"bootstrap.servers": broker.bootstrap, "enable.idempotence": True, "log_level": 0})
        trial, share = kind(broker, collection, chance), -(-count // len(faults))
        for turn, fault in enumerate(faults):
            await trial.recovered()
            feeding = asyncio.create_task(feed(producer, stream.messages[turn * share : (turn + 1) * share]))
            await asyncio.sleep(chance.uniform(0.1, 1.2))
            await fault(trial)
            await feeding
        assert producer.flush(120) == 0
        events, entities = await trial.finish()
        async with Client(collection.settings) as client:
            rejects = await client.rejects()
        broker.stop(abruptly=True)

    assert len(rejects) == len({(reject.partition, reject.offset) for reject in rejects}) == stream.bad
    with Resolver(tmp_path / trial.state) as resolver, resolver.engine.store.transaction(write=False):
        stored = resolver.engine.records.find(entities).items()
        assert {key: found.record.attributes["stamp"] for key, found in stored} == stream.stamps
    # Changes to one key within a batch count as one, so there may be fewer events than messages, but never more.
    assert adds(events) <= stream.puts
    assert Counter(event.key for event in events if isinstance(event, Delete)) <= stream.deletes
