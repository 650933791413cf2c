"""A lead and its shards in one process, joined by lists in place of Kafka's logs."""

from contextlib import closing
from pathlib import Path
from random import Random

from stream_er.sharding.calls import decode_call
from stream_er.sharding.lead import LeadEngine
from stream_er.sharding.shard import Shard
from stream_er.store.database import Entry, Store
from tests.entities.harness import Collection


class Follower:
    """Reads its log only when it is called, and then in pieces that end anywhere."""

    def __init__(self, folder: Path, settings, number: int) -> None:
        self.log: list[Entry | None] = []
        self._opening, self._random = (folder, settings, number), Random(number)
        self.open()

    def open(self) -> None:
        folder, settings, number = self._opening
        self.store = Store(folder, durable=False, journal=True)
        self.shard = Shard(self.store, settings, number)

    def compact(self, *, keep_deletions: bool = True) -> None:
        last = {entry[0]: offset for offset, entry in enumerate(self.log) if entry}
        kept = {offset for offset in last.values() if self.log[offset][1] or keep_deletions}
        self.log = [entry if offset in kept else None for offset, entry in enumerate(self.log)]

    def read(self) -> bool:
        offset = self.shard.place().offset
        while offset < len(self.log):
            piece = self.log[offset : offset + self._random.choice((1, 7, 1000))]
            offset += len(piece)
            if any(piece):
                self.shard.follow(list(filter(None, piece)), offset)
        return self.shard.catch_up()

    def answer(self, call: bytes) -> bytes:
        assert self.read()
        return self.shard.answer(decode_call(call))


class Sharded(Collection):
    def __init__(self, folder: Path, model: bytes | None = None, *, shards: int, **settings: object) -> None:
        self.followers: list[Follower] = []
        self._random = Random(0)
        super().__init__(folder, model, shards=shards, **settings)

    def _open(self) -> None:
        self.store = Store(self._folder / "lead", durable=False, journal=True)
        self.engine = LeadEngine(self.store, self._settings, self.send)
        for follower in self.followers:
            follower.open()
        for number in range(len(self.followers), self._settings.shards):
            self.followers.append(Follower(self._folder / str(number), self._settings, number))

    def send(self, call: bytes) -> list[bytes]:
        return [follower.answer(call) for follower in self.followers]

    def close(self) -> None:
        super().close()
        for follower in self.followers:
            follower.store.close()

    def rebuild(self) -> None:
        """One shard is lost along with the lead."""
        lost = self._random.choice(self.followers)
        lost.compact(keep_deletions=self._random.random() < 0.5)
        lost.shard.start_afresh("")
        super().rebuild()

    def write(self, prepare):
        with self.store.transaction():
            batch = prepare(self.engine)
            events = batch and self.engine.events(self.engine.run(batch), 0.0)
            logs = self.engine.journals()
        self.publish(logs)
        self.consumer.take(events or [])
        return events

    def publish(self, logs: list[list[Entry]]) -> None:
        self._changelog.update(logs[0])
        for follower, entries in zip(self.followers, logs[1:], strict=True):
            follower.log += entries

    def frozen(self, folder: Path):
        """A reader of the lead's store as it is now."""
        self.store.copy(folder)
        return closing(Store(folder, readonly=True))
