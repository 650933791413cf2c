"""What one commit leaves behind, in the store and in the changelog, so that the two can be compared after a crash."""

import secrets
from typing import Any, Self

import cramjam
import msgspec
from aiokafka import TopicPartition
from msgspec import Struct
from msgspec.structs import replace

from stream_er.store.database import FORMAT, Store
from stream_er.streaming.cluster import Message

Offsets = dict[TopicPartition, int]
"""The offset of the next message to apply, in each input partition."""
Outbox = dict[str, list[Message]]
"""What one commit has to publish, by topic."""

CHANGELOG_KEY = b"\xffcheckpoint"  # no table has this tag
RESTORING = "restoring"
"""The stamp while a backup is being published."""
REBUILDING = "rebuilding"
"""The stamp in a store that is being rebuilt. It agrees with no checkpoint, so a rebuild cut short starts again."""
_CHECKPOINT, _OUTBOX = b"kafka/checkpoint", b"kafka/outbox"


class Checkpoint(Struct, frozen=True):
    collection: str
    """Drawn at the first commit. Two collections may share a name, on two clusters or one after the other."""
    stamp: str
    """Drawn for each commit. A count would not tell apart two workers that went on from the same point."""
    previous: str | None
    sequence: int
    """Of the last event."""
    positions: list[tuple[str, int, int]]
    format: int = FORMAT
    topic_ids: dict[str, str] = {}
    """By name. An offset means nothing in a recreated topic."""
    matching: dict[str, Any] = {}
    """The settings that the stored results depend on."""
    shards: int = 1

    @classmethod
    def first(cls, shards: int) -> Self:
        return cls(secrets.token_hex(8), secrets.token_hex(8), None, 0, [], shards=shards)

    @property
    def offsets(self) -> Offsets:
        return {TopicPartition(topic, partition): offset for topic, partition, offset in self.positions}

    def following(self, offsets: Offsets, sequence: int) -> Self:
        positions = [(topic, partition, offset) for (topic, partition), offset in (self.offsets | offsets).items()]
        return replace(self, stamp=secrets.token_hex(8), previous=self.stamp, sequence=sequence, positions=positions)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        return msgspec.msgpack.decode(encoded, type=cls)


def save(store: Store, checkpoint: Checkpoint, outbox: Outbox) -> None:
    """Replaces those of the commit before, which must have been published."""
    # Uncompressed, it would be most of what a commit flushes to disk.
    packed = memoryview(cramjam.lz4.compress_block(msgspec.msgpack.encode(outbox)))
    store["outbox"].put_many([_CHECKPOINT, _OUTBOX], [checkpoint.encode(), packed])


def saved_checkpoint(store: Store) -> Checkpoint | None:
    encoded = store["outbox"].get(_CHECKPOINT)
    return Checkpoint.decode(encoded) if encoded else None


def saved_outbox(store: Store) -> Outbox:
    packed = store["outbox"].get(_OUTBOX)
    return msgspec.msgpack.decode(cramjam.lz4.decompress_block(packed), type=Outbox) if packed else {}
