"""The LMDB environment, its transactions and its tables.

Rules that the rest of the code relies on:
- Nothing above this file caches what a table holds, so aborting a transaction undoes everything.
- A *primary* table holds what cannot be recomputed. Changes to it are listed in `Store.journal`, from which
  `Store.restore` fills a new store; `Engine.rebuild` then derives the other tables.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import lmdb
from filelock import FileLock, Timeout

from stream_er.errors import StateError

FORMAT = 1
PRIMARY = ("facts", "records", "nodes", "redirects", "graves", "decisions", "models", "updates")
DERIVED = ("outbox", "profiles", "runs", "similar")
DATA_FILE, MEMBER = "data.mdb", "group.member"
OWN_PAGES = 1 << 15  # a larger value has pages of its own, at any page size
_HEADROOM = 1 << 33  # address space, not disk; no transaction writes this much

Entry = tuple[bytes, bytes | None]
"""A journal entry: the table's tag and the key, then the value or None for a deletion."""


def is_divided(folder: Path) -> bool:
    """It belongs to a worker of a sharded collection, and holds a store for each of that worker's roles."""
    return (folder / MEMBER).exists()


def claim_folder(folder: Path) -> ExitStack:
    """The sole right to write to a state folder, until the result is closed."""
    claim = ExitStack()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        claim.enter_context(FileLock(folder / "writer.lock", timeout=0, thread_local=False))
    except Timeout:
        raise StateError(f"another process is writing to {folder}; stop it, or use another --state") from None
    except OSError as error:
        raise StateError(f"cannot open the state folder {folder}: {error}") from None
    return claim


