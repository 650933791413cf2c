"""Take a file as the whole truth about its sources: what the collection holds beyond it has been deleted."""

from collections.abc import Sequence
from contextlib import suppress

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient

from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.records import Record, split_key
from stream_er.streaming.client import Client
from stream_er.streaming.cluster import connect, connect_reader, read
from stream_er.streaming.decoding import Decoder

_USUAL_SHARE = 0.1
_NO_COORDINATOR = (
    errors.GroupCoordinatorNotAvailableError,
    errors.GroupLoadInProgressError,
    errors.NotCoordinatorForGroupError,
)
"""A broker that has just started cannot tell a group's offsets. The whole topic is read then."""


async def stale_keys(client: Client, records: Sequence[Record], max_deletes: int | None = None) -> list[str]:
    """The keys to delete. Refuses so many that the export was more likely cut off; other sources are left alone."""
    kept = {record.key for record in records}
    held: dict[str | None, list[str]] = {split_key(key)[0]: [] for key in kept}
    for key in await held_keys(client):
        held.get(split_key(key)[0], []).append(key)
    stale = {source: [key for key in keys if key not in kept] for source, keys in held.items()}
    count = sum(map(len, stale.values()))
    if max_deletes is not None and count > max_deletes:
        raise InputError(
            f"the snapshot would delete {counted(count, 'record')}, which --max-deletes rules out; nothing was sent"
        )
    for source, keys in stale.items():
        if max_deletes is None and len(keys) > max(1, _USUAL_SHARE * len(held[source])):
            raise InputError(
                f"the snapshot would delete {len(keys):,} of the {len(held[source]):,} records"
                f"{f' of {source}' if source else ''}. Was the export cut off? Nothing was sent. "
                f"If it is complete, add --max-deletes {count}"
            )
    return sorted(key for keys in stale.values() for key in keys)


async def held_keys(client: Client) -> set[str]:
    """Those that the worker has published, and those that it has yet to read."""
    settings, topics = client.settings, client.topics
    partitions = client.partitions_of(topics.records)
    # The offsets come first, so that a record applied meanwhile is seen twice rather than never.
    applied = {}
    async with connect(AIOKafkaAdminClient, settings) as admin:
        with suppress(*_NO_COORDINATOR):
            applied = await admin.list_consumer_group_offsets(topics.worker, partitions=partitions)
    keys = set(await client.entities())
    decode = Decoder(settings, topics.records)
    async with connect_reader(settings) as reader:
        beginnings = await reader.beginning_offsets(partitions)
        starts = {
            partition: max(first, applied[partition].offset) if partition in applied else first
            for partition, first in beginnings.items()
        }
        async for messages in read(reader, starts, await reader.end_offsets(partitions)):
            for message in messages:
                with suppress(InputError):
                    change = decode(message)
                    (keys.add if isinstance(change, Record) else keys.discard)(change.key)
    return keys
