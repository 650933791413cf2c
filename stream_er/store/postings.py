"""A log-structured set of entries (32-bit key, 32-bit payload).

Writing random keys into a B-tree dirties a page for each. So each batch becomes one sorted, immutable *run*, stored
as a single LMDB value and searched in place through the map. A new run swallows its predecessors while they are not
much larger, which keeps their number logarithmic.

An entry is in the set if the runs hold it an odd number of times. Adding and removing are thus one operation, and a
merge drops the pairs.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np

from stream_er.arrays import NOTHING, distinct, pack, unpack
from stream_er.compiled import LOW, Array
from stream_er.store.database import OWN_PAGES, Store
from stream_er.store.runs import add_range_lengths, flip_if_held, gather, length_of, locate, settled, with_directory

EVERY = LOW
"""As a limit: no limit."""
_GROWTH = 3
_DEEPER, _LEAST_DEPTH = 16, 512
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
            length = length_of(view)
            if length > max(_GROWTH * size, _SMALLEST) or size + length > largest:
                break
            parts.append(np.frombuffer(view, np.uint64, length))
            merged.append(key)
            size += length
        run = entries if len(parts) == 1 and (entries[1:] > entries[:-1]).all() else settled(parts, EVERY)
        for key in merged:
            self._table.delete(key)
        if len(run):
            self._table.put(self._prefix + following.to_bytes(8), with_directory(run).data)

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
                again, payloads = unpack(
                    self._search(probes[is_short], max(_DEEPER * limit, _LEAST_DEPTH), limit, upward)[0]
                )
                found = np.sort(np.append(found[~is_short[positions]], pack(is_short.nonzero()[0][again], payloads)))
        return found

    def _search(self, probes: Array, depth: int, limit: int, upward: bool) -> tuple[Array, Array]:
        """Entries (position of the probe, payload), and marks on the probes of which some run held `depth` or more.

        Upward, the payloads are inverted, so that the nearest are again the last.
        """
        parts, bounds, is_cut = [], np.empty((len(probes), 2), np.int32), np.zeros(len(probes), bool)
        for run, directory in self._runs():
            if count := locate(run, directory, probes, depth, upward, bounds, is_cut):
                parts.append(np.empty(count, np.uint64))
                gather(run, bounds, LOW * upward, parts[-1])
        if len(parts) == 1 and depth == limit:
            return parts[0], NOTHING
        return settled(parts, limit) if parts else _NO_ENTRIES, is_cut

    def find(self, keys: Array, limit: int) -> tuple[Array, Array]:
        """The last `limit` payloads under each key."""
        return self.before(pack(keys, LOW), limit)

    def deeper_than(self, entries: Array, depth: int) -> Array:
        """Those of the entries that have `depth` or more before them under their key, not counting a payload of 0."""
        most = np.zeros(len(entries), np.int32)  # the directories alone rule out nearly all
        for run, directory in self._runs() if len(entries) else ():
            add_range_lengths(run, directory, entries, most)
        if not len(entries := entries[most >= depth]):
            return entries
        keys, payloads = unpack(entries)
        asked = distinct(keys)
        probe, first = self.after(pack(asked, 0), depth)
        last = np.where(np.bincount(probe, minlength=len(asked)) < depth, LOW, 0)
        np.maximum.at(last, probe, first)
        return entries[payloads > last[asked.searchsorted(keys)]]

    def holds(self, entries: Array) -> Array:
        """Marks the entries that are in the set."""
        odd = np.zeros(len(entries), bool)
        for run, directory in self._runs() if len(entries) else ():
            flip_if_held(run, directory, entries, odd)
        return odd

    def select(self, wanted: Callable[[Array], Array]) -> Array:
        """The entries whose keys the function marks, sorted."""
        return settled([_NO_ENTRIES, *(run[wanted(unpack(run)[0])] for run, _ in self._runs())], EVERY)

    def _runs(self) -> Iterator[tuple[Array, Array]]:
        for _, view in self._table.scan_fixed(self._prefix):
            # LMDB aligns a value only if it has pages of its own.
            whole, length = view if len(view) > OWN_PAGES else bytes(view), length_of(view)
            yield np.frombuffer(whole, np.uint64, length), np.frombuffer(whole, np.uint32, -1, 8 * length)

    def drop(self) -> None:
        self._table.delete_under(self._prefix)


def count_postings(store: Store) -> int:
    """Of every kind. A removed one counts twice until it is merged away."""
    return sum(length_of(run) for _, run in store["runs"].scan_fixed(b""))
