from contextlib import closing

import numpy as np
import pytest

from stream_er.arrays import pack, unpack
from stream_er.store import database
from stream_er.store.database import Store
from stream_er.store.postings import EVERY, Postings


def pairs(firsts, seconds):
    return list(zip(firsts.tolist(), seconds.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_postings_behave_as_a_plain_set(tmp_path, seed):
    random = np.random.default_rng(seed)
    keys = np.array([0, 1, 2**32 - 1, *random.integers(2**32, size=40)])
    plain = set()
    with closing(Store(tmp_path, durable=False)) as store, store.transaction():
        postings, neighbour = Postings(store, b"a"), Postings(store, b"ab")
        neighbour.toggle(pack(keys, 1))
        for size in [9000, *random.choice([1, 5, 100, 300, 1000], 30)]:
            entries = np.unique(pack(random.choice(keys, size), random.integers(400, size=size)))
            postings.toggle(random.permutation(entries))
            plain ^= set(pairs(*unpack(entries)))

            probes = pack(random.choice(keys, 6), random.integers(400, size=6))
            asked = pairs(*unpack(probes))
            assert postings.holds(probes).tolist() == [probe in plain for probe in asked]
            assert pairs(*postings.before(probes, EVERY)) == [
                (at, payload)
                for at, (key, bound) in enumerate(asked)
                for payload in range(bound)
                if (key, payload) in plain
            ]
            assert sorted(pairs(*postings.after(probes, EVERY))) == [
                (at, payload)
                for at, (key, bound) in enumerate(asked)
                for payload in range(bound + 1, 400)
                if (key, payload) in plain
            ]
        postings.drop()
        assert not len(postings.find(keys, EVERY)[0])
        assert len(neighbour.find(keys, EVERY)[0]) == len(keys)


def test_a_limit_keeps_the_latest_payloads_across_runs(tmp_path):
    with closing(Store(tmp_path, durable=False)) as store, store.transaction():
        postings = Postings(store, b"a")
        for payloads in (np.arange(5000), np.arange(5000, 5003)):
            postings.toggle(pack(np.full(len(payloads), 7), payloads))
        assert postings.find(np.array([7, 8]), 5)[1].tolist() == [4998, 4999, 5000, 5001, 5002]
        assert sorted(postings.after(pack(np.array([7]), 4997), 4)[1]) == [4998, 4999, 5000, 5001]


def test_removed_entries_do_not_use_the_limit_up(tmp_path):
    with closing(Store(tmp_path, durable=False)) as store, store.transaction():
        postings = Postings(store, b"a")
        for payloads in (np.arange(5000), np.arange(100, 140)):
            postings.toggle(pack(np.full(len(payloads), 7), payloads))
        found = postings.before(pack(np.array([7, 7]), np.array([140, 200])), 3)
        assert pairs(*found) == [(0, 97), (0, 98), (0, 99), (1, 197), (1, 198), (1, 199)]
        assert sorted(postings.after(pack(np.array([7]), 99), 3)[1]) == [140, 141, 142]


def test_depth_counts_earlier_entries_in_all_runs_but_no_removed_ones(tmp_path):
    with closing(Store(tmp_path, durable=False)) as store, store.transaction():
        postings = Postings(store, b"a")
        for key, payloads in ((7, np.arange(1, 5000)), (8, np.arange(1, 900)), (7, np.arange(1, 101)), (8, [7000])):
            postings.toggle(pack(np.full(len(payloads), key), np.array(payloads)))
        asked = pack(np.array([7, 7, 8, 8, 9]), np.array([1000, 1001, 7000, 7001, 7001]))
        assert postings.deeper_than(asked, 900).tolist() == asked[[1, 3]].tolist()


def test_large_runs_are_read_rightly_across_commits_aborts_and_a_new_map(tmp_path, monkeypatch):
    random, key, plain = np.random.default_rng(0), np.array([7]), set()
    with closing(Store(tmp_path, durable=False)) as store:
        postings = Postings(store, b"a")
        for turn in range(40):
            if turn == 20:
                monkeypatch.setattr(database, "_HEADROOM", 1 << 36)
            payloads = np.unique(random.integers(1 << 20, size=random.choice([10, 5000, 20_000])))
            store.begin()
            postings.toggle(pack(key.repeat(len(payloads)), payloads))
            changed = plain ^ set(payloads.tolist())
            assert set(postings.find(key, EVERY)[1].tolist()) == changed
            if random.random() < 0.7:
                store.commit()
                plain = changed
            store.abort()
            with store.transaction(write=False):
                assert set(postings.find(key, EVERY)[1].tolist()) == plain
