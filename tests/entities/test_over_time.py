"""The life of an entity, case by case."""

import os
import subprocess
import sys
from itertools import permutations

import pytest

from stream_er import Resolver, Settings
from stream_er.batch import Batch
from stream_er.entities.graph import LARGE_ENTITY, entity_number
from stream_er.errors import ContradictionError
from stream_er.evaluation.phonebook import generate, write_phonebook
from stream_er.events import Delete, Match, Merge, Split, Unmatch
from stream_er.files import read_records
from stream_er.records import Decision, Deletion, Record
from stream_er.store.facts import read_facts
from tests.entities.harness import OTHER, PERSON, bridged, trained_model


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_two_copies_in_one_batch_are_one_entity(collection):
    [match] = only(Match, collection.apply(Record("m", PERSON), Record("n", PERSON)))
    assert (match.a, match.b, match.cause) == ("m", "n", "record")
    assert {"m", "n"} in collection.groups()


def test_the_id_stays_when_a_key_that_sorts_first_joins_and_the_founders_leave(collection):
    collection.apply(Record("m", PERSON), Record("n", PERSON))
    entity = collection.entities()["m"]
    collection.apply(Record("a", PERSON))
    assert {collection.entities()[key] for key in "amn"} == {entity}
    collection.apply(Deletion("m"), Deletion("n"))
    assert collection.entities()["a"] == entity


def test_a_bridge_merges_two_entities_and_its_delete_splits_them(collection):
    a, b, c = bridged()
    collection.apply(a)
    collection.apply(b)
    first, second = collection.entities()["a"], collection.entities()["b"]
    [merge] = only(Merge, collection.apply(c))
    assert (merge.from_, merge.to, merge.keys) == (second, first, ["b"])
    assert collection.read(lambda engine: engine.graph.follow(entity_number(second))) == entity_number(first)

    events = collection.apply(Deletion("c"))
    assert [type(event) for event in events] == [Unmatch, Unmatch, Delete, Split]
    assert {event.cause for event in events} == {"delete"}
    assert (events[-1].from_, events[-1].keys) == (first, ["b"]), "a tie goes to the oldest record"
    assert events[-1].to not in (first, second)


def test_an_update_moves_a_record_and_the_largest_part_keeps_the_id(collection):
    collection.apply(*(Record(key, PERSON) for key in "abc"))
    entity = collection.entities()["a"]
    [split] = only(Split, collection.apply(Record("a", OTHER)))
    assert (split.from_, split.keys, collection.entities()["b"]) == (entity, ["a"], entity)


def test_deleting_twice_and_adding_again_leaves_no_ghost(collection):
    collection.apply(Record("a", PERSON))
    entity = collection.entities()["a"]
    assert len(collection.apply(Deletion("a"))) == 1
    assert collection.apply(Deletion("a")) == []
    assert not only(Match, collection.apply(Record("b", PERSON)))
    collection.apply(Record("a", PERSON))
    assert {"a", "b"} in collection.groups()
    assert collection.entities()["a"] != entity


def test_a_record_sent_again_unchanged_says_nothing(collection):
    collection.apply(Record("a", PERSON))
    assert collection.apply(Record("a", PERSON)) == []


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("changes", "left"),
    [
        ([Record("a", PERSON, 1), Deletion("a", 2), Record("a", PERSON, 1)], None),
        ([Record("a", PERSON, 1), Deletion("a"), Record("a", PERSON, 1)], None),
        ([Deletion("a", 2), Record("a", PERSON, 1)], None),
        ([Record("a", PERSON, 1), Deletion("a", 2), Record("a", OTHER, 3)], OTHER),
        ([Record("a", PERSON, 10), Record("a", OTHER, 9)], PERSON),
        ([Record("a", PERSON, 10), Deletion("a", 9)], PERSON),
        ([Record("a", PERSON, "2024-05-01"), Record("a", OTHER, "2024-06-01")], OTHER),
        ([Record("a", PERSON, alias="row 7"), Deletion("row 7", alias="row 7")], None),
        ([Record("a", PERSON, alias="row 7"), Deletion("row 8", alias="row 8")], PERSON),
    ],
)
def test_versions_and_aliases(open_collection, changes, left, together):
    collection = open_collection()
    for batch in [changes] if together else [[change] for change in changes]:
        collection.apply(*batch)
        collection.rebuild()
    stored = collection.read(lambda engine: engine.records.find({"a"}).get("a"))
    assert (stored and stored.record.attributes) == left
    assert ("a" in collection.entities()) == bool(left)


def test_two_files_with_no_id_do_not_overwrite_each_other(tmp_path):
    with Resolver() as resolver:
        for name in ("Mona Adel", "Tariq Fahd"):
            (tmp_path / "people.csv").write_text(f"name,city\n{name},Amman\n")
            resolver.add(read_records([tmp_path / "people.csv"], Settings()).records)
        assert len(resolver.entities()) == 2


