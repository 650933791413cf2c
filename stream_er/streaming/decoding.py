"""From a Kafka message to a record, a deletion or a decision. Anything else raises `InputError` with the reason."""

import hashlib
from collections.abc import Sequence

import msgspec
from aiokafka import ConsumerRecord
from msgspec.structs import replace

from stream_er.errors import InputError
from stream_er.intake import MAX_KEY_BYTES, to_record
from stream_er.records import Change, Decision, Deletion, Record, Version, make_key
from stream_er.settings import Settings
from stream_er.streaming import debezium
from stream_er.streaming.messages import PLAIN_HEADER, VERSION_HEADER, decode_object
from stream_er.streaming.topics import Topics


class Encoded(msgspec.Struct, gc=False):
    """The parts of a message that say what it means."""

    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


class Decoder:
    """Reads the messages of one topic of records."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._topic, self._kinds = topic, settings.kinds
        self._input = settings.input(topic)
        self._plain = replace(self._input, id=None, source=None)
        # Ids of two tables collide, so another system's topic is a source of its own unless its records name one.
        self._fallback_source = None if topic == Topics(settings).records else topic
        self._source = self._input.source_name or self._fallback_source

    def __call__(self, message: ConsumerRecord | Encoded) -> Change:
        name = _key_text(message.key) if message.key else None
        headers = dict(message.headers)
        version = _header_version(headers[VERSION_HEADER]) if VERSION_HEADER in headers else None
        row, deleted = (None, True) if message.value is None else (decode_object(message.value), False)
        if row and PLAIN_HEADER not in headers and debezium.is_wrapped(row):
            row, deleted = debezium.unwrap(row, self._kinds)
        if deleted and name:
            return Deletion(self._key_named(name), version, self._alias(name))
        if row is None:
            raise InputError("a deletion needs a message key that names the record")
        input = self._plain if PLAIN_HEADER in headers else self._input
        record = to_record(row, input, fallback_id=name, fallback_source=self._fallback_source)
        if deleted:
            return Deletion(record.key, version)
        # A tombstone carries the message key alone. Where that does not spell the record's key, an alias leads there.
        alias = self._alias(name) if name and self._key_named(name) != record.key else None
        if alias is None and version is None:
            return record
        return Record(record.key, record.attributes, record.version if version is None else version, alias)

    def _key_named(self, name: str) -> str:
        if not self._source or name.startswith(make_key(self._source, "")):
            return name
        return make_key(self._source, name)

    def _alias(self, name: str) -> str:
        return f"{self._topic}/{name}"


def decode_decision(message: ConsumerRecord) -> Decision:
    form = 'a decision is {"a": KEY, "b": KEY, "same": true, false or null}'
    if message.value is None:
        raise InputError(f"{form}, not a tombstone")
    fields = decode_object(message.value)
    keys = {side: str(fields[side]) for side in "ab" if type(fields.get(side)) is int}
    try:
        decision = msgspec.convert(fields | keys, Decision)
    except msgspec.ValidationError as error:
        raise InputError(f"{form}: {error}") from None
    if not all(0 < len(key.encode()) <= MAX_KEY_BYTES for key in (decision.a, decision.b)):
        raise InputError(f"the keys of a decision must have 1 to {MAX_KEY_BYTES:,} bytes")
    if decision.a == decision.b:
        raise InputError("a decision must be about two different records")
    return decision


def _key_text(key: bytes) -> str:
    """A message key as an id: its text, the values of a JSON key joined by commas, or else its bytes in hex."""
    if key[:1] in b'{"':
        key = _json_key(key) or key
    if len(key) > MAX_KEY_BYTES:
        return hashlib.sha256(key).hexdigest()
    try:
        text = key.decode()
    except UnicodeDecodeError:
        return key.hex()
    return key.hex() if "\0" in text else text


def _json_key(key: bytes) -> bytes | None:
    try:
        found = msgspec.json.decode(key)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    if isinstance(found, dict):
        found, _ = debezium.without_schema(found)
    parts = [found[name] for name in sorted(found)] if isinstance(found, dict) else [found]
    if not all(isinstance(part, str | int | float) for part in parts):
        return None
    if len(parts) > 1:  # ("a,b", "c") and ("a", "b,c") are two rows
        parts = [str(part).replace("\\", "\\\\").replace(",", "\\,") for part in parts]
    return ",".join(map(str, parts)).encode()


def _header_version(header: bytes | None) -> Version:
    try:
        version = msgspec.json.decode(header or b"") if len(header or b"") <= MAX_KEY_BYTES else None
    except (ValueError, RecursionError, msgspec.DecodeError):
        version = None
    if type(version) in (str, float) or (type(version) is int and -(2**63) <= version < 2**64):
        checked: Version = version  # type: ignore[assignment]
        return checked
    raise InputError(f"the header {VERSION_HEADER} must hold one JSON number or short string")
