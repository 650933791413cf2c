"""A state folder, read while its owner may be writing."""

from typing import TextIO, TypeVar

from stream_er.engine import Engine
from stream_er.errors import StateError
from stream_er.events import Event
from stream_er.queries.collection import Collection
from stream_er.queries.operations import Command, Export, Query
from stream_er.settings import Settings
from stream_er.store.database import DATA_FILE, Store, is_divided
from stream_er.store.remembered import with_remembered

T = TypeVar("T")


class Folder(Collection):
    """Each answer comes from one moment of the store."""

    def __init__(self, settings: Settings) -> None:
        if is_divided(settings.folder) or is_divided(settings.folder.parent):
            raise StateError(f"{settings.folder} holds only parts of a sharded collection; ask a worker with --http")
        if not (settings.folder / DATA_FILE).is_file():
            raise StateError(f"{settings.folder} holds no state; make some with `stream-er resolve FILE --state DIR`")
        self._store = Store(settings.folder, readonly=True)
        with self._store.transaction(write=False):
            self.settings = with_remembered(settings, self._store)
            self.is_workers = bool(len(self._store["outbox"]))
        self._engine = Engine(self._store, self.settings)

    def ask(self, query: Query[T]) -> T:
        with self._store.transaction(write=False):
            return query.answer(self._engine)

    def write(self, export: Export, file: TextIO) -> int:
        with self._store.transaction(write=False):
            return export.write(self._engine, file)

    def order(self, command: Command) -> list[Event]:
        raise self._refusal()

    def settle(self) -> None:
        raise self._refusal()

    def close(self) -> None:
        self._store.close()

    def _refusal(self) -> StateError:
        return StateError(
            f"{self.settings.folder} is open for reading only; a worker's state is changed through --http"
        )
