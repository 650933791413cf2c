"""Reading a collection's past input. It joins no group, and creates and writes nothing."""

import heapq
import sys
from collections.abc import Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from stream_er.errors import InputError, StateError
from stream_er.records import Change, Decision
from stream_er.settings import Settings
from stream_er.streaming import debezium
from stream_er.streaming.cluster import connect_reader, read
from stream_er.streaming.decoding import Decoder, decode_decision
from stream_er.streaming.topics import Topics

_Offsets = dict[TopicPartition, int]


class Range(NamedTuple):
    """Of each partition of records. It holds its start and not its end. Times are milliseconds since the epoch."""

    from_offset: int | None = None
    to_offset: int | None = None
    since: int | None = None
    until: int | None = None


async def read_history(settings: Settings, wanted: Range, *, decisions: bool = True) -> list[ConsumerRecord]:
    """The committed messages, by time. A partition keeps its order, and how fetches were timed makes no difference."""
    topics = Topics(settings)
    found = await topics.existing()
    if missing := [name for name in topics.foreign or [topics.records] if name not in found]:
        raise StateError(f"there is no topic {missing[0]} at {settings.bootstrap}; check --name and --topic")
    of_records = [each for name in (topics.records, *topics.foreign) for each in found.get(name, ())]
    async with connect_reader(settings) as reader:
        starts, ends = await _bounds(reader, of_records, wanted)
        if decisions and topics.decisions in found:
            # An earlier decision still holds, since it waits for its records.
            more = await _bounds(reader, found[topics.decisions], Range(until=wanted.until))
            starts, ends = starts | more[0], ends | more[1]
        held: dict[TopicPartition, list[ConsumerRecord]] = {each: [] for each in ends if starts[each] < ends[each]}
        if not held:
            return []
        async for messages in read(reader, *({each: side[each] for each in held} for side in (starts, ends))):
            partition = TopicPartition(messages[0].topic, messages[0].partition)
            held[partition] += [message for message in messages if message.offset < ends[partition]]
            if messages[-1].offset >= ends[partition]:
                reader.pause(partition)
    return list(heapq.merge(*held.values(), key=lambda message: message.timestamp))


async def _bounds(
    reader: AIOKafkaConsumer, partitions: list[TopicPartition], wanted: Range
) -> tuple[_Offsets, _Offsets]:
    firsts, lasts = await reader.beginning_offsets(partitions), await reader.end_offsets(partitions)

    async def offsets_at(time: int | None, otherwise: _Offsets) -> _Offsets:
        if time is None:
            return otherwise
        found = await reader.offsets_for_times(dict.fromkeys(partitions, time))
        return {each: found[each].offset if found.get(each) else lasts[each] for each in partitions}

    starts, ends = await offsets_at(wanted.since, firsts), await offsets_at(wanted.until, lasts)
    first, stop = wanted.from_offset or 0, sys.maxsize if wanted.to_offset is None else wanted.to_offset
    starts = {each: max(starts[each], first) for each in partitions}
    return starts, {each: min(ends[each], stop) for each in partitions}


def decode_history(messages: Sequence[ConsumerRecord], settings: Settings) -> tuple[list[Change | Decision], int]:
    """What a worker with these settings would apply, and how many of the messages it would reject."""
    decisions = Topics(settings).decisions
    topics = {message.topic for message in messages}
    decoders = {topic: decode_decision if topic == decisions else Decoder(settings, topic) for topic in topics}
    items: list[Change | Decision] = []
    for message in messages:
        try:
            items.append(decoders[message.topic](message))
        except InputError:
            continue
    if debezium.may_omit_values(message.value for message in messages):
        filled = iter(debezium.fill_omitted([item for item in items if isinstance(item, Change)], lambda _: None))
        items = [next(filled) if isinstance(item, Change) else item for item in items]
    return items, len(messages) - len(items)
