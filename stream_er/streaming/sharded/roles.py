"""Which worker has which role. Each role has a log, so the consumer group assigns roles by assigning those topics."""

import itertools
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from typing import Any

import msgspec
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata
from aiokafka.errors import InconsistentGroupProtocolError, InvalidSessionTimeoutError

from stream_er.errors import StateError
from stream_er.settings import Settings
from stream_er.store.remembered import matching_settings
from stream_er.streaming.cluster import connect
from stream_er.streaming.topics import LEAD, Topics

Holdings = dict[str, tuple[int, bool]]
"""For each role that a worker has a store of: the step that the store has reached, and whether it is in use."""


def share_out(shards: list[str], workers: Mapping[str, Holdings]) -> dict[str, str]:
    """Each role's worker. The shards are spread evenly, and a role goes where its freshest store is, if it can."""
    copies = Counter(role for own in workers.values() for role in own)
    # The rarest come first: a worker keeps what only it has, and leaves to another what that one has too.
    stores = sorted(
        ((-copies[role], held, worker, role) for worker, own in workers.items() for role, held in own.items()),
        reverse=True,
    )
    given = {LEAD: next((worker for *_, worker, role in stores if role == LEAD), min(workers))}
    # The lead is work too, so its worker is the last to take an odd shard.
    takers = sorted(workers, key=lambda worker: (worker == given[LEAD], -len(workers[worker]), worker))
    places = list(itertools.islice(itertools.cycle(takers), len(shards)))
    for *_, worker, role in stores:
        if role in shards and role not in given and worker in places:
            given[role] = places.pop(places.index(worker))
    return given | dict(zip([role for role in shards if role not in given], places, strict=True))


async def assignments(
    settings: Settings, member: str, holdings: Callable[[], Holdings]
) -> AsyncGenerator[set[str], None]:
    """This worker's roles, again and again. Under the same `member`, a restart keeps them without a rebalance."""
    topics = Topics(settings)
    roles = {log: role for role, log in topics.logs.items()}

    class Assignor(AbstractPartitionAssignor):  # type: ignore[misc]
        name = _terms(settings)

        @classmethod
        def metadata(cls, subscribed: Iterable[str]) -> Any:
            return ConsumerProtocolMemberMetadata(0, sorted(subscribed), msgspec.msgpack.encode(holdings()))

        @classmethod
        def assign(cls, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
            held = {name: msgspec.msgpack.decode(told.user_data, type=Holdings) for name, told in members.items()}
            given = share_out(list(topics.logs)[1:], held)
            return {
                name: ConsumerProtocolMemberAssignment(
                    0, [(topics.logs[role], [0]) for role, worker in given.items() if worker == name], b""
                )
                for name in members
            }

        @classmethod
        def on_assignment(cls, assignment: Any) -> None:
            latest[:] = [{roles[partition.topic] for partition in assignment.partitions()}]
            consumer.pause(*assignment.partitions())  # the roles' own processes read them

    latest: list[set[str]] = []
    patience = 1000 * settings.takeover_seconds
    options = {
        "group_id": topics.roles_group,
        "group_instance_id": member,
        "partition_assignment_strategy": (Assignor,),
        "enable_auto_commit": False,
        "session_timeout_ms": patience,
        "rebalance_timeout_ms": patience,
        "request_timeout_ms": patience + 10_000,  # a join is answered only once the others have joined
        "heartbeat_interval_ms": min(patience // 4, 1000),
    }
    async with connect(AIOKafkaConsumer, settings, **options) as consumer:
        consumer.subscribe(list(roles))
        while True:
            try:
                await consumer.getmany(timeout_ms=100)
            except InvalidSessionTimeoutError:
                limits = "group.min.session.timeout.ms and group.max.session.timeout.ms"
                raise StateError(f"takeover_seconds must lie between the broker's {limits}") from None
            except InconsistentGroupProtocolError:
                raise StateError(
                    f"other workers of {settings.name} have another --shards or other matching settings; use theirs, "
                    f"or stop them all and wait {settings.takeover_seconds} seconds"
                ) from None
            if latest:
                yield latest[0]


def _terms(settings: Settings) -> str:
    """What workers must agree on, even before a checkpoint says so. As the protocol's name, the broker checks it."""
    ours = matching_settings(settings)
    # Defaults are left out, so that a release with a new setting can join the one before it.
    chosen = {name: ours[name] for name, default in matching_settings(Settings()).items() if ours[name] != default}
    return msgspec.json.encode(chosen | {"shards": settings.shards}, order="deterministic").decode()
