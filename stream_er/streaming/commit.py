"""The one way in which a worker changes anything. The order is:

1. The stages run in one LMDB transaction. If one raises, it is aborted and nothing has happened.
2. That transaction also stores a checkpoint (the input offsets) and the outbox (all that must be published).
3. One fenced Kafka transaction publishes the outbox and the checkpoint.

Step 2 waits for step 3 of the commit before, so the store is never more than one commit ahead of Kafka, and
`recovery.py` can tell after any crash whether the outbox was published.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from stream_er.batch import Batch
from stream_er.engine import Engine
from stream_er.events import Event
from stream_er.streaming import metrics
from stream_er.streaming.checkpoint import Checkpoint, Offsets, Outbox, save
from stream_er.streaming.messages import ENCODERS, Reject, entity_messages
from stream_er.streaming.publisher import Publisher
from stream_er.streaming.topics import Topics

T = TypeVar("T")
Prepare = Callable[[Engine], Batch | None]
"""Runs first in the write transaction, and returns the batch to take through the stages, if any."""


class Committer:
    """Gives readers and writers their turns on the engine."""

    def __init__(
        self,
        engine: Engine,
        publisher: Publisher,
        checkpoint: Checkpoint,
        run_stages: Callable[[Batch], Awaitable[None]],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self._store, self._engine, self._publisher = engine.store, engine, publisher
        self._run_stages, self._on_failure = run_stages, on_failure
        self._topics, self._encode = Topics(engine.settings), ENCODERS[engine.settings.output]
        self.stored = self.published = checkpoint
        self._writing, self._in_store = asyncio.Lock(), asyncio.Lock()

    async def read(self, ask: Callable[[Engine], T]) -> T:
        """Run a function on the engine, between two batches."""
        async with self._in_store:
            with self._store.transaction(write=False):
                return ask(self._engine)

    async def write(
        self, prepare: Prepare, offsets: Offsets | None = None, rejects: Sequence[Reject] = ()
    ) -> list[Event]:
        """Commit a change, and return its events once they are published. If this raises, nothing was published."""
        # A caller that gives up, such as an HTTP request, must not stop a commit half way.
        return await asyncio.shield(self._write(prepare, offsets or {}, rejects))

    async def order(self, prepare: Prepare) -> list[Event]:
        """`write` for a command. A lead's `write` waits for absent shards, which would outlast whoever gave it."""
        return await asyncio.shield(self._write(prepare, {}, ()))

    async def report(self) -> None:
        """Bring the consumer group's offsets up to date if that is due, by publishing the last checkpoint again."""
        await asyncio.shield(self._report())

    async def close(self) -> None:
        """Let the commit in hand finish, and allow no more."""
        self._publisher.report_soon()
        await self._report()
        await self._writing.acquire()

    async def _report(self) -> None:
        async with self._writing:
            if self.stored is self.published and self._publisher.report_due(self.published):
                await self._publish(self.published, {})

    async def _write(self, prepare: Prepare, offsets: Offsets, rejects: Sequence[Reject]) -> list[Event]:
        async with self._writing:
            assert self.stored is self.published, "an earlier commit failed, and the worker is stopping"
            if offsets:  # then there will be something to publish, whatever the stages do
                self._publisher.expect_events()
            async with self._in_store:
                with self._store.transaction():
                    events = await self._change(prepare)
                    outbox = self._outbox(events, rejects)
                    if not outbox and not offsets:
                        return []
                    checkpoint = self.stored.following(offsets, events[-1].sequence if events else self.stored.sequence)
                    save(self._store, checkpoint, outbox)
            self.stored = checkpoint
            await self._publish(checkpoint, outbox)
            metrics.EVENTS.inc(len(events))
            return events

    async def _publish(self, checkpoint: Checkpoint, outbox: Outbox) -> None:
        try:
            await self._publisher.publish(checkpoint, outbox)
        except Exception as error:
            self._on_failure(error)  # only a restart can find out how much of it arrived
            raise
        self.published = checkpoint

    async def _change(self, prepare: Prepare) -> list[Event]:
        batch = prepare(self._engine)
        if batch is None:
            return []
        await self._run_stages(batch)
        metrics.CANDIDATES.inc(batch.compared)
        return self._engine.events(batch, time.time())

    def _outbox(self, events: list[Event], rejects: Sequence[Reject]) -> Outbox:
        encode, topics = self._encode, self._topics
        outbox: Outbox = {
            topics.matches: [(None, encode(event)) for event in events],
            topics.entities: entity_messages(events, encode),
            topics.rejects: [(None, encode(reject)) for reject in rejects],
            **{log: [*entries] for log, entries in zip(topics.logs.values(), self._engine.journals(), strict=True)},
        }
        return {topic: messages for topic, messages in outbox.items() if messages}
