"""What a worker does next: input comes first, and repairs after a new model fill the gaps."""

import time

from stream_er.batch import Batch
from stream_er.engine import Engine
from stream_er.store.facts import read_facts
from stream_er.streaming.ahead import ReadAhead
from stream_er.streaming.applying import Applier
from stream_er.streaming.commit import Committer
from stream_er.streaming.inbox import BATCH_MESSAGES, Inbox

# Shares of the time while input is waiting. Under a backlog a new index comes first, since its keys are quicker.
_REPAIR_SHARE, _INDEX_SHARE = 0.07, 0.6
_BACKLOG = 1_000
_SHORT_PIECE, _LONG_PIECE = 300, 2_000  # records; a message that arrives waits for the piece in hand
_QUIET_SECONDS = 0.5
_POLL_SECONDS = 0.05


class Scheduler:
    def __init__(self, inbox: Inbox, ahead: ReadAhead, applier: Applier, committer: Committer) -> None:
        self._inbox, self._ahead, self._applier, self._committer = inbox, ahead, applier, committer
        self._applied_at = time.monotonic()
        self._batch_size = self._regrouped = 0
        self._piece: Batch | None = None
        self._owed = 0.0  # seconds that repairs may take before more input is applied
        self._repairing, self._indexing = True, False

    @property
    def idle_seconds(self) -> float:
        return 0.0 if self._inbox else time.monotonic() - self._applied_at

    async def run(self) -> None:
        while True:
            if self._inbox and self._owed <= 0:
                await self._apply()
            else:
                await self._repair()
                if not self._repairing and not self._inbox:
                    await self._committer.report()
                    await self._inbox.wait(_POLL_SECONDS)

    async def _apply(self) -> None:
        started, taken = time.monotonic(), self._inbox.take()
        self._batch_size = sum(len(fetched.messages) for fetched in taken)
        is_behind = self._batch_size >= _BACKLOG
        self._ahead.begin(self._inbox)
        await self._applier.apply(taken)
        self._applied_at = time.monotonic()
        share = _INDEX_SHARE if self._indexing and is_behind else _REPAIR_SHARE
        self._owed += (self._applied_at - started) * share / (1 - share)

    async def _repair(self) -> None:
        started = time.monotonic()
        await self._committer.write(self._next_piece)
        piece, self._piece = self._piece, None
        self._regrouped = len(piece.outcome.numbers) if piece and piece.outcome else 0
        # Only the time that input spent waiting counts against the share.
        self._owed = self._owed - (time.monotonic() - started) if self._repairing and self._inbox else 0.0

    def _next_piece(self, engine: Engine) -> Batch | None:
        size, records = min(max(_SHORT_PIECE, self._batch_size), _LONG_PIECE), len(engine.records)
        if self.idle_seconds > _QUIET_SECONDS:
            # Where links are so dense that a piece regroups most records, a longer one takes little longer.
            size = min(max(_LONG_PIECE, records // 4 if 2 * self._regrouped > records else 0), BATCH_MESSAGES)
        self._piece = engine.repair(size)
        facts = read_facts(engine.store)
        if self._indexing and facts.incoming is None:
            self._owed = 0.0  # the rest of the index's share is not for the revisits
        self._repairing, self._indexing = self._piece is not None, facts.incoming is not None
        # A young model must not be left with a flood of records before a better one can take over.
        self._inbox.limit = min(max(records // 2, _BACKLOG), BATCH_MESSAGES)
        return self._piece
