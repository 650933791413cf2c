"""A log-structured set of entries (32-bit key, 32-bit payload).

Writing random keys into a B-tree dirties a page for each. So each batch becomes one sorted, immutable *run*, stored
as a single LMDB value and searched in place through the map. A new run swallows its predecessors while they are not
much larger, which keeps their number logarithmic.

An entry is in the set if the runs hold it an odd number of times. Adding and removing are thus one operation, and a
merge drops the pairs.
"""

import time
from collections.abc import Callable

import numpy as np

from stream_er.arrays import NOTHING, pack, unpack
from stream_er.compiled import LOW, Array, inlined, kernel, prefetch
from stream_er.store.database import OWN_PAGES, Store

EVERY = LOW
"""As a limit: no limit."""
_GROWTH = 3
_SMALLEST, _LARGEST = 200, 1 << 23  # entries; the largest bounds a merge's memory and time


class Postings:
    def __init__(self, store: Store, name: bytes) -> None:
        self._table, self._prefix = store["runs"], name + b"/"

    def toggle(self, entries: Array) -> None:
        """Add the entries that are absent and remove those that are present."""
        if not len(entries):
            return
        runs = self._table.scan_fixed(self._prefix)
        following = max(int.from_bytes(runs[-1][0][-8:]) + 1 if runs else 0, time.time_ns())  # a key never used before
        parts, size, merged = [entries], len(entries), []
        # A small addition is one that somebody waits for, so it sets off no long merge unless runs would pile up.
        largest = min(max(40 * len(entries), _LARGEST // 8, sum(len(view) for _, view in runs) // 8 // 16), _LARGEST)
        for key, view in reversed(runs):
            length = len(view) // 8
            if length > max(_GROWTH * size, _SMALLEST) or size + length > largest:
                break
            parts.append(np.frombuffer(view, np.uint64))
            merged.append(key)
            size += length
        run = entries if len(parts) == 1 and (entries[1:] > entries[:-1]).all() else _settled(parts, EVERY)
        for key in merged:
            self._table.delete(key)
        if len(run):
            self._table.put(self._prefix + following.to_bytes(8), np.ascontiguousarray(run).data)

    def before(self, probes: Array, limit: int) -> tuple[Array, Array]:
        """For each probe entry, the last `limit` payloads below its own under its key.

        Returns sorted pairs (position of the probe, payload). Sorted probes are quickest. A removed entry may count
        towards the limit until it is merged away, and past the limit one may be returned.
        """
        if not len(probes):
            return NOTHING, NOTHING
        parts = []
        bounds = np.empty((len(probes), 2), np.int32)
        for run in self._runs():
            if count := _locate(run, probes, limit, bounds):
                parts.append(np.empty(count, np.uint64))
                _gather(run, bounds, parts[-1])
        if not parts:
            return NOTHING, NOTHING
        return unpack(parts[0] if len(parts) == 1 else _settled(parts, limit))

    def find(self, keys: Array, limit: int) -> tuple[Array, Array]:
        """The last `limit` payloads under each key."""
        return self.before(pack(keys, LOW), limit)

    def holds(self, entries: Array) -> Array:
        """Marks the entries that are in the set."""
        odd = np.zeros(len(entries), bool)
        for run in self._runs() if len(entries) else ():
            _flip_if_held(run, entries, odd)
        return odd

    def select(self, wanted: Callable[[Array], Array]) -> Array:
        """The entries whose keys the function marks, sorted."""
        return _settled([pack(NOTHING, 0), *(run[wanted(unpack(run)[0])] for run in self._runs())], EVERY)

    def _runs(self) -> list[Array]:
        # LMDB aligns a value only if it has pages of its own.
        views = self._table.scan_fixed(self._prefix)
        return [np.frombuffer(view if len(view) > OWN_PAGES else bytes(view), np.uint64) for _, view in views]

    def drop(self) -> None:
        self._table.delete_under(self._prefix)


def _settled(parts: list[Array], limit: int) -> Array:
    entries = np.concatenate(parts)
    entries.sort()
    return entries[_cancel_and_trim(entries, limit) :]


@kernel
def _cancel_and_trim(entries: Array, limit: int) -> int:
    """Drops equal pairs and all but each key's last `limit`. What is left stands at the end; returns its start."""
    start, at, kept = len(entries), len(entries) - 1, 0
    while at >= 0:
        entry = entries[at]
        if at and entries[at - 1] == entry:
            at -= 2
            continue
        kept = kept + 1 if start < len(entries) and _key(entries[start]) == _key(entry) else 1
        if kept <= limit:
            start -= 1
            entries[start] = entry
        at -= 1
    return start


@kernel
def _key(entry: int) -> int:
    return np.int64(entry >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _locate(run: Array, probes: Array, limit: int, bounds: Array) -> int:
    total = end = 0
    for at in range(len(probes)):
        start = end = _first_not_below(run, probes[at], end)
        ahead = end + (((_key(probes[min(at + 6, len(probes) - 1)]) - _key(probes[at])) * len(run)) >> 32)
        for line in range(-16, 17, 8):
            prefetch(run, ahead + line)
        while start and end - start < limit and _key(run[start - 1]) == _key(probes[at]):
            start -= 1
        bounds[at, 0], bounds[at, 1] = start, end
        total += end - start
    return total


@kernel
def _flip_if_held(run: Array, entries: Array, odd: Array) -> None:
    place = 0
    for at in range(len(entries)):
        place = _first_not_below(run, entries[at], place)
        odd[at] ^= place < len(run) and run[place] == entries[at]


@inlined
def _first_not_below(run: Array, probe: int, near: int) -> int:
    """Keys are hashes, so the distance to one can be guessed. That takes fewer cache misses than halving does."""
    last = len(run) - 1
    near = min(near, last)
    for _ in range(3):
        jump = ((_key(probe) - _key(run[near])) * len(run)) >> 32
        near = max(0, min(near + jump, last))
        if abs(jump) < 16:
            break
    low, high, step = near, near, 1
    while low > 0 and run[low - 1] >= probe:
        high, low, step = low - 1, max(low - step, 0), step * 2
    while high <= last and run[high] < probe:
        low, high, step = high + 1, min(high + step, last + 1), step * 2
    while low < high:
        middle = (low + high) >> 1
        if run[middle] < probe:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _gather(run: Array, bounds: Array, found: Array) -> None:
    count = 0
    for at in range(len(bounds)):
        for entry in run[bounds[at, 0] : bounds[at, 1]]:
            found[count] = np.uint64(at) << np.uint64(32) | entry & np.uint64(LOW)
            count += 1
