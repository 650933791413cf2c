"""A collection on the test broker, with the means to feed it from another client and to check its promises."""

import asyncio
import json
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from msgspec.structs import replace

from stream_er import Client, Resolver, Settings
from stream_er.errors import StateError
from stream_er.events import Add, Event, fold
from stream_er.streaming.process import WorkerProcess
from stream_er.streaming.worker import Worker

_FAULTY = str(Path(__file__).with_name("faulty.py"))


def adds(events: list[Event]) -> Counter[str]:
    return Counter(event.key for event in events if isinstance(event, Add))


def once_each(rows: list[dict[str, str]]) -> Counter[str]:
    return Counter(f"book:{row['id']}" for row in rows)


async def exit_status(worker: WorkerProcess) -> int:
    return await asyncio.to_thread(worker.process.wait, 120)


async def last_words(worker: WorkerProcess) -> str:
    assert await exit_status(worker) == 1
    assert "Traceback" not in worker.log.read_text()
    return worker.log.read_text()


async def caught_up(worker: WorkerProcess, seconds: float = 120) -> dict[str, Any]:
    """All input is published. Quicker than `settled`, which waits for a training."""
    async with asyncio.timeout(seconds):
        while (report := await worker.health()).get("lag") != 0:
            await asyncio.sleep(0.03)
    return report


@contextmanager
def paused(worker: WorkerProcess, *, roles_alone: bool = False) -> Iterator[None]:
    """With all its processes, as when its machine is frozen. With `roles_alone`, no other worker takes over."""
    parent = psutil.Process(worker.process.pid)
    parent.suspend()
    processes = [parent, *parent.children(recursive=True)]
    try:
        for process in processes:
            process.suspend()
        if roles_alone:
            parent.resume()
        yield
    finally:
        for process in processes:
            process.resume()


class Collection:
    def __init__(self, bootstrap: str, name: str, folder: Path) -> None:
        self.settings = Settings(bootstrap=bootstrap, name=name, state=str(folder / "state"))
        self.name, self.folder = name, folder
        folder.mkdir(exist_ok=True)
        self.options = ["--bootstrap", bootstrap, "--name", name]
        self.workers: list[WorkerProcess] = []
        self.admin = AdminClient({"bootstrap.servers": bootstrap, "log_level": 0})

    def __enter__(self) -> "Collection":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()

    def shard(self, count: int) -> None:
        config = self.folder / "shards.toml"
        config.write_text(f"shards = {count}\ntakeover_seconds = 3")
        self.settings, self.options = replace(self.settings, shards=count), [*self.options, "--config", str(config)]

    async def until_roles(self, counts: dict[WorkerProcess, int | None], seconds: float = 120) -> None:
        """Until each of these workers is healthy and has so many roles, or with None any."""
        async with asyncio.timeout(seconds):
            while True:
                held = {worker: (await worker.until("healthy", seconds))["roles"] for worker in counts}
                if sum(map(len, held.values())) == 1 + self.settings.shards:
                    if all(held[each] and count in (None, len(held[each])) for each, count in counts.items()):
                        return
                await asyncio.sleep(0.1)

    async def refusal(self, **settings: Any) -> str:
        """Why a worker with these settings does not start."""
        with pytest.raises(StateError) as refused:
            await asyncio.wait_for(Worker(replace(self.settings, http="127.0.0.1:0", **settings)).run(), 60)
        return str(refused.value)

    def start(self, *options: str, fault: str | None = None, state: str = "state") -> WorkerProcess:
        """`fault` names one of those in faulty.py."""
        log = self.folder / f"worker-{len(self.workers)}.log"
        program = (_FAULTY, fault) if fault else ("-m", "stream_er")
        self.workers.append(WorkerProcess([*self.options, "--state", str(self.folder / state), *options], log, program))
        return self.workers[-1]

    def command(self, *arguments: str | Path, kafka: bool = True) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "stream_er", *map(str, arguments), *(self.options if kafka else ())]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def wipe(self) -> None:
        shutil.rmtree(self.settings.folder)

    def create_topic(self, topic: str, partitions: int = 1, config: dict[str, str] | None = None) -> None:
        self.admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result(30)

    def recreate_topic(self, topic: str, config: dict[str, str] | None = None) -> None:
        self.admin.delete_topics([topic])[topic].result(30)
        self.create_topic(topic, config=config or {"retention.ms": "-1"})

    def send(self, messages: Iterable[tuple[Any, Any]], topic: str = "", **config: Any) -> None:
        """Keys and values: bytes and None as they are, and anything else as JSON."""
        producer = Producer({"bootstrap.servers": self.settings.bootstrap, "max.in.flight": 1, **config})
        if "transactional.id" in config:
            producer.init_transactions()
            producer.begin_transaction()
        for message in messages:
            key, value = (part if isinstance(part, bytes | None) else json.dumps(part).encode() for part in message)
            producer.produce(topic or f"{self.name}.records", value, key)
        assert producer.flush(60) == 0
        if "transactional.id" in config:
            producer.commit_transaction()

    def send_rows(self, rows: Iterable[dict[str, str]], **config: Any) -> None:
        self.send(((row["id"].encode(), row) for row in rows), **config)

    def read(self, topic: str) -> list[tuple[bytes | None, bytes | None]]:
        """All that is committed to one of the collection's topics, as confluent-kafka reads it."""
        config = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer({"bootstrap.servers": self.settings.bootstrap, "fetch.wait.max.ms": 10, **config})
        consumer.assign([TopicPartition(f"{self.name}.{topic}", 0, OFFSET_BEGINNING)])
        found = []
        while not (message := consumer.poll(60)).error():
            found.append((message.key(), message.value()))
        assert message.error().code() == KafkaError._PARTITION_EOF
        consumer.close()
        return found

    async def finish(
        self, worker: WorkerProcess, state: str = "state", *, settled: bool = False
    ) -> tuple[list[Event], dict[str, str]]:
        """Stop the worker once it has caught up, check the promises, and return the events and the entities."""
        await (worker.until("settled") if settled else caught_up(worker))
        if self.settings.shards > 1:  # no folder holds all of it
            await worker.until("settled")
            backup = self.command("backup", self.folder / "whole", "--state", self.folder / state)
            assert backup.returncode == 0, backup.stderr
            state = "whole"
        assert worker.stop() == 0, worker.log.read_text()
        assert "Traceback" not in worker.log.read_text(), worker.log.read_text()
        events, entities = await self.published()
        with Resolver(self.folder / state) as resolver:
            assert resolver.entities() == entities
        return events, entities

    async def published(self) -> tuple[list[Event], dict[str, str]]:
        async with Client(self.settings) as client:
            events = [event async for event in client.events(from_start=True, follow=False)]
            entities = await client.entities()
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        assert fold(events) == entities
        return events, entities
