"""A worker that would lose data, or mix results, does not start, and says what to do."""

import asyncio
import json
from collections import Counter

import pytest
from click.testing import CliRunner
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions
from msgspec.structs import replace

from stream_er import Resolver
from stream_er.cli import main
from stream_er.errors import StateError
from stream_er.evaluation.phonebook import generate
from stream_er.settings import Input
from stream_er.store.database import FORMAT
from stream_er.streaming.checkpoint import CHANGELOG_KEY, Checkpoint
from tests.streaming.collection import Collection, adds, caught_up, last_words, once_each

ROWS = generate(300).rows


async def test_a_refused_worker_leaves_the_running_one_alone(collection: Collection) -> None:
    collection.send_rows(ROWS[:100])
    worker = collection.start()
    await caught_up(worker)
    other = str(collection.folder / "other")

    assert "another process is writing" in await collection.refusal()
    assert "link = false" in await collection.refusal(state=other, link=True)
    assert 'threshold = 0.5, method = "default"' in await collection.refusal(state=other, threshold=0.9, method="cde")
    assert "kinds = {}" in await collection.refusal(state=other, kinds={"phone": "code"})
    assert "does not exist" in await collection.refusal(state=other, inputs={"missing": Input()})
    theirs = {f"{collection.name}.matches": Input()}
    assert "belongs to the collection" in await collection.refusal(state=other, name="reader", inputs=theirs)
    with Resolver(collection.folder / "resolved") as resolver:
        resolver.resolve(ROWS)
    assert "did not come through Kafka" in await collection.refusal(state=str(collection.folder / "resolved"))
    collection.send_rows(ROWS[100:200])
    assert (await caught_up(worker))["records"] == 200

    successor = collection.start(state="other")
    assert "another worker took over" in await last_words(worker)
    events, _ = await collection.finish(successor, "other")
    assert adds(events) == once_each(ROWS[:200])

    assert "knows nothing of" in await collection.refusal(name=f"{collection.name}-2")
    collection.send([(CHANGELOG_KEY, Checkpoint.first(1).encode())], f"{collection.name}-2.changelog")
    assert "belongs to another collection" in await collection.refusal(name=f"{collection.name}-2")
    with Resolver(other) as resolver:
        for change in (lambda: resolver.resolve(ROWS), resolver.pin, lambda: resolver.decide("a", "b", True)):
            with pytest.raises(StateError, match="a worker's state"):
                change()


async def test_input_that_is_gone_needs_a_go_ahead(collection: Collection) -> None:
    records = f"{collection.name}.records"
    collection.send_rows(ROWS[:60])
    for deleting in collection.admin.delete_records([TopicPartition(records, 0, 10)]).values():
        deleting.result(30)
    assert "offsets 0 to 9 in partition 0" in await collection.refusal()
    worker = collection.start("--accept-gaps")
    await caught_up(worker)

    collection.admin.create_partitions([NewPartitions(records, 2)])[records].result(30)
    collection.send_rows(ROWS[60:100])
    async with asyncio.timeout(60):
        while (await caught_up(worker))["records"] < 90:
            await asyncio.sleep(0.1)

    collection.recreate_topic(records)
    collection.send_rows(ROWS[100:])  # past the offset that the worker had reached
    assert "recreated" in await last_words(worker)
    assert "the topic was recreated" in await collection.refusal()
    events, _ = await collection.finish(collection.start("--accept-gaps"))
    assert adds(events) == once_each(ROWS[10:])

    collection.recreate_topic(f"{collection.name}.matches")
    assert "matches is not the topic" in await collection.refusal()


async def test_topics_of_another_program_or_a_newer_release(collection: Collection) -> None:
    collection.send([(None, {"score": 1})], f"{collection.name}.matches")
    assert "another collection or program" in await collection.refusal()
    newer = replace(Checkpoint.first(1), format=FORMAT + 1)
    collection.send([(CHANGELOG_KEY, newer.encode())], f"{collection.name}.changelog")
    assert "upgrade it" in await collection.refusal()


async def test_existing_topics_are_checked(collection: Collection) -> None:
    name = f"{collection.name}-by-hand"
    collection.create_topic(f"{name}.changelog")
    collection.create_topic(f"{name}.matches", 2, {"max.message.bytes": "100000"})
    refusal = await collection.refusal(name=name)
    for fault in ("changelog has cleanup.policy=delete", "matches must have one partition", "max.message.bytes=100000"):
        assert fault in refusal
    collection.options[-1] = name
    checked = collection.command("topics", "--check")
    assert checked.returncode == 1
    assert f"note: the topic {name}.matches has retention.ms" in checked.stdout


def test_topics_made_from_the_plan_pass_the_check(collection: Collection) -> None:
    options = ["--bootstrap", collection.settings.bootstrap, "--name", "planned"]
    plan = json.loads(CliRunner().invoke(main, ["topics", "--json", *options]).stdout)
    for topic in plan["topics"]:
        collection.create_topic(topic["name"], topic["partitions"] or 3, topic["configs"])
    assert (
        CliRunner().invoke(main, ["topics", "--check", *options]).stdout == "A worker can use the topics of planned\n"
    )
    named = Counter(CliRunner().invoke(main, ["topics", *options]).stdout.split())
    assert all(named[acl["name"]] > 1 for acl in plan["acls"])
