"""The topics of a collection: their names, and how they are created."""

import asyncio
import re
from collections.abc import Iterable

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from stream_er.errors import StateError
from stream_er.settings import Settings
from stream_er.streaming.cluster import connect
from stream_er.streaming.metadata import describe

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_FILE_NAME = re.compile(r".*\.(csv|tsv|txt|json|jsonl|ndjson|xlsx?|ods|parquet|gz)", re.IGNORECASE)
BROKER_DEFAULT = -1
_DAY, _WEEK = str(24 * 3600 * 1000), str(7 * 24 * 3600 * 1000)
_KEEP = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# These two bound how long the values of a deleted record are held.
_COMPACT = {"cleanup.policy": "compact", "max.compaction.lag.ms": _WEEK}
_EXPIRE = {"cleanup.policy": "delete", "retention.ms": _WEEK, "segment.ms": _DAY}
_MINUTES = str(10 * 60 * 1000)
_PASS = {"cleanup.policy": "delete", "retention.ms": _MINUTES, "segment.ms": _MINUTES}
LEAD = "lead"


def shard_role(number: int) -> str:
    return f"shard-{number}"


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.records = f"{settings.name}.records"
        self.decisions = f"{settings.name}.decisions"
        self.matches = f"{settings.name}.matches"
        self.entities = f"{settings.name}.entities"
        self.rejects = f"{settings.name}.rejects"
        self.changelog = f"{settings.name}.changelog"
        self.worker = f"{settings.name}.worker"
        """The id of the consumer group, and of the transactions."""
        # Inputs are kept for good: nothing expires while a worker is down, and a replay finds all of it.
        self.own = {
            self.records: (BROKER_DEFAULT, _KEEP),
            self.decisions: (1, _KEEP),
            self.matches: (1, _KEEP),
            self.entities: (1, _COMPACT),
            self.rejects: (1, _EXPIRE),
            self.changelog: (1, _COMPACT),
        }
        self.logs = {LEAD: self.changelog}
        """By role: what its store is rebuilt from."""
        self.calls, self.roles_group = f"{settings.name}.calls", f"{settings.name}.roles"
        self.shard_logs = []
        if settings.shards > 1:
            self.logs |= {role: f"{settings.name}.{role}" for role in map(shard_role, range(settings.shards))}
            self.shard_logs = list(self.logs.values())[1:]
            self.own |= dict.fromkeys(self.shard_logs, (1, _COMPACT)) | {self.calls: (4, _PASS)}
        self.internal = [name for name in (*self.logs.values(), self.calls) if name in self.own]
        self.foreign = [
            name
            for name in settings.inputs
            if name not in self.own and _TOPIC_NAME.fullmatch(name) and not _FILE_NAME.fullmatch(name)
        ]
        """Other people's topics of records. The setting `inputs` describes files too."""
        self.inputs = [self.records, *self.foreign, self.decisions]
        self.outputs = [self.matches, self.entities, self.rejects]
        self.all = [*self.own, *self.foreign]

    async def prepare(self) -> dict[str, list[TopicPartition]]:
        """Create those of the collection's own topics that are missing, where this user may. Returns `existing`."""
        async with connect(AIOKafkaAdminClient, self._settings) as admin:
            found = await describe(admin, self.all)
            created = await self._create(admin, [name for name in self.own if name not in found])
            while not created <= found.keys():  # brokers hear of a new topic a moment later
                await asyncio.sleep(0.02)
                found = await describe(admin, self.all)
        return {name: topic.partitions for name, topic in found.items()}

    async def existing(self) -> dict[str, list[TopicPartition]]:
        """The partitions of those of the collection's topics that this user can see."""
        async with connect(AIOKafkaAdminClient, self._settings) as admin:
            return {name: topic.partitions for name, topic in (await describe(admin, self.all)).items()}

    async def _create(self, admin: AIOKafkaAdminClient, names: Iterable[str]) -> set[str]:
        # aiokafka lets -1 through only beside a table of replicas, which may be empty.
        wanted = [NewTopic(name, self.own[name][0], BROKER_DEFAULT, {}, self.own[name][1]) for name in names]
        created = set()
        for name, code, reason in (await admin.create_topics(wanted)).topic_errors if wanted else ():
            if errors.for_code(code) in (errors.NoError, errors.TopicAlreadyExistsError):
                created.add(name)
            elif errors.for_code(code) is not errors.TopicAuthorizationFailedError:
                raise StateError(f"cannot create the topic {name}: {reason or errors.for_code(code).message}")
        return created
