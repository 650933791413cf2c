"""The embedded engine."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO, TypeVar

import numpy as np

from stream_er.batch import Batch
from stream_er.collector import collector_paused
from stream_er.engine import Engine
from stream_er.entities.graph import entity_id
from stream_er.events import Event
from stream_er.first_load import Progress, load
from stream_er.intake import to_record
from stream_er.queries.collection import Collection
from stream_er.queries.operations import Command, Export, Query
from stream_er.records import Decision, Deletion, Record
from stream_er.settings import Settings, load_settings
from stream_er.store.database import Store
from stream_er.store.facts import read_facts
from stream_er.store.remembered import matching_settings, refuse_changes, with_remembered

T = TypeVar("T")
_REPAIRED_AT_ONCE = 50_000


class Resolver(Collection):
    """Resolves records in this process. With `state` it keeps them in that folder; without, until it is closed.

    Other keyword arguments are settings. Use one resolver from one thread at a time.
    """

    def __init__(self, state: str | Path | None = None, *, settings: Settings | None = None, **options: Any) -> None:
        self.settings = settings or load_settings(state=state and str(state), **options)
        self._resources = ExitStack()
        kept = state or self.settings.state
        folder = kept or self._resources.enter_context(tempfile.TemporaryDirectory(prefix="stream-er-"))
        self._store = Store(Path(folder), durable=bool(kept))
        self._resources.callback(self._store.close)
        with self._resources:  # closes on a refusal
            self._adopt_settings(folder)
            self._resources = self._resources.pop_all()
        self.engine = Engine(self._store, self.settings)

    def _adopt_settings(self, folder: str | Path) -> None:
        """A collection goes on under the settings that it was matched with."""
        with self._store.transaction(write=False):
            if read_facts(self._store).next_record:
                before = matching_settings(with_remembered(Settings(), self._store))
                self.settings = with_remembered(self.settings, self._store)
                refuse_changes(before, self.settings, str(folder), "in another folder")

    def close(self) -> None:
        self._resources.close()

    def add(self, records: Any) -> list[Event]:
        """Insert or replace a dict, several dicts, or the rows of a pandas or polars frame: all of them or none.

        Each time the collection has doubled, this also trains a model and returns its corrections.
        """
        return self._apply(Batch(list(self._as_records(records))))

    def delete(self, *keys: str) -> list[Event]:
        return self._apply(Batch([Deletion(key) for key in keys]))

    def ask(self, query: Query[T]) -> T:
        with self._store.transaction(write=False):
            return query.answer(self.engine)

    def order(self, command: Command) -> list[Event]:
        with self._store.transaction():
            batch = command.prepare(self.engine)
            events = self.engine.events(self.engine.run(batch), time.time()) if batch else []
        return events + self._repair()

    def write(self, export: Export, file: TextIO) -> int:
        with self._store.transaction(write=False):
            return export.write(self.engine, file)

    def settle(self) -> list[Event]:
        """Learn from all that is stored, and judge every record again."""
        events = self._repair()
        with self._store.transaction():
            if self.engine.rollout.is_stale(read_facts(self._store)):
                self.engine.rollout.propose(self.engine.train())
        return events + self._repair()

    def resolve(
        self, records: Any, decisions: Sequence[Decision] = (), progress: Progress = lambda *_: None
    ) -> list[str]:
        """Add records, settle, and return the entity of each. An empty collection gets there in one pass."""
        with collector_paused():
            with self._store.transaction(write=False):
                is_empty = not read_facts(self._store).next_record
            if is_empty:
                with self._store.transaction():
                    keys, entities = load(self.engine, self._as_records(records), decisions, progress)
                if not self._repair() and len(entities) == len(keys):  # no key came twice
                    return list(map(entity_id, entities.tolist()))
            else:
                listed = list(self._as_records(records))
                keys = [record.key for record in listed]
                progress("matching", 0, len(keys))
                self._run(Batch(listed, decisions))
                self.settle()
            with self._store.transaction(write=False):
                stored = self.engine.records.find(set(keys))
                numbers = np.array([stored[key].number for key in keys], np.int64)
                return list(map(entity_id, self.engine.graph.nodes(numbers).entities.tolist()))

    def entities(self) -> dict[str, str]:
        """Each record's entity, by key."""
        with self._store.transaction(write=False):
            numbers = self.engine.records.numbers_from(0, len(self.engine.records))
            entities = map(entity_id, self.engine.graph.nodes(numbers).entities.tolist())
            return dict(zip(self.engine.records.keys(numbers), entities, strict=True))

    def _apply(self, batch: Batch) -> list[Event]:
        with self._store.transaction():
            events = self.engine.events(self.engine.run(batch), time.time())
            has_grown = self.engine.rollout.has_grown(read_facts(self._store))
        return events + self.settle() if has_grown else events

    def _run(self, batch: Batch) -> list[Event]:
        with self._store.transaction():
            return self.engine.events(self.engine.run(batch), time.time())

    def _repair(self) -> list[Event]:
        events: list[Event] = []
        while True:
            with self._store.transaction():
                if (batch := self.engine.repair(_REPAIRED_AT_ONCE)) is None:
                    return events
                events += self.engine.events(self.engine.run(batch), time.time())

    def _as_records(self, given: Any) -> Iterator[Record]:
        rows: Iterable[Record | Mapping[str, Any]] = given
        if isinstance(given, Record | Mapping):
            rows = [given]
        elif hasattr(given, "to_dicts"):  # polars
            rows = given.to_dicts()
        elif hasattr(given, "to_dict"):  # pandas
            rows = given.astype(object).where(given.notna(), None).to_dict("records")
        described = self.settings.input()
        return (row if isinstance(row, Record) else to_record(row, described) for row in rows)
