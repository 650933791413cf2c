"""A sharded collection gives what one store gives."""

import io
from contextlib import closing

import pytest

from stream_er.batch import Batch
from stream_er.errors import UnavailableError
from stream_er.queries import operations
from stream_er.records import Deletion, Record
from stream_er.sharding.converting import gathered
from stream_er.sharding.lead import LeadEngine
from stream_er.sharding.log import read_mark, write_mark
from stream_er.store.database import Store
from tests.entities.harness import OTHER, PERSON, Collection, book, trained_model
from tests.entities.test_any_history import History
from tests.sharding.harness import Sharded


@pytest.fixture
def sharded(tmp_path):
    with closing(Sharded(tmp_path / "sharded", trained_model(), shards=3)) as collection:
        collection.apply(*book()[:400])
        yield collection


def exported(engine) -> str:
    file = io.StringIO()
    operations.Export(golden=True).write(engine, file)
    return file.getvalue()


@pytest.mark.parametrize("seed", range(6))
def test_the_same_events_through_any_history(tmp_path, seed):
    """With aborts, restarts, lost stores and roll-outs, some of which overtake each other."""
    models, link = [trained_model(), trained_model(300, seed=1)], seed % 3 == 0
    events = []
    for collection in (
        Collection(tmp_path / "one", link=link),
        Sharded(tmp_path / "many", shards=2 + seed % 3, link=link),
    ):
        with closing(collection):
            history = History(collection, seed)
            for turn in range(14):  # more than are kept
                collection.propose(models[turn % 2])
                for _ in range(history.random.randrange(12)):
                    collection.repair(history.random.randint(1, 3))
                    history.step()
            collection.settle()
            assert len(collection.groups()) > 1
            events.append(collection.consumer.events)
    assert events[0] == events[1]


def test_the_same_answers_and_model(sharded, tmp_path):
    records = book()[:400]
    with closing(Collection(tmp_path / "one", trained_model())) as one:
        one.apply(*records)
        match = next(event for event in one.consumer.events if hasattr(event, "evidence"))
        for query in (
            operations.Search(records[5].attributes, 1),  # caps hold for each shard, so weaker hits may differ
            operations.Search({"phone": records[7].attributes["phone"]}, 1),
            operations.FindHolders(records[9].attributes["city"]),
            operations.GetEntity(key=match.a),
            operations.Explain(match.a, match.b),
            operations.Explain(records[0].key, records[1].key),
            operations.Review(5),
            operations.GetStatus(),
        ):
            assert (answer := one.read(query.answer)) and sharded.read(query.answer) == answer
        assert sharded.read(exported) == one.read(exported)
        assert sharded.read(lambda engine: engine.train()) == one.read(lambda engine: engine.train())


def test_the_lead_keeps_no_values_and_the_shards_even_shares(sharded):
    assert sharded.apply(*book()[:400]) == []  # known to be unchanged by their digests alone
    sharded.apply(Record("her", PERSON))
    holders = [follower for follower in sharded.followers if follower.read() and holds_phone(follower.store)]
    assert len(holders) == 1 and not holds_phone(sharded.store)
    records, postings = zip(*(follower.shard.counts() for follower in sharded.followers), strict=True)
    assert records == (134, 134, 133)
    assert max(postings) < 1.1 * min(postings)


def holds_phone(store) -> bool:
    with store.transaction(write=False):
        return any(PERSON["phone"].encode() in bytes(value) for value in store["records"].values())


def test_a_long_read_is_of_one_moment(sharded, tmp_path):
    before, records = sharded.read(exported), book()
    with sharded.frozen(tmp_path / "reader") as store, store.transaction(write=False):
        reader = LeadEngine(store, sharded.engine.settings, sharded.send)
        trained = reader.train()
        for _ in range(2):
            sharded.apply(Record(records[0].key, PERSON), Deletion(records[1].key), *records[400:410])
            sharded.apply(Record(records[0].key, {"city": "Oslo"}))
        assert exported(reader) == before != sharded.read(exported)
        assert reader.train() == trained
        sharded.restart()
        with pytest.raises(UnavailableError, match="try again"):
            exported(reader)


def test_a_commit_that_was_never_published_is_not_mixed_with_the_one_that_was(sharded, tmp_path):
    key = book()[0].key
    with sharded.frozen(tmp_path / "lost"):
        sharded.apply(Record(key, PERSON))
    with closing(Store(tmp_path / "lost", journal=True)) as store, store.transaction():
        lost = LeadEngine(store, sharded.engine.settings, sharded.send)
        lost.intake(Batch([Record(key, OTHER)]))
        lost.journals()
    with closing(Store(tmp_path / "lost", readonly=True)) as store, store.transaction(write=False):
        reader = LeadEngine(store, sharded.engine.settings, sharded.send)
        with pytest.raises(UnavailableError):
            list(gathered(reader))


def test_a_mark_that_is_written_again_reaches_every_log(sharded):
    lengths = [len(follower.log) for follower in sharded.followers]
    sharded.write(lambda engine: write_mark(engine.store, read_mark(engine.store)))
    assert [len(follower.log) - 1 for follower in sharded.followers] == lengths
    assert all(follower.read() for follower in sharded.followers)


def test_a_shard_that_slept_through_a_deletion_knows_it(sharded):
    sleeper = sharded.followers[0]
    assert sleeper.read()
    sharded.apply(Deletion(book()[0].key))
    sleeper.compact(keep_deletions=False)
    assert not sleeper.read()
    sleeper.shard.start_afresh("")
    assert sleeper.read() and sleeper.shard.counts()[0] == 133