class Store:
    """One folder of state. One process writes; any number read."""

    def __init__(self, folder: Path, *, readonly: bool = False, durable: bool = True, journal: bool = False) -> None:
        """`durable=False` is for scratch state, which a power cut may corrupt."""
        self.folder, self.readonly = folder, readonly
        self.journal: list[Entry] | None = [] if journal else None
        self.written: set[bytes] = set()
        """The keys that `Table.put` has written in this transaction."""
        self._txn: Any = None
        if is_divided(folder):
            raise StateError(
                f"{folder} holds parts of a sharded collection; a worker needs --shards, and a query --http"
            )
        self._claim = ExitStack() if readonly else claim_folder(folder)
        try:
            self._open(durable)
        except (OSError, lmdb.Error) as error:
            self._claim.close()
            raise StateError(f"cannot open the state folder {folder}: {error}") from None

    def _open(self, durable: bool) -> None:
        file = self.folder / DATA_FILE
        fits = _fits_in_memory(file)
        if fits and durable and self.journal is not None:  # a worker is about to read all over it
            threading.Thread(target=_read_through, args=(file,), daemon=True).start()
        # Without metasync a power cut may undo the last commit, but cannot corrupt the file.
        self._env = lmdb.open(
            str(self.folder), map_size=_HEADROOM, max_dbs=32, readonly=self.readonly, create=False, mode=0o600,
            sync=durable, metasync=False, writemap=not (durable or self.readonly), lib_version=0,
            readahead=fits,
        )  # fmt: skip
        with self._env.begin(write=not self.readonly) as txn:
            found = int(txn.get(b"format") or FORMAT)
            if found <= FORMAT and not self.readonly:
                txn.put(b"format", b"%d" % FORMAT)
        if found > FORMAT:
            self.close()
            raise StateError(f"{self.folder} has format {found}, and this release reads up to {FORMAT}; upgrade it")
        if not self.readonly:
            self._env.reader_check()  # a killed reader would pin its pages for good
        self._tables = {
            name: Table(self, self._env.open_db(name.encode(), create=not self.readonly), name)
            for name in PRIMARY + DERIVED
        }

    def __getitem__(self, name: str) -> "Table":
        return self._tables[name]

    def begin(self, *, write: bool = True) -> None:
        assert self._txn is None, "one transaction at a time"
        self.written.clear()
        if write:
            self._refuse_stranger()
            self._keep_headroom()
        if self.journal is not None:
            self.journal = []
        try:
            self._txn = self._env.begin(write=write, buffers=True)
        except lmdb.MapResizedError:
            self._remap(0)  # take the size that the writer chose
            self._txn = self._env.begin(write=write, buffers=True)

    def commit(self) -> None:
        txn, self._txn = self._txn, None
        try:
            txn.commit()
        except lmdb.Error as error:
            raise StateError(f"cannot write to {self.folder}: {error}. Is the disk full?") from None

    def abort(self) -> None:
        txn, self._txn = self._txn, None
        if txn is not None:
            txn.abort()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        self.begin(write=write)
        try:
            yield
            self.commit()
        finally:
            self.abort()

    def _refuse_stranger(self) -> None:
        """A worker's folder mirrors its changelog, so a change that is not journalled would be lost or diverge."""
        if self.journal is None:
            with self._env.begin() as txn:
                if txn.stat(self["outbox"].db)["entries"]:
                    raise StateError(f"{self.folder} is a worker's state; change it through Kafka or --http")

    def _keep_headroom(self) -> None:
        info = self._env.info()
        used = info["last_pgno"] * self._env.stat()["psize"]
        if info["map_size"] - used < _HEADROOM // 2:
            self._remap(used + _HEADROOM)

    def _remap(self, size: int) -> None:
        for table in self._tables.values():
            table.located.clear()
        self._env.set_mapsize(size)

    def restore(self, entries: Iterable[Entry]) -> None:
        """Apply journal entries, without listing them again."""
        for key, value in entries:
            db = self[PRIMARY[key[0]]].db
            if value is None:
                self._txn.delete(key[1:], db=db)
            else:
                self._txn.put(key[1:], value, db=db)

    def clear(self) -> None:
        for table in self._tables.values():
            self._txn.drop(table.db, delete=False)

    def copy(self, folder: Path) -> None:
        """A consistent, compact copy, even while another process writes."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._env.copy(str(folder), compact=True)

    def close(self) -> None:
        self.abort()
        self._env.close()
        self._claim.close()

    @property
    def txn(self) -> Any:
        assert self._txn is not None, "outside a transaction"
        return self._txn


def _fits_in_memory(file: Path) -> bool:
    """Then reading ahead warms a cold store many pages at a time. Otherwise it would push out pages in use."""
    return not file.exists() or 2 * file.stat().st_size < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _read_through(file: Path) -> None:
    """Fills the page cache, so that the first batches need not wait for the disk."""
    with suppress(OSError), file.open("rb", buffering=0) as stream:
        left = file.stat().st_size
        space = bytearray(min(left, 32 << 20))
        while left > 0 and (count := stream.readinto(space)):
            left -= count


class Table:
    """Bytes by bytes, in the store's current transaction. A view is valid until the next write."""

    def __init__(self, store: Store, db: Any, name: str) -> None:
        self._store, self.db = store, db
        self._tag = bytes([PRIMARY.index(name)]) if name in PRIMARY else None
        self.located: dict[bytes, dict[bytes, memoryview]] = {}
        """By prefix and key: where `scan_fixed` found large values in the map."""

    def __len__(self) -> int:
        return int(self._store.txn.stat(self.db)["entries"])

    def get(self, key: bytes) -> bytes | None:
        view = self._store.txn.get(key, db=self.db)
        return None if view is None else bytes(view)

    def views(self, keys: Iterable[bytes]) -> list[memoryview | None]:
        return list(map(self._store.txn.cursor(self.db).get, keys))

    def scan(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, memoryview]]:
        """The entries under a prefix, in key order, from `prefix + start` on."""
        cursor = self._store.txn.cursor(self.db)
        if cursor.set_range(prefix + start):
            for view, value in cursor:
                key = bytes(view)
                if not key.startswith(prefix):
                    return
                yield key, value

    def scan_fixed(self, prefix: bytes) -> list[tuple[bytes, memoryview]]:
        """`scan` for large values, each `put` under a key that is never used again.

        py-lmdb touches every page of a value that it fetches, 0.4 ms for 100 MB. But a committed value with pages
        of its own stays where it is for as long as its key exists, so its view is kept.
        """
        cursor, known, found, kept = self._store.txn.cursor(self.db), self.located.get(prefix, {}), [], {}
        more = cursor.set_range(prefix)
        while more and (key := bytes(cursor.key())).startswith(prefix):
            view = known.get(key) or cursor.value()
            if len(view) > OWN_PAGES and key not in self._store.written:
                kept[key] = view
            found.append((key, view))
            more = cursor.next()
        self.located[prefix] = kept
        return found

    def values(self) -> Iterator[memoryview]:
        return self._store.txn.cursor(self.db).iternext(keys=False)  # type: ignore[no-any-return]

    def put(self, key: bytes, value: bytes | memoryview) -> None:
        self._store.written.add(key)
        self.put_many([key], [value])

    def put_many(self, keys: Sequence[bytes], values: Sequence[bytes | memoryview], *, append: bool = False) -> None:
        """With `append`, the keys must rise and follow all stored keys; pages are then filled to the brim."""
        _, added = self._store.txn.cursor(self.db).putmulti(zip(keys, values, strict=True), append=append)
        assert not append or added == len(keys), "appended keys were out of order"
        if self._tag and self._store.journal is not None:
            self._store.journal += zip(map(self._tag.__add__, keys), map(bytes, values), strict=True)

    def delete(self, key: bytes) -> None:
        if self._store.txn.delete(key, db=self.db) and self._tag and self._store.journal is not None:
            self._store.journal.append((self._tag + key, None))

    def delete_under(self, prefix: bytes) -> None:
        for key in [key for key, _ in self.scan(prefix)]:
            self.delete(key)
