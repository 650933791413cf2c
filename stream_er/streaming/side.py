"""Processes beside the worker, by default of low priority, for work that would otherwise pause ingestion."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

from stream_er.streaming.logs import show_log

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_NICENESS = 4  # any lower a priority, and a busy machine starves the trainer just when a model is needed


class SideProcesses:
    """Started on first use, and then kept, since it is slow to load numba."""

    def __init__(self, most: int, niceness: int = _NICENESS) -> None:
        self._most, self._niceness = most, niceness
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        # After a kill, multiprocessing's tracker frees the pool's semaphores as it should, but warns of a leak.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
        # Spawned, since LMDB does not survive a fork.
        spawning = multiprocessing.get_context("spawn")
        pool = self._pool = self._pool or ProcessPoolExecutor(self._most, spawning, _settle_in, (self._niceness,))
        try:
            answer = asyncio.get_running_loop().run_in_executor(pool, function, *arguments)
            if len(pool._processes) == self._most:
                _close_their_ends(pool)
            return await answer
        except BrokenExecutor:
            if self._pool is pool:  # another call may have replaced it already
                self.stop()  # the next call starts afresh
            raise

    async def finish(self, seconds: float) -> None:
        """Like `stop`, but the work in hand first gets SIGTERM and this long to end."""
        if pool := self._pool:
            for process in list(pool._processes.values()):
                process.terminate()
            deadline = time.monotonic() + seconds
            try:
                while pool._pending_work_items and time.monotonic() < deadline:
                    await asyncio.sleep(0.02)
            finally:
                self.stop()

    def stop(self) -> None:
        if self._pool:
            for process in list(self._pool._processes.values()):  # shutdown alone would wait for the work
                process.kill()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _close_their_ends(pool: Any) -> None:
    """While a pool holds its processes' ends of the pipes, it waits for ever on one that died in mid-message."""
    pool._call_queue._reader.close()
    pool._result_queue._writer.close()


def _settle_in(niceness: int) -> None:
    os.nice(niceness)
    show_log()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the worker to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
