"""Copy one moment of a live collection into a folder."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import lmdb
from aiokafka.admin import AIOKafkaAdminClient
from msgspec.structs import replace

from stream_er.engine import Engine
from stream_er.errors import StateError
from stream_er.settings import Settings
from stream_er.sharding.converting import gathered
from stream_er.sharding.log import read_mark
from stream_er.store.database import DATA_FILE, Store, is_divided
from stream_er.store.remembered import with_remembered
from stream_er.streaming import aside
from stream_er.streaming.checkpoint import REBUILDING, Checkpoint, save, saved_checkpoint
from stream_er.streaming.cluster import connect, connect_reader
from stream_er.streaming.startup import find_checkpoint
from stream_er.streaming.topics import LEAD, Topics


def back_up(settings: Settings, target: Path) -> None:
    """A sharded collection is gathered into one store, so that it can be restored with any number of shards."""
    lead = settings.folder / LEAD
    if (lead / DATA_FILE).is_file():
        _write_copy(target, lambda draft: _gather(replace(settings, state=str(lead)), draft))
    elif is_divided(settings.folder):
        raise StateError("take the backup on the worker that has the lead; its /healthz lists that among its roles")
    else:
        copy_state(settings.folder, target)


def copy_state(source: Path, target: Path) -> None:
    if not (source / DATA_FILE).is_file():
        raise StateError(f"{source} holds no state")
    with closing(Store(source, readonly=True)) as store:
        with store.transaction(write=False):
            if read_mark(store).step:
                remedy = "`stream-er backup` gathers the whole, given the --state of the worker that has the lead"
                raise StateError(f"{source} holds only a part of a sharded collection; {remedy}")
        _write_copy(target, store.copy)


def _write_copy(target: Path, write: Callable[[Path], None]) -> None:
    """The copy appears whole or not at all."""
    if (target / DATA_FILE).exists():
        raise StateError(f"{target} already holds a store; name a new folder, or move that one away")
    try:
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target) as draft:
            write(Path(draft))
            copied = Path(draft, DATA_FILE)
            copied.chmod(0o600)
            with copied.open("rb") as file:
                os.fsync(file.fileno())
            copied.rename(target / DATA_FILE)
    except (OSError, lmdb.Error) as error:
        raise StateError(f"cannot write {target}: {error}") from None


def _gather(settings: Settings, folder: Path) -> None:
    with closing(Store(settings.folder, readonly=True)) as store, store.transaction(write=False):
        stored = _finished_checkpoint(store)
    published = asyncio.run(_published(settings))
    if not published or published.collection != stored.collection:
        raise StateError(
            f"{settings.folder.parent} is not of a collection {settings.name} at {settings.bootstrap}; "
            "give the --name and --bootstrap of its worker"
        )
    with closing(Store(folder)) as whole:
        with aside.reading(replace(settings, shards=stored.shards)) as lead:
            checkpoint, matched_with = _finished_checkpoint(lead.store), with_remembered(Settings(), lead.store)
            for entries in gathered(lead):
                with whole.transaction():
                    whole.restore(entries)
        for _ in Engine(whole, matched_with).rebuild():
            pass
        with whole.transaction():
            save(whole, checkpoint, {})


def _finished_checkpoint(lead: Store) -> Checkpoint:
    checkpoint = saved_checkpoint(lead)
    if not checkpoint or checkpoint.stamp == REBUILDING:
        raise StateError("the lead is still being built; try again once the worker is healthy")
    return checkpoint


async def _published(settings: Settings) -> Checkpoint | None:
    async with connect(AIOKafkaAdminClient, settings) as admin, connect_reader(settings) as reader:
        return await find_checkpoint(admin, reader, Topics(settings))
