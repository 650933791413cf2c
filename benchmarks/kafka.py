"""Speed through a real broker. The broker, this producer and the worker share the machine's cores.

    python benchmarks/kafka.py                                   # 200,000 records into an empty collection
    python benchmarks/kafka.py --stored 600000 --format msgpack  # the same, into a full one

A rate runs from the first message produced to the last event published, with training on. A latency runs from
when a record was meant to be sent, so that a stalled sender hides nothing, to when its match event was consumed.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import click
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from stream_er import Resolver
from stream_er.evaluation.phonebook import COLUMNS, labelled_rows
from stream_er.events import Add, Event, Match
from stream_er.streaming.broker import Broker
from stream_er.streaming.messages import ENCODERS, typed_decoder
from stream_er.streaming.process import WorkerProcess

Row = dict[str, str]
Messages = Sequence[tuple[bytes, bytes | None]]


def book(count: int, seed: int, names: Path | None) -> Iterator[Row]:
    return (dict(zip(COLUMNS, row, strict=True)) for row, _ in labelled_rows(count, seed=seed, names=names))


def stream_er(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "stream_er", *map(str, arguments)]


class Rig:
    """A broker and a worker."""

    def __init__(self, folder: Path, bootstrap: str, format: str, link: bool) -> None:
        self.folder, self.bootstrap, self.format, self.state = folder, bootstrap, format, folder / "state"
        settings = {"bootstrap": bootstrap, "state": str(self.state), "output": format, "link": link}
        (folder / "config.toml").write_text(
            "".join(f"{name} = {json.dumps(each)}\n" for name, each in settings.items())
        )
        self.options = ["--config", str(folder / "config.toml")]
        self.worker: WorkerProcess | None = None
        self.most_heap = 0

    def preload(self, rows: Iterable[Row]) -> None:
        """Quicker than streaming them, and leaves the same settled collection."""
        with Resolver(self.folder / "loaded") as resolver:
            resolver.resolve(rows)
        subprocess.run(stream_er("restore", self.folder / "loaded", *self.options), check=True, capture_output=True)
        os.sync()  # or the disk would write all this out during the timing

    def start(self) -> None:
        self.stop()
        self.worker = WorkerProcess(self.options, self.folder / "worker.log")
        self.until("healthy")

    def stop(self) -> None:
        if self.worker:
            self.worker.stop()

    def until(self, flag: str) -> dict[str, int]:
        return asyncio.run(self.worker.until(flag, 3600))

    def encode(self, rows: Iterable[Row]) -> Messages:
        return [(f"{row['source']}:{row['id']}".encode(), ENCODERS[self.format](row)) for row in rows]

    def catch_up(self) -> None:
        while asyncio.run(self.worker.health()).get("lag") != 0:
            memory = psutil.Process(self.worker.process.pid).memory_info()
            self.most_heap = max(self.most_heap, memory.rss - getattr(memory, "shared", 0))  # less the mapped file
            time.sleep(0.05)

    def rate(self, messages: Messages) -> dict[str, float]:
        producer = Producer({"bootstrap.servers": self.bootstrap, "linger.ms": 20, "queue.buffering.max.messages": 0})
        model, started = self.until("healthy")["model"], time.perf_counter()
        for key, value in messages:
            producer.produce("er.records", value, key)
        producer.flush()
        self.catch_up()
        seconds, models = time.perf_counter() - started, self.until("healthy")["model"] - model
        return {
            "records_per_second": round(len(messages) / seconds),
            "seconds": round(seconds, 2),
            "new_models": models,
        }

    def latency(self, messages: Messages, rate: int, *, retrain: bool = False) -> dict[str, float]:
        """With `retrain`, a decision at the start makes the worker train a model and roll it out."""
        client = {"bootstrap.servers": self.bootstrap, "socket.nagle.disable": True}
        consumer = Consumer(client | {"group.id": "benchmark", "enable.auto.commit": False, "fetch.wait.max.ms": 100})
        _, end = consumer.get_watermark_offsets(TopicPartition("er.matches", 0))
        consumer.assign([TopicPartition("er.matches", 0, end)])
        producer = Producer(client | {"linger.ms": 0, "queue.buffering.max.messages": 0})
        producer.list_topics("er.records")
        model, start = self.until("healthy")["model"], time.perf_counter() + 0.3
        intended = {key.decode(): start + number / rate for number, (key, _) in enumerate(messages)}

        def send() -> None:
            if retrain:
                producer.produce("er.decisions", json.dumps({"a": "book:a", "b": "book:b", "same": False}))
            for (key, value), due in zip(messages, intended.values(), strict=True):
                time.sleep(max(0, due - time.perf_counter()))
                producer.produce("er.records", value, key)
            producer.flush()

        sender = threading.Thread(target=send)
        sender.start()
        decode, added, waits = typed_decoder(Event), {}, {}
        while message := consumer.poll(60 if len(added) < len(messages) else 0):
            now, event = time.perf_counter(), decode(message.value())
            if isinstance(event, Add):
                added[event.key] = event.time
            elif isinstance(event, Match) and added.get(event.b) == event.time:  # made as the later record came
                waits.setdefault(event.b, (now - intended[event.b]) * 1000)
        sender.join()
        consumer.close()
        assert len(added) == len(messages), "the worker stopped publishing"
        percentiles = statistics.quantiles(waits.values(), n=100)
        figures = {"p50_ms": percentiles[49], "p99_ms": percentiles[98], "max_ms": max(waits.values())}
        return {name: round(ms, 1) for name, ms in figures.items()} | {
            "new_models": self.until("healthy")["model"] - model
        }


@contextmanager
def rig(format: str = "json", stored: Iterable[Row] | None = None, *, link: bool = False) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "broker")) as broker:
        made = Rig(Path(scratch), broker.bootstrap, format, link)
        if stored is not None:
            made.preload(stored)
        try:
            made.start()
            yield made
        finally:
            made.stop()


@click.command(help=__doc__)
@click.option("--stored", default=0, show_default=True, help="Records loaded, and settled, before any timing.")
@click.option("--records", default=200_000, show_default=True, help="Records sent as fast as they go.")
@click.option("--seconds", default=20, show_default=True, help="Length of the latency run; 0 leaves it out.")
@click.option("--rate", default=1_000, show_default=True, help="Records a second in the latency run.")
@click.option("--retrain", is_flag=True, help="Train and roll out a model during the latency run.")
@click.option("--format", type=click.Choice(list(ENCODERS)), default="json", show_default=True, help="In and out.")
@click.option("--names", type=click.Path(path_type=Path), help="A folder of name lists for the phone book.")
@click.option("--seed", default=1, show_default=True)
def main(
    stored: int, records: int, seconds: int, rate: int, retrain: bool, format: str, names: Path | None, seed: int
) -> None:
    rows, results = book(stored + records + seconds * rate, seed, names), {}
    with rig(format, islice(rows, stored) if stored else None) as running:
        paced, timed = running.encode(islice(rows, seconds * rate)), running.encode(rows)
        if timed:
            results["throughput"] = running.rate(timed)
        if paced:
            running.until("settled")
            results["latency"] = running.latency(paced, rate, retrain=retrain)
    click.echo(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
