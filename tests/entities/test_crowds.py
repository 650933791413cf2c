"""Blocks far beyond the cap, and the threads that large batches bring in."""

import random

import numba
import numpy as np
import pytest
from msgspec.structs import astuple

from stream_er import Resolver
from stream_er.arrays import NOTHING
from stream_er.batch import Batch
from stream_er.index.candidates import CROWD
from stream_er.records import Deletion, Record
from tests.entities.harness import PERSON, book, trained_model
from tests.matching.people import people


@pytest.fixture
def collection(open_collection):
    """Its model has learned keys alone."""
    collection = open_collection(trained_model(4000))
    collection.apply(*book()[:200])
    return collection


def namesakes(count):
    phones = random.Random(0).sample(range(10**8), count)
    return [Record(f"n{at}", PERSON | {"phone": f"07{phone:08}"}) for at, phone in enumerate(phones)]


def test_namesakes_in_a_crowd_meet_few_others_and_still_find_their_twins(collection):
    crowd = namesakes(CROWD + 400)
    collection.apply(*crowd[:-200])
    twins = [Record(f"twin of {record.key}", record.attributes) for record in crowd[:100]]
    engine = collection.engine
    with engine.store.transaction():
        batch = engine.run(Batch(crowd[-200:] + twins))
        met = set(zip(*map(engine.records.keys, batch.candidates), strict=True))
    assert met >= {(f"twin of {record.key}", record.key) for record in crowd[:100]}
    assert len(met) < 300 * 12


@pytest.mark.parametrize("change", [Deletion, lambda key: Record(key, PERSON | {"city": "جرش"})])
def test_a_crowd_of_copies_is_one_entity_through_changes(collection, change):
    keys = [f"p{copy}" for copy in range(CROWD + 300)]
    collection.apply(*(Record(key, PERSON) for key in keys))
    changed = keys[-200:-190]
    collection.apply(*map(change, changed))
    assert any(group >= set(keys) - set(changed) for group in collection.groups())


def test_a_copy_finds_its_crowd_past_deleted_ones(collection):
    keys = [f"p{copy}" for copy in range(CROWD + 400)]
    collection.apply(*(Record(key, PERSON) for key in keys))
    collection.apply(*map(Deletion, keys[-40:]))
    collection.apply(Record("late", PERSON))
    assert collection.entities()["late"] == collection.entities()["p0"]


def test_a_link_from_a_crowd_regroups_one_entity_and_not_all_that_it_leads_to(collection):
    keys = [f"k{at}" for at in range(10)]
    collection.apply(*(Record(key, {}) for key in keys))
    for at in range(9):
        collection.decide(keys[at], keys[at + 1], at == 0)

    def regions(engine):
        first = np.array([engine.records.find({"k0"})["k0"].number])
        reached = [engine.graph.region(NOTHING, *seeds, NOTHING)[0] for seeds in ((first, NOTHING), (NOTHING, first))]
        return [engine.records.keys(nodes.numbers) for nodes in reached]

    assert collection.read(regions) == [keys, keys[:2]]


def test_threads_change_no_result(monkeypatch):
    rows = [row | {"id": f"{row['id']}-{copy}"} for copy in range(8) for row in people(300)]
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        with Resolver() as resolver:
            found.append([(event.__class__, *astuple(event)[2:]) for event in resolver.add(rows)])
    assert found[0] == found[1]
