"""One sorted run of postings: its layout, and the searches in it.

A run's entries are followed by its *directory*, which says where each of some equal ranges of keys starts. A search
thus reads two places in memory, and both can be loaded ahead of time.
"""

import numpy as np

from stream_er.compiled import LOW, Array, inlined, kernel, prefetch

_RANGE = 8  # entries in a range of the directory, on average


def with_directory(run: Array) -> Array:
    whole = np.empty(len(run) + len(run) // (2 * _RANGE) + 1, np.uint64)
    _lay_out(run, whole[: len(run)], whole[len(run) :].view(np.uint32))
    return whole


def length_of(stored: memoryview) -> int:
    """The entries in what `with_directory` made."""
    words = len(stored) // 8 - 1
    return words - words // (2 * _RANGE + 1)


def settled(parts: list[Array], limit: int) -> Array:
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
def locate(run: Array, directory: Array, probes: Array, depth: int, upward: bool, bounds: Array, is_cut: Array) -> int:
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
def add_range_lengths(run: Array, directory: Array, entries: Array, totals: Array) -> None:
    ranges = _ranges(run, directory)
    for at in range(len(entries)):
        line = _range_of(entries[at], ranges)
        totals[at] += directory[line + 1] - directory[line]


@kernel
def flip_if_held(run: Array, directory: Array, entries: Array, odd: Array) -> None:
    ranges = _ranges(run, directory)
    for at in range(len(entries)):
        place = _place(run, directory, ranges, entries, at)
        odd[at] ^= place < len(run) and run[place] == entries[at]


@kernel
def gather(run: Array, bounds: Array, inverted: int, found: Array) -> None:
    count = 0
    for at in range(len(bounds)):
        prefetch(run, np.int64(bounds[min(at + 16, len(bounds) - 1), 0]))
        for entry in run[bounds[at, 0] : bounds[at, 1]]:
            found[count] = np.uint64(at) << np.uint64(32) | (entry & np.uint64(LOW)) ^ np.uint64(inverted)
            count += 1
