"""Bounds on what a worker takes in and gives away, and the signs of its health."""

import asyncio
import json
import logging
import subprocess
import sys
from pathlib import Path

import aiohttp
import lmdb
import pytest
from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from prometheus_client.parser import text_string_to_metric_families

from stream_er import Settings
from stream_er.errors import InputError, StateError
from stream_er.evaluation.phonebook import generate
from stream_er.intake import MAX_KEY_BYTES
from stream_er.store import database
from stream_er.store.database import FORMAT, Store
from stream_er.streaming import health, logs
from stream_er.streaming.inbox import Fetched, Inbox
from stream_er.streaming.security import security_options
from tests.streaming.collection import Collection, caught_up
from tests.streaming.test_decoding import MARKER

ROWS = generate(400).rows


async def get(url: str) -> tuple[int, str]:
    async with aiohttp.request("GET", url) as response:
        return response.status, await response.text()


async def send_with_a_header_name_that_is_not_text(collection: Collection, value: bytes) -> None:
    """As a client in C or Go can."""

    class NotText(str):
        def encode(self, *_: str) -> bytes:
            return b"\xff\xfe"

    async with AIOKafkaProducer(bootstrap_servers=collection.settings.bootstrap) as producer:
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, 1, False, -1, -1, -1, 1_000)
        batch.append(timestamp=None, key=None, value=value, headers=[(NotText(), b"")])
        await (await producer.send_batch(batch, f"{collection.name}.records", partition=0))


async def test_extreme_input_health_and_metrics(collection: Collection) -> None:
    (collection.folder / "config.toml").write_text('http_token = "0123456789abcdef"')
    worker = collection.start("--config", str(collection.folder / "config.toml"))
    for turn, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        collection.send_rows(ROWS[100 * turn : 100 * turn + 100], **{"compression.type": codec})
    inflating = {"compression.type": "zstd", "message.max.bytes": 50_000_000}
    collection.send([(None, {"id": "huge", "text": "a" * 30_000_000}), (None, b'{"a":' * 100_000)], **inflating)
    collection.send((None, {"id": f"large-{n}", "text": [f"{n} " * 30_000] * 5}) for n in range(10))
    # Each is within the limit, but not with the values that it keeps from those before.
    collection.send(
        (None, {"id": "growing"} | {f"part {part}": ["x" * 90_000] * 5 if part == n else MARKER for part in range(3)})
        for n in range(3)
    )
    await send_with_a_header_name_that_is_not_text(collection, b'{"id": "odd-header"}')
    # Two entities of the longest keys, every byte of which JSON must escape, become one.
    keys = [f"{n:03}".ljust(MAX_KEY_BYTES, "\x01") for n in range(200)]
    collection.send((None, {"id": key}) for key in keys)
    chain = [(None, {"a": keys[n], "b": keys[n + 1], "same": True}) for n in range(199)]
    collection.send(chain[:99] + chain[100:], f"{collection.name}.decisions")
    await caught_up(worker)
    collection.send([chain[99]], f"{collection.name}.decisions")
    assert (await caught_up(worker))["records"] == 400 + 10 + 1 + 1 + 200

    collection.send([(None, b"nonsense")] * 1_500)
    assert "rejected" in (await caught_up(worker))["reason"]
    statuses = [(await get(f"http://{worker.http}/{path}"))[0] for path in ("healthz", "livez", "api/status")]
    assert statuses == [503, 200, 401]
    families = text_string_to_metric_families((await get(f"http://{worker.http}/metrics"))[1])
    metrics = {sample.name.removeprefix("stream_er_"): sample.value for each in families for sample in each.samples}
    assert (metrics["messages_total"], metrics["rejects_total"]) == (616 + 199 + 1_500, 1_504)
    assert (metrics["healthy"], metrics["lag"], metrics["records"]) == (0, 0, 612)
    assert min(metrics[name] for name in ("candidates_total", "events_total", "latency_seconds_count")) > 0

    collection.send_rows(ROWS)
    assert (await caught_up(worker))["healthy"]
    _, entities = await collection.finish(worker)
    assert len({entities[key] for key in keys}) == 1
    assert json.loads(collection.read("rejects")[0][1])["truncated"]


async def test_a_full_inbox_holds_the_consumer_back() -> None:
    partition, inbox = TopicPartition("er.records", 0), Inbox({})

    async def fetch() -> None:
        for offset in range(100):
            message = ConsumerRecord(*partition, offset, 0, 0, None, b"", None, -1, 1 << 20, ())
            await inbox.put(Fetched(partition, offset, offset + 1, [message]))

    fetching, sizes = asyncio.create_task(fetch()), []
    while not fetching.done() or inbox:
        await asyncio.sleep(0)
        sizes.append(sum(len(fetched.messages) for fetched in inbox.take()))
    assert (sum(sizes), max(sizes)) == (100, 8)


async def test_a_long_list_is_taken_in_batches_that_end_where_the_next_begins() -> None:
    partition, inbox = TopicPartition("er.records", 0), Inbox({})
    messages = [ConsumerRecord(*partition, at, 0, 0, None, b"", None, -1, 0, ()) for at in range(0, 10_000, 2)]
    inbox.limit = 2_500
    await inbox.put(Fetched(partition, 0, 10_001, messages))
    taken = [inbox.take() for _ in range(3)]
    assert [batch[-1].end for batch in taken] == [4_000, 8_000, 10_001]
    assert [message for batch in taken for piece in batch for message in piece.messages] == messages


def test_a_consumer_that_stops_polling_has_stalled(monkeypatch: pytest.MonkeyPatch) -> None:
    vitals = health.Vitals()
    assert not vitals.stalled
    later = health.time.monotonic() + 31
    monkeypatch.setattr(health.time, "monotonic", lambda: later)
    assert vitals.stalled
    vitals.polled()
    assert not vitals.stalled


def test_the_map_grows_by_itself(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(database, "_HEADROOM", 1 << 20)
    store = Store(tmp_path, durable=False)
    for number in range(100):
        with store.transaction():
            store["records"].put(number.to_bytes(4), bytes(100_000))
    store.close()
    assert (tmp_path / "data.mdb").stat().st_size > 9 << 20


def test_a_folder_of_a_newer_format_is_refused(tmp_path: Path) -> None:
    with lmdb.open(str(tmp_path), lib_version=0) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"format", b"%d" % (FORMAT + 1))
    with pytest.raises(StateError, match="upgrade"):
        Store(tmp_path)


def test_a_librarys_log_shows_no_values() -> None:
    program = f"""if True:
        import logging, {logs.__name__} as logs
        logs.show_log()
        try:
            int("Sec" + "ret")
        except ValueError as error:
            logging.getLogger("faust").log({logging.ERROR}, "Crashed: %r", error, exc_info=True)"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "Crashed" in said and "ValueError" in said and "Secret" not in said


def test_a_password_travels_over_tls_and_is_never_shown() -> None:
    settings = Settings(sasl_username="worker", sasl_password="hunter2", http_token="hunter2-hunter2-hunter2")
    assert security_options(settings)["security_protocol"] == "SASL_SSL"
    assert "hunter2" not in f"{settings} {settings!r}"
    with pytest.raises(InputError, match="SASL_PASSWORD"):
        security_options(Settings(sasl_username="worker"))
    with pytest.raises(InputError, match=r"missing\.pem"):
        security_options(Settings(tls_ca="missing.pem"))
