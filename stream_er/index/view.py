"""Stored records, by number, as a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_er.arrays import among, distinct
from stream_er.collector import collector_paused
from stream_er.compiled import Array
from stream_er.matching.model import Model
from stream_er.matching.table import Table, tabulate, tabulate_joined
from stream_er.store.records import Records


class View(NamedTuple):
    numbers: Array
    """Sorted: one for each row of the table."""
    model: Model
    table: Table

    def rows(self, numbers: Array) -> Array:
        if not self._is_unbroken():
            return self.numbers.searchsorted(numbers)
        return numbers - self.numbers[0] if self.numbers[0] else numbers

    def holds(self, numbers: Array) -> Array:
        if self._is_unbroken():
            inside: Array = (numbers >= self.numbers[0]) & (numbers <= self.numbers[-1])
            return inside
        return among(numbers, self.numbers)

    def _is_unbroken(self) -> bool:
        return bool(len(self.numbers) and self.numbers[-1] - self.numbers[0] == len(self.numbers) - 1)

    @collector_paused()
    def including(self, records: Records, numbers: Array) -> "View":
        """A view that also holds those of these records that exist."""
        missing = distinct(numbers[~self.holds(numbers)])
        if not len(missing):
            return self
        found, profiles, lengths = _fetch(records, missing)
        joined = np.concatenate([self.numbers, found])
        order, table = joined.argsort(kind="stable"), tabulate_joined(profiles, lengths, self.model.lexicon, self.table)
        return View(joined[order], self.model, table._replace(rows=table.rows.take(order)))


def view_of(numbers: Array, profiles: Sequence[bytes | memoryview], model: Model) -> View:
    return View(numbers, model, tabulate(profiles, model.lexicon))


@collector_paused()
def load_view(records: Records, numbers: Array, model: Model) -> View:
    """Of those of the records that exist."""
    found, profiles, lengths = _fetch(records, distinct(numbers))
    return View(found, model, tabulate_joined(profiles, lengths, model.lexicon))


def _fetch(records: Records, numbers: Array) -> tuple[Array, bytearray, Array]:
    """Those of the records that exist, their profiles end to end, and the length of each."""
    profiles, lengths = bytearray(), list[int]()
    for start in range(0, len(numbers), records.fetched_at_once):
        views = [view or b"" for view in records.profiles(numbers[start : start + records.fetched_at_once])]
        profiles += b"".join(views)
        lengths += map(len, views)
    sizes = np.array(lengths, np.int64)
    return numbers[sizes > 0], profiles, sizes[sizes > 0]
