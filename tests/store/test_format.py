"""Every release opens the stores of the formats before it, and goes on matching in them.

`formats/N.tar.xz` holds a small store of format N, its logs for two shards, and what its writer said of it.
With STREAM_ER_WRITE_FORMAT=1 these tests first write the archive of the present format. Once a format is released, its
archive never changes.
"""

import json
import os
import tarfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import pytest

from stream_er import Resolver
from stream_er.evaluation.phonebook import generate
from stream_er.events import Merge
from stream_er.queries.operations import Search
from stream_er.sharding.converting import scattered
from stream_er.store.database import FORMAT, Entry, Store
from tests.sharding.harness import Sharded

ARCHIVES = Path(__file__).with_name("formats")
FILES = ("data.mdb", "logs.msgpack", "expected.json")


def write_archive(scratch: Path) -> None:
    rows = generate(200).rows
    with Resolver(scratch / "written") as resolver:
        resolver.resolve(rows)
        # Two strangers, so that the decision merges their entities and leaves a redirect.
        entities = resolver.entities()
        a, b = next((a, b) for a in entities for b in entities if entities[a] != entities[b])
        [merge] = [event for event in resolver.decide(a, b, same=True) if isinstance(event, Merge)]
        resolver.settle()
        ids = msgspec.to_builtins(merge)
        expected = {
            "rows": rows,
            "entities": resolver.entities(),
            "decision": {"a": a, "b": b, "same": True},
            "redirect": [ids["from"], ids["to"]],
            "status": resolver.status(),
            "score": resolver.explain(a, b).score,
        }
    with closing(Store(scratch / "written", readonly=True)) as store:
        store.copy(scratch)
        with store.transaction(write=False):
            (scratch / "logs.msgpack").write_bytes(msgspec.msgpack.encode(list(scattered(store, 2))))
    (scratch / "expected.json").write_bytes(msgspec.json.encode(expected))
    ARCHIVES.mkdir(exist_ok=True)
    with tarfile.open(ARCHIVES / f"{FORMAT}.tar.xz", "w:xz") as archive:
        for name in FILES:
            entry = tarfile.TarInfo(name)  # with no owner and no time
            entry.size = (scratch / name).stat().st_size
            with (scratch / name).open("rb") as file:
                archive.addfile(entry, file)


@pytest.fixture(scope="module", autouse=True)
def _written_on_request(tmp_path_factory: pytest.TempPathFactory) -> None:
    if os.environ.get("STREAM_ER_WRITE_FORMAT"):
        write_archive(tmp_path_factory.mktemp("format"))


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def folder(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    with tarfile.open(ARCHIVES / f"{request.param}.tar.xz") as archive:
        for name in FILES:
            (tmp_path / name).write_bytes(archive.extractfile(name).read())
    return tmp_path


@pytest.fixture
def expected(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "expected.json").read_bytes())


@pytest.fixture
def resolver(folder: Path) -> Iterator[Resolver]:
    with Resolver(folder) as opened:
        yield opened


def test_it_holds_the_records_and_their_entities(resolver: Resolver, expected: dict[str, Any]) -> None:
    assert resolver.entities() == expected["entities"]
    stored = {
        member.key: member.attributes
        for entity in set(expected["entities"].values())
        for member in resolver.entity(entity).records
    }
    assert stored == {
        f"{row['source']}:{row['id']}": {
            name: value for name, value in row.items() if value and name not in ("id", "source")
        }
        for row in expected["rows"]
    }


def test_the_decision_stands_and_the_old_id_redirects(resolver: Resolver, expected: dict[str, Any]) -> None:
    decision, (old, present) = expected["decision"], expected["redirect"]
    assert [(each.a, each.b, each.same) for each in resolver.decisions()] == [tuple(decision.values())]
    assert resolver.explain(decision["a"], decision["b"]).verdict == "decided same"
    assert resolver.entity(old).id == present != old


def test_the_model_serves_and_scores_as_it_did(resolver: Resolver, expected: dict[str, Any]) -> None:
    status = json.loads(msgspec.json.encode(resolver.status()))
    for name in ("model", "cplus", "attributes", "keys", "sequence", "settled"):
        assert status[name] == expected["status"][name]
    assert status["model"] > 0
    decision = expected["decision"]
    assert resolver.explain(decision["a"], decision["b"]).score == pytest.approx(expected["score"], abs=0.01)


def test_new_duplicates_join_the_old_entities(resolver: Resolver, expected: dict[str, Any]) -> None:
    """No training comes between, so they are found through the stored index and scored by the stored model."""
    originals = [row for row in expected["rows"] if all(row.values())][-10:]
    events = resolver.add([row | {"source": "new", "family_name": row["family_name"] + "ه"} for row in originals])
    assert events[0].sequence == expected["status"]["sequence"] + 1
    assert resolver.status().model == expected["status"]["model"]
    entities = resolver.entities()
    assert [entities[f"new:{row['id']}"] for row in originals] == [
        expected["entities"][f"{row['source']}:{row['id']}"] for row in originals
    ]


def test_a_lead_and_its_shards_are_built_from_the_logs(folder: Path, expected: dict[str, Any]) -> None:
    with closing(Sharded(folder / "sharded", shards=2)) as sharded:
        for logs in msgspec.msgpack.decode((folder / "logs.msgpack").read_bytes(), type=list[list[list[Entry]]]):
            sharded.publish(logs)
        sharded.rebuild()
        row = next(row for row in expected["rows"] if all(row.values()))
        [hit] = sharded.read(Search(row, 1).answer)
    assert hit.entity == expected["entities"][f"{row['source']}:{row['id']}"]
    assert hit.record.attributes["phone"] == row["phone"]