def test_three_near_equal_records_group_alike_in_all_six_orders(open_collection):
    records = [Record("a", PERSON), Record("b", PERSON | {"first_name": "ميسن"}), Record("c", PERSON | {"city": "x"})]
    for order in permutations(records):
        collection = open_collection(trained_model())
        for record in order:
            collection.apply(record)
        assert collection.groups() == {frozenset("abc")}


def test_the_output_does_not_depend_on_the_hash_seed(tmp_path):
    write_phonebook(tmp_path, 600)
    command = [sys.executable, "-m", "stream_er", "resolve", str(tmp_path / "records.csv")]
    first, second = (
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True).stdout
        for seed in "12"
    )
    assert first == second
    assert first.count(b"\n") == 601


@pytest.mark.parametrize("strangers", [1000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_thirty_copies_among_strangers_are_one_entity(strangers):
    rows = generate(strangers).rows
    for copy in range(30):
        rows.insert(copy * strangers // 30, {"id": f"copy{copy}", **PERSON})
    with Resolver() as resolver:
        entities = resolver.resolve(rows)
    [entity] = {entity for row, entity in zip(rows, entities, strict=True) if row["id"].startswith("copy")}
    assert entities.count(entity) == 30


def test_records_decided_different_never_share_an_entity(collection):
    collection.decide("a", "b", False)  # it waits for both
    for key in "abcd":
        collection.apply(Record(key, PERSON))
    assert collection.entities()["a"] != collection.entities()["b"]
    [merge] = only(Merge, collection.decide("b", "a", None))
    assert merge.cause == "decision"
    assert set("abcd") in collection.groups()


def test_decisions_hold_through_a_deleted_record_and_a_new_model(collection):
    collection.apply(Record("a", PERSON), Record("b", {"city": "عمان"}), Record("c", OTHER))
    collection.decide("a", "b", True)
    collection.decide("b", "c", True)
    collection.apply(Deletion("b"))
    collection.write(lambda engine: engine.rollout.pin(0))
    collection.settle()
    assert {"a", "c"} in collection.groups()


def test_a_contradiction_is_refused_and_changes_nothing(collection):
    collection.decide("a", "b", True)
    collection.decide("b", "c", True)
    with pytest.raises(ContradictionError, match="a and c cannot be different: other decisions make them the same"):
        collection.decide("a", "c", False)
    collection.decide("a", "b", False)  # the same pair may be decided anew
    with pytest.raises(ContradictionError):
        collection.decide("a", "c", True)
    assert collection.read(lambda engine: len(engine.decisions)) == 2


def test_a_large_entity_takes_records_at_once_and_keeps_its_id_when_all_are_updated(collection):
    keys = [f"p{copy}" for copy in range(LARGE_ENTITY + 20)]
    collection.apply(*(Record(key, PERSON) for key in keys))
    entity = collection.entities()["p0"]
    collection.apply(*(Record(key, PERSON | {"city": "جرش"}) for key in keys))
    collection.apply(Record("late", PERSON))
    assert collection.entities()["late"] == collection.entities()["p0"] == entity


@pytest.mark.parametrize("change", [Deletion, lambda key: Record(key, OTHER)], ids=["deleted", "replaced"])
@pytest.mark.parametrize("steps", [[range(30, 330)], [[n] for n in range(30, 330)], [[n] for n in range(329, 29, -1)]])
def test_an_entity_stays_whole_when_more_records_than_a_block_leave_its_middle(collection, change, steps):
    collection.apply(*(Record(f"p{copy}", PERSON) for copy in range(360)))
    for step in steps:
        collection.apply(*(change(f"p{copy}") for copy in step))
    assert {f"p{copy}" for copy in (*range(30), *range(330, 360))} in collection.groups()


def test_updates_leave_no_record_with_links_to_all_the_others(collection):
    keys = [f"p{copy}" for copy in range(LARGE_ENTITY + 300)]
    collection.apply(*(Record(key, PERSON) for key in keys))
    before = collection.consumer.matches.copy()
    collection.apply(*(Record(key, PERSON | {"city": "جرش"}) for key in keys))
    assert collection.consumer.matches == before


def test_large_entities_merge_and_split_in_the_background(collection):
    size = LARGE_ENTITY + 20
    for name in "pq":
        keys = [f"{name}{number}" for number in range(size)]
        batch = Batch([Record(key, {}) for key in keys], [Decision(keys[0], key, True) for key in keys[1:]])
        collection.write(lambda _, batch=batch: batch)
    older, newer = collection.entities()["p0"], collection.entities()["q0"]

    assert not only(Merge, collection.decide("p1", "q1", True))
    assert collection.read(lambda engine: read_facts(engine.store).unsettled)
    collection.settle()
    assert collection.consumer.redirects[newer] == older
    assert max(map(len, collection.groups())) == 2 * size

    collection.decide("p1", "q1", None)
    collection.settle()
    assert sorted(map(len, collection.groups()))[-2:] == [size, size]
