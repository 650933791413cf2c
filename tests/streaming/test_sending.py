"""Decisions from a file reach the topic under the keys of their records."""

import json

import pytest
from confluent_kafka import TopicPartition
from msgspec.structs import replace

from stream_er import Remote
from stream_er.cli.sending import send_new_decisions
from stream_er.errors import StateError
from stream_er.records import Decision
from tests.streaming.collection import Collection, caught_up


async def test_a_worker_sends_each_of_its_decisions_once(collection: Collection) -> None:
    collection.send([(None, {"id": "1", "source": "crm", "name": "Mona Adel"})])
    (answers := collection.folder / "answers.csv").write_text("a,b,same\n1,web:2,yes\nx:1,x:2,no\ny:1,y:2,no\n")
    worker = collection.start("--decisions", str(answers))
    await worker.until("healthy")
    # From here on, the id 1 is in two sources.
    collection.send([(None, {"id": id, "source": "web", "name": name}) for id, name in (("1", "Ali"), ("2", "Fahd"))])
    await caught_up(worker)
    remote = Remote(worker.http)
    assert remote.explain("crm:1", "web:2").verdict == "decided same"
    assert "name 5 unknown records, such as 'web:2'" in worker.log.read_text()
    remote.decide("crm:1", "web:2", False)
    remote.decide("x:1", "x:2", None)
    assert worker.stop() == 0

    answers.write_text(answers.read_text() + "y:2,y:1,yes\n")
    await caught_up(worker := collection.start("--decisions", str(answers)))
    assert Remote(worker.http).decisions() == [Decision("crm:1", "web:2", False), Decision("y:1", "y:2", True)]


async def test_a_worker_sends_no_decision_once_their_topic_has_lost_its_start(collection: Collection, capsys) -> None:
    decisions = [Decision("a", "b", True), Decision("c", "d", True)]
    await send_new_decisions(collection.settings, decisions)
    for deleting in collection.admin.delete_records([TopicPartition(f"{collection.name}.decisions", 0, 1)]).values():
        deleting.result(30)
    with pytest.raises(StateError, match="--accept-gaps"):  # as the worker itself would be
        await send_new_decisions(collection.settings, decisions)
    await send_new_decisions(replace(collection.settings, accept_gaps=True), decisions)
    assert len(collection.read("decisions")) == 1
    assert "give the new ones to `stream-er decide --decisions`" in capsys.readouterr().err


async def test_produce_finds_the_keys_of_records_that_were_sent_earlier(collection: Collection) -> None:
    collection.send([(None, {"id": "1", "source": "crm", "name": "Mona Adel"})])
    (people := collection.folder / "people.csv").write_text("id,source,name\n2,web,Tariq Fahd\n")
    (answers := collection.folder / "answers.csv").write_text("a,b,same\n1,2,no\n")
    said = collection.command("produce", people, "--decisions", answers).stderr
    assert said == f"Sent 1 record to {collection.name}.records\nSent 1 decision to {collection.name}.decisions\n"
    [(_, decision)] = collection.read("decisions")
    assert json.loads(decision) == {"a": "crm:1", "b": "web:2", "same": False}
