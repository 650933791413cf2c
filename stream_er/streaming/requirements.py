"""What a collection needs of a cluster: the plan for its administrator, and the check of topics that exist."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from msgspec import Struct

from stream_er.streaming.cluster import BATCH_BYTES
from stream_er.streaming.metadata import Described, configs
from stream_er.streaming.topics import BROKER_DEFAULT, Topics


class TopicPlan(Struct, frozen=True):
    name: str
    partitions: int | None
    """None leaves it to the broker, as the replication factor always is."""
    configs: dict[str, str]


class Acl(Struct, frozen=True):
    role: str
    resource: str
    name: str
    operations: tuple[str, ...]


class Plan(Struct, frozen=True):
    topics: list[TopicPlan]
    groups: list[str]
    transactional_ids: list[str]
    acls: list[Acl]


class Finding(NamedTuple):
    fatal: bool
    """The worker would lose data or get stuck. Anything else is the operator's choice."""
    text: str


def plan(topics: Topics) -> Plan:
    groups = [topics.worker, topics.roles_group] if topics.shard_logs else [topics.worker]
    acls = [
        *(Acl("worker", "topic", name, ("Read", "DescribeConfigs")) for name in (topics.records, topics.decisions)),
        *(Acl("worker", "topic", name, ("Read",)) for name in topics.foreign),
        *(Acl("worker", "topic", name, ("Write", "DescribeConfigs")) for name in topics.outputs),
        *(Acl("worker", "topic", name, ("Read", "Write", "DescribeConfigs")) for name in topics.internal),
        *(Acl("worker", "group", name, ("Read",)) for name in groups),
        Acl("worker", "transactional-id", topics.worker, ("Write",)),
        *(Acl("client", "topic", name, ("Read", "Write")) for name in (topics.records, topics.decisions)),
        *(Acl("client", "topic", name, ("Read",)) for name in topics.outputs),
        Acl("client", "group", topics.worker, ("Describe",)),
    ]
    wanted = [
        TopicPlan(name, None if partitions == BROKER_DEFAULT else partitions, its_configs)
        for name, (partitions, its_configs) in topics.own.items()
    ]
    return Plan(wanted, groups, [topics.worker], acls)


async def check(admin: AIOKafkaAdminClient, topics: Topics, found: dict[str, Described]) -> list[Finding]:
    findings = [
        Finding(True, f"the topic {name} does not exist, or this user may neither see nor create it")
        for name in topics.all
        if name not in found
    ]
    for name in (topics.matches, *topics.logs.values()):
        if name in found and (count := len(found[name].partitions)) != 1:
            findings.append(Finding(True, f"the topic {name} must have one partition to keep its order, not {count}"))
    if topics.calls in found and len(found[topics.calls].partitions) < (needed := topics.own[topics.calls][0]):
        findings.append(Finding(True, f"the topic {topics.calls} must have {needed} partitions"))
    if existing := [name for name in topics.own if name in found]:
        for name, actual in (await configs(admin, existing)).items():
            findings += _check_configs(topics, name, actual)
    return findings


def _check_configs(topics: Topics, name: str, actual: dict[str, str]) -> Iterator[Finding]:
    wanted = topics.own[name][1]

    def finding(config: str, harm: str, *, fatal: bool) -> Finding:
        better = wanted.get(config, BATCH_BYTES)
        return Finding(fatal, f"the topic {name} has {config}={actual[config]}, so {harm}; set it to {better}")

    def limit(configs: dict[str, str], config: str) -> float:
        return math.inf if configs.get(config, "-1") == "-1" else int(configs[config])

    if name not in topics.inputs:
        if actual["cleanup.policy"] != wanted["cleanup.policy"]:
            compacted = wanted["cleanup.policy"] == "compact"
            harm = "old records would expire from it" if compacted else "it is not a plain log"
            yield finding("cleanup.policy", harm, fatal=True)
        if limit(actual, "max.message.bytes") < BATCH_BYTES:
            yield finding("max.message.bytes", "it would refuse a full batch", fatal=True)
    for config in ("retention.ms", "retention.bytes"):
        if wanted.get(config) == "-1" and limit(actual, config) < math.inf and "delete" in actual["cleanup.policy"]:
            yield finding(config, "it cannot always be read from its start", fatal=False)
    holding_values = dict.fromkeys(topics.logs.values(), "max.compaction.lag.ms")
    erasing = (holding_values | dict.fromkeys((topics.rejects, topics.calls), "retention.ms")).get(name)
    if erasing in actual and limit(actual, erasing) > limit(wanted, erasing):
        yield finding(erasing, "a deleted record's values stay in it for longer than they need", fatal=False)
