"""The reasons for which a worker refuses to start. All are found by reading, so a refused worker disturbs no other."""

import logging

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from msgspec.structs import replace

from stream_er.errors import StateError
from stream_er.settings import Settings
from stream_er.store.database import FORMAT, PRIMARY, Store
from stream_er.store.remembered import matching_settings, refuse_changes
from stream_er.streaming.checkpoint import RESTORING, Checkpoint, saved_checkpoint
from stream_er.streaming.cluster import read_whole
from stream_er.streaming.metadata import Described, describe
from stream_er.streaming.recovery import last_checkpoint
from stream_er.streaming.requirements import check
from stream_er.streaming.topics import Topics

_NOT_RECORDS = ("decisions", "matches", "entities", "rejects", "changelog", "calls", "shard")

log = logging.getLogger(__name__)


async def admit_topics(admin: AIOKafkaAdminClient, topics: Topics, found: dict[str, Described]) -> None:
    findings = await check(admin, topics, found)
    if faults := [finding.text for finding in findings if finding.fatal]:
        raise StateError("\n".join([*faults, "`stream-er topics` prints what the worker needs"]))
    for finding in findings:
        log.warning("Note that %s", finding.text)
    for name in topics.foreign:
        owner, _, part = name.rpartition(".")
        if (
            part.partition("-")[0] in _NOT_RECORDS
            and len(await describe(admin, [f"{owner}.changelog", f"{owner}.matches"])) == 2
        ):
            raise StateError(f"{name} belongs to the collection {owner}, and holds no records; leave it out")


async def admit_unused(reader: AIOKafkaConsumer, topics: Topics, found: dict[str, Described]) -> None:
    """For a collection that has published nothing yet."""
    for name in (topics.matches, topics.entities, *topics.logs.values()):
        async for _ in read_whole(reader, found[name].partitions):
            if await last_checkpoint(reader, found[topics.changelog].partitions[0]):
                return  # another worker of the collection has just begun
            raise StateError(
                f"{name} holds messages of another collection or program, or {topics.changelog} was lost; use "
                "another --name, or delete these topics and run `stream-er restore`"
            )


def admit_published(published: Checkpoint | None, changelog: str) -> None:
    if published and published.format > FORMAT:
        raise StateError(
            f"{changelog} has format {published.format}, and this release reads up to {FORMAT}; upgrade it"
        )
    if published and published.stamp == RESTORING:
        raise StateError(f"a restore into {changelog} has not finished; if it failed, restore under another --name")


def admit_store(store: Store, published: Checkpoint | None, changelog: str) -> None:
    admit_published(published, changelog)
    with store.transaction(write=False):
        stored, is_empty = saved_checkpoint(store), not any(len(store[table]) for table in PRIMARY)
    if is_empty:
        return
    remedy = "use another --state, or publish this one with `stream-er restore`"
    if not stored:
        raise StateError(f"{store.folder} holds records that did not come through Kafka; {remedy}")
    if not published:
        raise StateError(f"{store.folder} holds a collection that {changelog} here knows nothing of; {remedy}")
    if stored.collection != published.collection:
        raise StateError(f"{store.folder} belongs to another collection than {changelog} does; use another --state")


def admit_method(method: str, shards: int) -> None:
    if shards > 1 and method != "default":
        raise StateError(f"--method {method} runs in one store only, and so cannot have --shards")


def admit_settings(checkpoint: Checkpoint, settings: Settings) -> Checkpoint:
    """Returns the checkpoint with these settings in it. Until the first event they may be anything."""
    if checkpoint.shards != settings.shards:
        remedy = "to change that, take a backup and restore it under another --name"
        raise StateError(f"the collection {settings.name} needs --shards {checkpoint.shards}; {remedy}")
    admit_method(settings.method, settings.shards)
    before = checkpoint.matching if checkpoint.sequence else {}
    refuse_changes(before, settings, f"the collection {settings.name}", "under another --name")
    return replace(checkpoint, matching=before | matching_settings(settings))


async def admit_positions(
    checkpoint: Checkpoint, settings: Settings, reader: AIOKafkaConsumer, found: dict[str, Described]
) -> tuple[Checkpoint, list[str]]:
    """The checkpoint with a place in each input partition, and the gaps that `accept_gaps` allows."""
    topics = Topics(settings)
    ids = {name: found[name].id for name in (*topics.inputs, topics.matches, topics.entities, *topics.shard_logs)}
    recreated = [name for name, id in ids.items() if checkpoint.topic_ids.get(name, id) != id]
    if lost := [name for name in recreated if name in topics.shard_logs]:
        raise StateError(f"{lost[0]} was recreated, and its records are gone; restore a backup under another --name")
    gaps = [f"{name} is not the topic that this collection knew: the topic was recreated" for name in recreated]
    offsets = {each: offset for each, offset in checkpoint.offsets.items() if each.topic not in recreated}

    partitions = [each for name in topics.inputs for each in found[name].partitions]
    firsts, ends = await reader.beginning_offsets(partitions), await reader.end_offsets(partitions)
    for partition in partitions:
        first, end, offset = firsts[partition], ends[partition], offsets.setdefault(partition, 0)
        where = f"partition {partition.partition} of {partition.topic}"
        if offset < first:
            gaps.append(f"offsets {offset} to {first - 1} in {where} expired before this collection read them")
        if offset > end:
            gaps.append(f"{where} was truncated to offset {end}, and this collection had reached {offset}")
        if not first <= offset <= end:
            offsets[partition] = first
    if gaps and not settings.accept_gaps:
        remedy = "To go on with what is there, start once with --accept-gaps; or start afresh under another --name"
        raise StateError("\n".join([*gaps, remedy]))
    positions = [(*partition, offset) for partition, offset in offsets.items()]
    return replace(checkpoint, positions=positions, topic_ids=checkpoint.topic_ids | ids), gaps
