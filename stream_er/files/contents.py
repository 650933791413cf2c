"""A file's content, whatever its format was."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from stream_er.intake import MAX_ATTRIBUTES
from stream_er.values import as_text

MAX_COLUMNS = 5 * MAX_ATTRIBUTES


@dataclass(frozen=True)
class Contents:
    columns: dict[str, list[Any]]
    """Of equal length, with no empty rows."""
    all_text: bool
    """Every cell is text, and an empty one is "". Otherwise cells are any value, and an empty one is None."""
    notes: list[str] = field(default_factory=list)
    """What the reader skipped or assumed, for the user to check."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def texts(self, name: str) -> list[str]:
        """A column as text, with nested cells as JSON. It is empty if the file has no such column."""
        cells = self.columns.get(name) or [""] * len(self)
        return cells if self.all_text else list(map(cell_text, cells))


def cell_text(cell: Any) -> str:
    return as_text(json.dumps(cell, ensure_ascii=False, default=as_text) if isinstance(cell, dict | list) else cell)


def unused_name(name: str, taken: Iterable[str]) -> str:
    """The name itself, or the name with a number."""
    taken, free, number = set(taken), name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free
