"""Sharing a long kernel call among the cores. Kernels release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba

_MOST_THREADS = 4


def cores() -> int:
    """Those that this process may use. NUMBA_NUM_THREADS lowers it."""
    return int(numba.config.NUMBA_NUM_THREADS)


def thread_count(work: int, least: int) -> int:
    """So many that each has `least` of the work."""
    return max(min(work // least, cores(), _MOST_THREADS), 1)


def in_threads(task: Callable[[int], object], count: int) -> None:
    """Runs `task(0)` in this thread and the others beside it."""
    if count == 1:
        task(0)
        return
    with ThreadPoolExecutor(count - 1) as pool:  # a pool that is kept would not survive a fork
        others = [pool.submit(task, number) for number in range(1, count)]
        task(0)
        for other in others:
            other.result()
