"""A collection spread over several workers."""

import asyncio
import io
import itertools
import shutil
from collections import Counter
from contextlib import aclosing

import aiohttp
import psutil
import pytest
from msgspec.structs import replace

from stream_er import Remote, Resolver
from stream_er.errors import NotFoundError, StateError
from stream_er.evaluation.phonebook import generate
from stream_er.events import Match
from stream_er.streaming.restore import restore
from stream_er.streaming.sharded.roles import assignments, share_out
from stream_er.streaming.topics import Topics
from tests.entities.harness import groups
from tests.streaming.collection import Collection, adds, caught_up, last_words, once_each, paused

ROWS = generate(3_000).rows


def is_alive(process: psutil.Process) -> bool:
    """An orphan stays a zombie where nothing reaps it, as in some containers."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_shards_are_spread_evenly_and_stay_with_their_freshest_store():
    shards = ["shard-0", "shard-1", "shard-2", "shard-3"]
    alone = share_out(shards, {"a": {}})
    assert alone == dict.fromkeys(["lead", *shards], "a")
    joined = share_out(shards, {"a": dict.fromkeys(alone, (9, True)), "b": {}, "c": {}})
    assert joined["lead"] == "a"
    assert Counter(joined[shard] for shard in shards) == {"a": 1, "b": 2, "c": 1}
    held = {worker: {role: (9, True) for role in joined if joined[role] == worker} for worker in "abc"}
    assert share_out(shards, held) == joined
    # A worker that has only begun to rebuild gives way to one that comes back with the stores.
    back = {"lead": (9, False), "shard-0": (9, False), "shard-3": (9, False)}
    given = share_out(shards, {"a": dict.fromkeys(alone, (0, True)), "b": back})
    assert {role for role in given if given[role] == "b"} == back.keys()
    # One that comes back too late for that still gets its own shards.
    for own in itertools.combinations(shards, 2):
        given = share_out(
            shards, {"a": dict.fromkeys(alone, (9, True)), "b": dict.fromkeys(("lead", *own), (5, False))}
        )
        assert {role for role in given if given[role] == "b"} == {*own}


async def test_workers_must_agree_even_before_the_first_event(collection: Collection) -> None:
    collection.shard(2)
    await Topics(replace(collection.settings, shards=3)).prepare()
    async with aclosing(assignments(collection.settings, "first", dict)) as given:
        assert len(await anext(given)) == 3
        for other in ({"shards": 3}, {"link": True}):
            with pytest.raises(StateError, match="other workers"):
                await anext(assignments(replace(collection.settings, **other), "second", dict))


async def test_workers_join_answer_leave_and_take_over(collection: Collection) -> None:
    collection.shard(4)
    collection.send_rows(ROWS[:1_000])
    first = collection.start(state="first")
    await first.until("settled")
    second = collection.start(state="second")
    collection.send_rows(ROWS[1_000:2_000])
    await collection.until_roles({first: 3, second: 2})
    report = await second.until("settled")
    assert {path.name for path in (collection.folder / "second").glob("shard-*")} == {*report["roles"]}
    assert len(list((collection.folder / "first").glob("shard-*"))) == 2
    assert [shard["records"] for shard in report["shards"]] == [500] * 4
    postings = [shard["postings"] for shard in report["shards"]]
    assert 0 < max(postings) < 1.2 * min(postings)

    # The second has no lead, and answers for the whole collection.
    remote, keys = Remote(second.http), [f"book:{row['id']}" for row in ROWS]
    for row, key in zip(ROWS[:4], keys, strict=False):
        assert remote.search(row)[0].entity == remote.entity(key=key).id
    assert remote.explain(keys[0], keys[1]).comparisons
    assert len(remote.review(3)) == 3
    with pytest.raises(NotFoundError):
        remote.explain(keys[0], "nobody")
    assert remote.holders(ROWS[0]["phone"], limit=100)[0].record.key == keys[0]
    assert remote.decide(ROWS[0]["id"], keys[1], True, wait=False)  # as the page does
    newest = (await second.until("settled"))["model"]
    entity = remote.entity(remote.entity(key=keys[0]).id)
    assert any(link.decided for link in entity.links)
    assert (remote.status().records, len(remote.status().shards)) == (2_000, 4)
    async with aiohttp.request("GET", f"http://{second.http}/") as response:
        assert "app.js" in await response.text()

    for steer, number in ((remote.roll_back, report["model"]), (lambda: remote.pin(newest), newest)):
        steer()
        assert (await second.until("settled"))["model"] == number
        assert [model.number for model in remote.models() if model.state == "pinned"] == [number]
        assert remote.search(ROWS[0])[0].entity == entity.id
    remote.unpin()
    remote.export(exported := io.StringIO())
    assert len(exported.getvalue().splitlines()) == 2_001
    for worker, has_lead in ((first, True), (second, False)):
        async with aiohttp.request("GET", f"http://{worker.http}/metrics") as response:
            assert ('stream_er_shard_records{shard="3"} 500' in await response.text()) == has_lead
    before = await collection.published()

    # A command that meets a silent shard fails, and is not carried out later.
    with paused(second, roles_alone=True), pytest.raises(StateError, match="shard-"):
        Remote(first.http).decide(keys[2], keys[3], True)
    await first.until("settled")

    # The worker with the lead sleeps, is replaced, and wakes.
    with paused(first):
        await collection.until_roles({second: 5})
        assert (await second.until("settled"))["model"] > report["model"]
        assert await collection.published() == before
        assert [(decision.a, decision.b) for decision in remote.decisions()] == [(keys[0], keys[1])]
        collection.send_rows(ROWS[2_000:2_500])
        await caught_up(second)
    collection.send_rows(ROWS[2_500:])
    await collection.until_roles({first: 2, second: 3})

    assert first.stop() == 0
    await collection.until_roles({second: 5})
    events, entities = await collection.finish(second, "second", settled=True)
    assert adds(events) == once_each(ROWS)
    assert "Traceback" not in first.log.read_text()
    with Resolver() as resolver:
        resolver.resolve(ROWS)
        expected = groups(resolver.entities())
    assert len(groups(entities) & expected) > 0.99 * len(expected)


async def test_twins_sent_at_once_land_on_different_shards_and_are_all_found(collection: Collection) -> None:
    collection.shard(2)
    collection.create_topic(topic := f"{collection.name}-twins", 2)
    workers = [collection.start("--topic", topic, state=state) for state in ("first", "second")]
    await collection.until_roles(dict.fromkeys(workers))
    rows = [row for row in ROWS if all(row.values())][:500]
    twins = [row | {"id": f"{row['id']}{side}"} for row in rows for side in "ab"]
    # One transaction, so that all become visible at the same instant. Records are dealt out to the shards in turn.
    collection.send([(None, twin) for twin in twins], topic, **{"transactional.id": topic})
    await workers[0].until("settled")
    events, _ = await collection.published()
    found = {frozenset((event.a, event.b)) for event in events if isinstance(event, Match) and event.cause == "record"}
    order = {key: number for number, key in enumerate(adds(events))}
    pairs = [(f"book:{row['id']}a", f"book:{row['id']}b") for row in rows]
    assert sum(order[a] % 2 != order[b] % 2 for a, b in pairs) > 200
    assert all(frozenset(pair) in found for pair in pairs)

    # A killed worker's processes end with it, and say nothing.
    children = psutil.Process(workers[0].process.pid).children(recursive=True)
    workers[0].process.kill()
    async with asyncio.timeout(30):
        while any(map(is_alive, children)):
            await asyncio.sleep(0.05)
    assert "UserWarning" not in workers[0].log.read_text()


async def test_a_backup_changes_the_number_of_shards(collection: Collection) -> None:
    with Resolver(collection.folder / "resolved") as resolver:
        resolver.resolve(ROWS[:500])
        before = resolver.entities()
    collection.shard(3)
    state = collection.folder / "state"
    with Resolver(collection.folder / "cde", method="cde") as resolver:
        resolver.resolve(ROWS[:20])
    assert "one store only" in collection.command("restore", collection.folder / "cde", "--state", state).stderr
    restoring = collection.command("restore", collection.folder / "resolved", "--state", state)
    assert restoring.returncode == 0, restoring.stderr
    assert "needs --shards 3" in await collection.refusal(shards=1, state=str(collection.folder / "other"))
    (answers := collection.folder / "answers.csv").write_text("a,b,same\n")
    refused = collection.start("--shards", "4", "--decisions", str(answers), state="other")
    assert "needs --shards 3" in await last_words(refused)
    with pytest.raises(StateError, match="still holds"):
        await restore(collection.folder / "resolved", replace(collection.settings, shards=4))
    assert f"{collection.name}.shard-3" not in collection.admin.list_topics(timeout=30).topics

    worker = collection.start()
    collection.send_rows([ROWS[7] | {"id": "copy"}])
    await caught_up(worker)
    assert "another process" in await last_words(collection.start())
    assert "--http" in collection.command("status", "--state", state, kafka=False).stderr
    copy = collection.folder / "copy"
    assert "only a part" in collection.command("backup", copy, "--state", state / "lead").stderr
    elsewhere = ("--bootstrap", collection.settings.bootstrap, "--name", "another")
    assert "give the --name" in collection.command("backup", copy, "--state", state, *elsewhere, kafka=False).stderr
    _, entities = await collection.finish(worker)  # which checks a backup
    assert entities == before | {"book:copy": before[f"book:{ROWS[7]['id']}"]}

    with Resolver(state / "shard-0") as stranger, pytest.raises(StateError, match="a worker's state"):
        stranger.add({"id": "stray"})

    shutil.rmtree(state)
    collection.recreate_topic(f"{collection.name}.shard-1", {"cleanup.policy": "compact"})
    assert "its records are gone" in await last_words(collection.start("--accept-gaps"))
