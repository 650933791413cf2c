"""The messages of the public topics, as bytes. `schemas/` describes the same for other languages."""

import base64
import codecs
from collections.abc import Callable, Iterable
from typing import Any

import msgpack
import msgspec
from aiokafka import ConsumerRecord
from msgspec import Struct

from stream_er.errors import InputError
from stream_er.events import Event, assignments
from stream_er.records import split_key
from stream_er.streaming.cluster import Message
from stream_er.streaming.unpacking import UNREAD, UNREAD_REASON

MAX_MESSAGE_BYTES = 1_000_000
MAX_REJECTED_BYTES = 500_000  # a third more as base64, which a broker still takes
MAX_REASON_LENGTH = 2_000

PLAIN_HEADER = "stream-er.plain"
"""The record's id and source are in the fields `id` and `source`, whatever the worker's settings name."""
VERSION_HEADER = "stream-er.version"
"""The version of a record or a tombstone, as JSON."""

Encode = Callable[[Any], bytes]
ENCODERS: dict[str, Encode] = {"json": msgspec.json.Encoder().encode, "msgpack": msgspec.msgpack.Encoder().encode}

_MSGPACK_MAP = frozenset(bytes([first]) for first in (*range(0x80, 0x90), 0xDE, 0xDF))
_decode_json = msgspec.json.Decoder().decode


class Assignment(Struct, frozen=True, gc=False):
    """The entity that a record belongs to, since the event of this sequence number."""

    id: str
    source: str | None
    entity: str
    sequence: int


class Reject(Struct, frozen=True):
    """A message that could not be used. Its key and value are base64, and cut short if they are very long."""

    topic: str
    partition: int
    offset: int
    reason: str
    key: str | None
    value: str | None
    truncated: bool


def reject(message: ConsumerRecord, reason: str) -> Reject:
    key, value = message.key, message.value
    longest_key = MAX_REJECTED_BYTES // 10
    return Reject(
        message.topic,
        message.partition,
        message.offset,
        reason[:MAX_REASON_LENGTH].encode(errors="replace").decode(),
        key=None if key is None else base64.b64encode(key[:longest_key]).decode(),
        value=None if value is None else base64.b64encode(value[:MAX_REJECTED_BYTES]).decode(),
        truncated=value is UNREAD or len(key or b"") > longest_key or len(value or b"") > MAX_REJECTED_BYTES,
    )


def entity_messages(events: Iterable[Event], encode: Encode) -> list[Message]:
    """The last word of these events on each record that they move."""
    latest: dict[bytes, bytes | None] = {}
    for key, entity, sequence in assignments(events):
        source, id = split_key(key)
        latest[key.encode()] = encode(Assignment(id, source, entity, sequence)) if entity else None
    return list(latest.items())


def decode_object(value: bytes) -> dict[Any, Any]:
    """JSON or msgpack; the first byte tells which."""
    if value is UNREAD:
        raise InputError(UNREAD_REASON)
    if len(value) > MAX_MESSAGE_BYTES:
        raise InputError(f"the message has {len(value):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}")
    try:
        if value[:1] in _MSGPACK_MAP:
            # The limit keeps a false length from claiming memory.
            found = msgpack.unpackb(value, timestamp=3, max_array_len=min(len(value), 100_000))
        else:
            found = _decode_json(value.removeprefix(codecs.BOM_UTF8))
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        hint = "; it looks like Avro or Protobuf from a schema registry" if value[:1] == b"\0" else ""
        raise InputError(f"not a JSON or msgpack object ({error or 'malformed'}){hint}") from None
    if type(found) is not dict:
        raise InputError("the message must hold one object, not a list or a single value")
    return found


def typed_decoder(kind: Any) -> Callable[[bytes], Any]:
    """Reads the worker's own output, in either format."""
    from_json, from_msgpack = msgspec.json.Decoder(kind).decode, msgspec.msgpack.Decoder(kind).decode
    return lambda value: from_msgpack(value) if value[:1] in _MSGPACK_MAP else from_json(value)


def as_json(value: bytes) -> bytes:
    """One of the worker's own messages, whichever format it came in."""
    return msgspec.json.encode(msgspec.msgpack.decode(value)) if value[:1] in _MSGPACK_MAP else value
