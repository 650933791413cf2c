"""A shard's *log*: the journal entries that concern it. Those of each commit end with a mark."""

from collections.abc import Iterable
from hashlib import blake2b

import msgspec
from msgspec import Struct

from stream_er.records import Record
from stream_er.store.database import PRIMARY, Entry, Store

RECORDS, MODELS = (bytes([PRIMARY.index(table)]) for table in ("records", "models"))
WHOLE_RECORD = b"\xfe"
"""In a lead's journal, the tag of a record on its way to a shard. No table has it."""
_MARK = b"mark"
MARK = bytes([PRIMARY.index("facts")]) + _MARK

encode = msgspec.msgpack.Encoder().encode
decode_record = msgspec.msgpack.Decoder(Record).decode
_encode_sorted = msgspec.msgpack.Encoder(order="deterministic").encode


class Mark(Struct, frozen=True):
    step: int = 0
    """Counts the commits that concerned the shards."""
    records: dict[int, int] = {}
    """How many each shard holds. One that holds more has missed a deletion."""
    model: int = 0
    """This and the next two are the lead's facts of the same names: they say which indexes a shard needs."""
    incoming: int | None = None
    indexed: int = 0


class Stub(Record, frozen=True):
    """What the lead keeps of a record: all but its attributes. It can be read as a `Record`."""

    digest: bytes = b""


def stub_of(record: Record) -> Stub:
    return Stub(record.key, {}, record.version, record.alias, blake2b(_encode_sorted(record), digest_size=8).digest())


def digest_of(encoded: bytes | memoryview | None) -> bytes:
    """Empty for a record that does not exist."""
    return stub_of(decode_record(encoded)).digest if encoded else b""


def read_mark(store: Store) -> Mark:
    stored = store["facts"].get(_MARK)
    return msgspec.msgpack.decode(stored, type=Mark) if stored else Mark()


def write_mark(store: Store, mark: Mark) -> None:
    store["facts"].put(_MARK, encode(mark))


def divide(journal: Iterable[Entry], shards: int) -> list[list[Entry]]:
    """The lead's own entries, then each shard's. Records are dealt out by number, so the shares are even."""
    own: list[Entry] = []
    logs: list[list[Entry]] = [[] for _ in range(shards)]
    for key, value in journal:
        if key[:1] == WHOLE_RECORD:
            logs[int.from_bytes(key[1:]) % shards].append((RECORDS + key[1:], value))
        else:
            own.append((key, value))
    shared = [entry for entry in own if entry[0][:1] == MODELS] + [entry for entry in own if entry[0] == MARK]
    return [own, *(log + shared for log in logs)]
