"""Apply a batch of input messages, each exactly once, or put it in `rejects` with the reason."""

import logging
import time
from collections.abc import Callable

import lmdb
import msgspec
import numpy as np
from aiokafka import ConsumerRecord, TopicPartition

from stream_er.batch import Batch
from stream_er.engine import Engine
from stream_er.errors import InputError, StateError
from stream_er.intake import MAX_RECORD_BYTES
from stream_er.records import Change, Decision
from stream_er.settings import Settings
from stream_er.store.changes import Profiled
from stream_er.streaming import debezium, metrics
from stream_er.streaming.ahead import read_so_far
from stream_er.streaming.checkpoint import Offsets
from stream_er.streaming.commit import Committer
from stream_er.streaming.decoding import Decoder, decode_decision
from stream_er.streaming.health import Vitals
from stream_er.streaming.inbox import Fetched
from stream_er.streaming.logs import without_values
from stream_er.streaming.messages import Reject, reject
from stream_er.streaming.topics import Topics

Item = Change | Decision | Reject
_NOT_THE_MESSAGE = (StateError, lmdb.Error, MemoryError, OSError)

log = logging.getLogger(__name__)


class Applier:
    def __init__(self, settings: Settings, committer: Committer, vitals: Vitals) -> None:
        topics = Topics(settings)
        self._committer, self._vitals, self._decisions = committer, vitals, topics.decisions
        self._decoders: dict[str, Callable[[ConsumerRecord], Change | Decision]] = {
            topic: decode_decision if topic == topics.decisions else Decoder(settings, topic) for topic in topics.inputs
        }

    async def apply(self, taken: list[Fetched]) -> None:
        # Decisions get a commit of their own, so that each event can name its cause.
        for decisions in (False, True):
            messages, items, offsets, profiles = [], [], {}, dict[int, bytes]()
            for fetched in taken:
                if (fetched.partition.topic == self._decisions) == decisions:
                    messages += fetched.messages
                    records, made = read_so_far(fetched)
                    items += [read or self._decode(each) for read, each in zip(records, fetched.messages, strict=True)]
                    profiles.update(zip(map(id, filter(None, records)), made, strict=True))
                    offsets[fetched.partition] = fetched.end
            if offsets:
                await self._commit(messages, items, offsets, profiles)
        if first := next((fetched.messages[0] for fetched in taken if fetched.messages), None):
            metrics.LATENCY.observe(max(0, time.time() - first.timestamp / 1000))

    def _decode(self, message: ConsumerRecord) -> Item:
        try:
            return self._decoders[message.topic](message)
        except Exception as error:
            return _rejected(message, error)

    async def _commit(
        self, messages: list[ConsumerRecord], items: list[Item], offsets: Offsets, profiles: Profiled
    ) -> None:
        """If a stage raises, each half is tried by itself, until the message at fault stands alone."""
        rejects = [item for item in items if type(item) is Reject]
        try:
            await self._committer.write(lambda engine: _batch(engine, messages, items, profiles), offsets, rejects)
        except _NOT_THE_MESSAGE:
            raise
        except Exception as error:
            if len(rejects) == len(items):
                raise
            if len(items) == 1:
                await self._commit(messages, [_rejected(messages[0], error)], offsets, {})
                return
            half = len(items) // 2
            reached = {TopicPartition(each.topic, each.partition): each.offset + 1 for each in messages[:half]}
            await self._commit(messages[:half], items[:half], reached, profiles)
            await self._commit(messages[half:], items[half:], offsets, profiles)
            return
        self._vitals.applied(len(items), len(rejects))
        metrics.MESSAGES.inc(len(items))
        metrics.REJECTS.inc(len(rejects))
        if rejects:
            first = rejects[0]  # its reason may quote a key, so it stays out of the log
            log.warning(
                "Rejected %d message(s), the first at %s/%d offset %d",
                len(rejects),
                first.topic,
                first.partition,
                first.offset,
            )


def _batch(engine: Engine, messages: list[ConsumerRecord], items: list[Item], profiles: Profiled) -> Batch | None:
    changes = [item for item in items if isinstance(item, Change)]
    decisions = [item for item in items if type(item) is Decision]
    if debezium.may_omit_values([message.value for message in messages]):
        changes = _filled(engine, changes)
    return Batch(changes, decisions, profiles=profiles) if changes or decisions else None


def _filled(engine: Engine, changes: list[Change]) -> list[Change]:
    # All in one `get`, which with shards is a round trip through Kafka.
    found = engine.records.find(debezium.keys_with_omissions(changes))
    stored = engine.records.get(np.array([number for number, _ in found.values()], np.int64))
    filled = debezium.fill_omitted(changes, dict(zip(found, stored, strict=True)).get)
    if any(len(msgspec.msgpack.encode(change)) > MAX_RECORD_BYTES for change in filled):
        raise InputError(
            f"with the values that its update left out, the record does not fit in {MAX_RECORD_BYTES // 1000} KB; "
            "list its largest fields in the setting `ignore`"
        )
    return filled


def _rejected(message: ConsumerRecord, error: Exception) -> Reject:
    if isinstance(error, InputError):
        return reject(message, str(error))
    where = f"{message.topic}/{message.partition} offset {message.offset}"
    log.error("A stage failed at %s. This is a bug in stream-er; please report it.\n%s", where, without_values(error))
    return reject(message, f"internal error, {type(error).__name__}: {error}")
