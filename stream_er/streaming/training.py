"""Train in a process of low priority, so that ingestion never pauses."""

import logging
import time

from stream_er.errors import UnavailableError, UserError
from stream_er.learning.rollout import Trained
from stream_er.settings import Settings
from stream_er.streaming import aside
from stream_er.streaming.commit import Committer
from stream_er.streaming.logs import without_values
from stream_er.streaming.side import SideProcesses

_RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, settings: Settings, committer: Committer) -> None:
        self._settings, self._committer = settings, committer
        self._side = SideProcesses(1)
        self._retry_at = 0.0
        self.busy = False

    async def train_if_due(self, idle_seconds: float) -> None:
        if time.monotonic() < self._retry_at:
            return
        if not await self._committer.read(lambda engine: engine.training_due(idle_seconds)):
            return
        self.busy = True
        try:
            if trained := await self._train():
                await self._committer.write(lambda engine: engine.rollout.propose(trained))
        finally:
            self.busy = False

    async def _train(self) -> Trained | None:
        try:
            return await self._side.run(aside.train, self._settings)
        except UnavailableError:
            self._retry_at = time.monotonic() + 1
            return None
        except Exception as error:
            cause = error if isinstance(error, UserError) else without_values(error)
            log.error("Training failed; matching goes on with the model in use.\n%s", cause)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.stop()
            return None

    def stop(self) -> None:
        self._side.stop()
