"""Decisions from a file reach the topic under the keys of their records."""

import json

from tests.streaming.collection import Collection


async def test_a_worker_sends_the_decisions_that_it_is_started_with(collection: Collection) -> None:
    collection.send([(None, {"id": "1", "source": "crm", "name": "Mona Adel"})])
    (answers := collection.folder / "answers.csv").write_text("a,b,same\n1,web:2,yes\n")
    worker = collection.start("--decisions", str(answers))
    await worker.until("healthy")
    collection.send([(None, {"id": "2", "source": "web", "name": "Tariq Fahd"})])
    _, entities = await collection.finish(worker)
    assert entities["crm:1"] == entities["web:2"]
    assert "name 1 unknown record, such as 'web:2'" in worker.log.read_text()


async def test_produce_finds_the_keys_of_records_that_were_sent_earlier(collection: Collection) -> None:
    collection.send([(None, {"id": "1", "source": "crm", "name": "Mona Adel"})])
    (people := collection.folder / "people.csv").write_text("id,source,name\n2,web,Tariq Fahd\n")
    (answers := collection.folder / "answers.csv").write_text("a,b,same\n1,2,no\n")
    said = collection.command("produce", people, "--decisions", answers).stderr
    assert said == f"Sent 1 record to {collection.name}.records\nSent 1 decision to {collection.name}.decisions\n"
    [(_, decision)] = collection.read("decisions")
    assert json.loads(decision) == {"a": "crm:1", "b": "web:2", "same": False}
