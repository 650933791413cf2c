"""Bulk work makes millions of objects and no cycles, which the garbage collector would walk again and again."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # parameters of glibc's `mallopt`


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
    gc.set_threshold(300_000)  # more objects than a batch holds at once
    if platform.libc_ver()[0] == "glibc":
        # It would give each batch's arrays back to the system, which has to clear them again for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 256 << 20)
