"""The work that a worker gives to its side processes. Each piece reads one moment of the store."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from stream_er.engine import Engine
from stream_er.learning.rollout import Trained
from stream_er.queries.operations import Export, Query
from stream_er.settings import Settings
from stream_er.sharding.lead import LeadEngine
from stream_er.store.database import Store
from stream_er.streaming.sharded.portal import portal_to_shards

T = TypeVar("T")


def train(settings: Settings) -> Trained:
    with reading(settings) as engine:
        return engine.train()


def ask(settings: Settings, query: Query[T]) -> T:
    with reading(settings) as engine:
        return query.answer(engine)


def export(settings: Settings, export: Export, path: Path) -> int:
    with reading(settings) as engine, path.open("w", encoding="utf-8", newline="") as file:
        return export.write(engine, file)


@contextmanager
def reading(settings: Settings) -> Iterator[Engine]:
    with closing(Store(settings.folder, readonly=True)) as store, ExitStack() as resources:
        engine = Engine(store, settings)
        if settings.shards > 1:
            shards = resources.enter_context(portal_to_shards(settings))
            shards.portal.call(shards.caller.call_roll)
            engine = LeadEngine(store, settings, shards.send)
        with store.transaction(write=False):
            yield engine
