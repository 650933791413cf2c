"""Bulk work makes millions of objects and no cycles, which the garbage collector would walk again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def collect_rarely() -> None:
    """For a process that has started up, and will work on batches from now on."""
    gc.freeze()
    gc.set_threshold(100_000)
