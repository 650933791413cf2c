"""However far compressed batches inflate, a consumer holds a bounded part of them and gets past them."""

import json
from functools import partial

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.codec import snappy_encode
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record import default_records

from stream_er.streaming import parsing
from stream_er.streaming.unpacking import MAX_UNPACKED_BYTES, UNREAD
from tests.streaming.collection import Collection, adds, caught_up

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
TOO_LARGE = [b'{"id": "before"}', bytes(MAX_UNPACKED_BYTES), b'{"id": "after"}']


def packed(codec: str, values: list[bytes], first: int = 0) -> bytes:
    builder = default_records._DefaultRecordBatchBuilderPy(2, CODECS[codec], False, -1, -1, -1, 1 << 30)
    for at, value in enumerate(values):
        builder.append(at, None, None, value, [])
    return first.to_bytes(8) + bytes(builder.build())[8:]


def fetched(content: bytes) -> tuple[list[bytes], int]:
    """The values that aiokafka takes from one fetch, and where it fetches next."""
    batches = parsing._Batches(content)
    messages = PartitionRecords(TopicPartition("t", 0), batches, [], 0, None, None, True, READ_COMMITTED)
    return [message.value for message in messages], messages.next_fetch_offset


@pytest.mark.parametrize("framed", [True, False])
def test_snappy_is_read_as_java_and_as_c_clients_write_it(framed: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(default_records, "snappy_encode", partial(snappy_encode, xerial_compatible=framed))
    values = [b"%d" % number * 100 for number in range(1_000)]
    assert fetched(packed("snappy", values)) == (values, 1_000)
    assert [value is UNREAD for value in fetched(packed("snappy", TOO_LARGE))[0]] == [True] * 3


def test_a_fetch_of_many_large_batches_is_taken_in_parts() -> None:
    values, next_offset = fetched(b"".join(packed("zstd", [bytes(20_000_000)], first) for first in range(10)))
    assert (list(map(len, values)), next_offset) == ([20_000_000] * 2, 2)


async def test_a_batch_past_the_limit_is_rejected_and_the_worker_goes_on(collection: Collection) -> None:
    topic = "inflating-" + collection.name
    collection.create_topic(topic, config={"max.message.bytes": "20000000"})  # snappy shrinks nothing below a 21st
    async with AIOKafkaProducer(bootstrap_servers=collection.settings.bootstrap) as producer:
        for codec in CODECS:
            for values in (TOO_LARGE, [json.dumps({"id": codec, "name": "Mona " * 100}).encode()]):
                batch = producer.create_batch()
                batch._builder = default_records.DefaultRecordBatchBuilder(2, CODECS[codec], 0, -1, -1, -1, 1 << 30)
                for value in values:
                    batch.append(timestamp=None, key=b"gzip", value=value)
                await (await producer.send_batch(batch, topic, partition=0))
    worker = collection.start("--topic", topic)
    await caught_up(worker)
    events, entities = await collection.finish(worker)
    assert set(entities) == set(adds(events)) == {f"{topic}:{codec}" for codec in CODECS}
    rejects = [json.loads(value) for _, value in collection.read("rejects")]
    assert [each["offset"] for each in rejects] == [offset for offset in range(16) if offset % 4 != 3]
    assert all(each["truncated"] and f"{MAX_UNPACKED_BYTES:,} bytes" in each["reason"] for each in rejects)
