"""A log-structured set of entries (32-bit key, 32-bit payload).

Writing random keys into a B-tree dirties a page for each. So each batch becomes one sorted, immutable *run*, stored
as a single LMDB value and searched in place through the map. A new run swallows its predecessors while they are not
much larger, which keeps their number logarithmic.

An entry is in the set if the runs hold it an odd number of times. Adding and removing are thus one operation, and a
merge drops the pairs.

A run's entries are followed by its *directory*, which says where each of some equal ranges of keys starts. A search
thus reads two places in memory, and both can be loaded ahead of time.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np

from stream_er.arrays import NOTHING, pack, unpack
from stream_er.compiled import LOW, Array, inlined, kernel, prefetch
from stream_er.store.database import OWN_PAGES, Store

EVERY = LOW
"""As a limit: no limit."""
_GROWTH = 3
_RANGE = 8  # entries in a range of the directory, on average
_DEEPER = 16
_NO_ENTRIES = pack(NOTHING, 0)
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
            length = _length(view)
            if length > max(_GROWTH * size, _SMALLEST) or size + length > largest:
                break
            parts.append(np.frombuffer(view, np.uint64, length))
            merged.append(key)
            size += length
        run = entries if len(parts) == 1 and (entries[1:] > entries[:-1]).all() else _settled(parts, EVERY)
        for key in merged:
            self._table.delete(key)
        if len(run):
            self._table.put(self._prefix + following.to_bytes(8), _with_directory(run).data)

    def before(self, probes: Array, limit: int) -> tuple[Array, Array]:
        """For each probe entry, the last `limit` payloads below its own under its key.

        Returns sorted pairs (position of the probe, payload). Until they are merged away, removed entries may be
        returned in place of some that lie beyond the limit, and hundreds of them in a row hide what lies beyond.
        """
        return unpack(self._nearest(probes, limit, False))

    def after(self, probes: Array, limit: int) -> tuple[Array, Array]:
        """Likewise, the first `limit` payloads above its own, in no order."""
        return unpack(self._nearest(probes, limit, True) ^ np.uint64(LOW))

    def _nearest(self, probes: Array, limit: int, upward: bool) -> Array:
        if not len(probes):
            return _NO_ENTRIES
        found, is_cut = self._search(probes, limit, limit, upward)
        if np.count_nonzero(is_cut):  # removed entries may have used the limit up
            positions = unpack(found)[0]
            is_short = is_cut & (np.bincount(positions, minlength=len(probes)) < limit)
            if is_short.any():
                again, payloads = unpack(self._search(probes[is_short], _DEEPER * limit, limit, upward)[0])
                found = np.sort(np.append(found[~is_short[positions]], pack(is_short.nonzero()[0][again], payloads)))
        return found

    def _search(self, probes: Array, depth: int, limit: int, upward: bool) -> tuple[Array, Array]:
        """Entries (position of the probe, payload), and marks on the probes of which some run held `depth` or more.

        Upward, the payloads are inverted, so that the nearest are again the last.
        """
        parts, bounds, is_cut = [], np.empty((len(probes), 2), np.int32), np.zeros(len(probes), bool)
        for run, directory in self._runs():
            if count := _locate(run, directory, probes, depth, upward, bounds, is_cut):
                parts.append(np.empty(count, np.uint64))
                _gather(run, bounds, LOW * upward, parts[-1])
        if len(parts) == 1 and depth == limit:
            return parts[0], NOTHING
        return _settled(parts, limit) if parts else _NO_ENTRIES, is_cut

    def find(self, keys: Array, limit: int) -> tuple[Array, Array]:
        """The last `limit` payloads under each key."""
        return self.before(pack(keys, LOW), limit)

    def holds(self, entries: Array) -> Array:
        """Marks the entries that are in the set."""
        odd = np.zeros(len(entries), bool)
        for run, directory in self._runs() if len(entries) else ():
            _flip_if_held(run, directory, entries, odd)
        return odd

    def select(self, wanted: Callable[[Array], Array]) -> Array:
        """The entries whose keys the function marks, sorted."""
        return _settled([_NO_ENTRIES, *(run[wanted(unpack(run)[0])] for run, _ in self._runs())], EVERY)

    def _runs(self) -> Iterator[tuple[Array, Array]]:
        for _, view in self._table.scan_fixed(self._prefix):
            # LMDB aligns a value only if it has pages of its own.
            whole, length = view if len(view) > OWN_PAGES else bytes(view), _length(view)
            yield np.frombuffer(whole, np.uint64, length), np.frombuffer(whole, np.uint32, -1, 8 * length)

    def drop(self) -> None:
        self._table.delete_under(self._prefix)


def count_postings(store: Store) -> int:
    """Of every kind. A removed one counts twice until it is merged away."""
    return sum(_length(run) for _, run in store["runs"].scan_fixed(b""))


def _with_directory(run: Array) -> Array:
    whole = np.empty(len(run) + len(run) // (2 * _RANGE) + 1, np.uint64)
    _lay_out(run, whole[: len(run)], whole[len(run) :].view(np.uint32))
    return whole


def _length(stored: memoryview) -> int:
    """The entries in what `_with_directory` made."""
    words = len(stored) // 8 - 1
    return words - words // (2 * _RANGE + 1)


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


@inlined
def _ranges(run: Array, directory: Array) -> tuple[int, int, int]:
    """The lowest key, the highest, and the ranges to a key, in units of 2**-32."""
    lowest, highest = _key(run[0]), _key(run[len(run) - 1])
    return lowest, highest, ((len(directory) - 1) << 32) // (highest - lowest + 1)


@inlined
def _range_of(entry: int, ranges: tuple[int, int, int]) -> int:
    lowest, highest, scale = ranges
    return (min(max(_key(entry), lowest), highest) - lowest) * scale >> 32


@kernel
def _lay_out(entries: Array, run: Array, directory: Array) -> None:
    ranges = _ranges(entries, directory)
    for line in range(len(directory)):
        directory[line] = 0
    for at in range(len(entries)):
        run[at] = entries[at]
        directory[_range_of(entries[at], ranges) + 1] = at + 1
    for line in range(1, len(directory)):
        directory[line] = max(directory[line], directory[line - 1])


@inlined
def _place(run: Array, directory: Array, ranges: tuple[int, int, int], probes: Array, at: int) -> int:
    """Of the first entry that is not below a probe. Starts to load what the next probes need."""
    prefetch(directory, _range_of(probes[min(at + 32, len(probes) - 1)], ranges))
    line = _range_of(probes[min(at + 16, len(probes) - 1)], ranges)
    prefetch(run, np.int64(directory[line]) - 1)
    prefetch(run, np.int64(directory[line + 1]))
    line = _range_of(probes[at], ranges)
    low, high = np.int64(directory[line]), np.int64(directory[line + 1])
    while high - low > 4 * _RANGE:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if run[middle] < probes[at] else (low, middle)
    place = low
    for entry in run[low:high]:  # counting has no branch to mispredict
        place += entry < probes[at]
    return int(place)


@kernel
def _locate(run: Array, directory: Array, probes: Array, depth: int, upward: bool, bounds: Array, is_cut: Array) -> int:
    total, ranges = 0, _ranges(run, directory)
    for at in range(len(probes)):
        start, key = _place(run, directory, ranges, probes, at), _key(probes[at])
        if upward:
            start = end = start + (start < len(run) and run[start] == probes[at])
            while end < len(run) and end - start < depth and _key(run[end]) == key:
                end += 1
        else:
            end = start
            while start and end - start < depth and _key(run[start - 1]) == key:
                start -= 1
        bounds[at, 0], bounds[at, 1] = start, end
        is_cut[at] |= end - start == depth
        total += end - start
    return total


@kernel
def _flip_if_held(run: Array, directory: Array, entries: Array, odd: Array) -> None:
    ranges = _ranges(run, directory)
    for at in range(len(entries)):
        place = _place(run, directory, ranges, entries, at)
        odd[at] ^= place < len(run) and run[place] == entries[at]


@kernel
def _gather(run: Array, bounds: Array, inverted: int, found: Array) -> None:
    count = 0
    for at in range(len(bounds)):
        prefetch(run, np.int64(bounds[min(at + 16, len(bounds) - 1), 0]))
        for entry in run[bounds[at, 0] : bounds[at, 1]]:
            found[count] = np.uint64(at) << np.uint64(32) | (entry & np.uint64(LOW)) ^ np.uint64(inverted)
            count += 1
