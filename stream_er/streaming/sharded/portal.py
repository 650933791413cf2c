"""The engine's way to its shards. Stages are plain code, so Kafka's clients run on a thread of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from anyio.from_thread import BlockingPortal, start_blocking_portal

from stream_er.settings import Settings
from stream_er.streaming.sharded.calling import Caller, connect_caller
from stream_er.streaming.sharded.wire import TO_SHARDS
from stream_er.streaming.topics import shard_role


class ShardPortal(NamedTuple):
    portal: BlockingPortal
    caller: Caller

    def send(self, call: bytes) -> list[bytes]:
        return self.portal.call(self.caller.call, call)


@contextmanager
def portal_to_shards(settings: Settings) -> Iterator[ShardPortal]:
    roles = list(map(shard_role, range(settings.shards)))
    with (
        start_blocking_portal(backend_options={"use_uvloop": True}) as portal,
        portal.wrap_async_context_manager(connect_caller(settings, TO_SHARDS, roles)) as caller,
    ):
        yield ShardPortal(portal, caller)
