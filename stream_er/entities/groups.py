"""Disjoint groups of rows. A group's *root* holds what is known of it, and `next` leads through its members."""

import numpy as np

from stream_er.compiled import Array, kernel

_GROUP = np.dtype([
    ("parent", "i4"), ("next", "i4"), ("last", "i4"), ("size", "i4"),
    ("ban", "i4"), ("ban_end", "i4"), ("source_rule", "u1"), ("constrained", "?"), ("large", "?"), ("settled", "?"),
], align=True)  # fmt: skip


def singles(count: int) -> Array:
    groups = np.zeros(count, _GROUP)
    groups["parent"] = groups["last"] = np.arange(count)
    groups["next"], groups["size"] = -1, 1
    return groups


def roots(groups: Array) -> Array:
    found = np.empty(len(groups), np.int64)
    _find_roots(groups, found)
    return found


@kernel
def _find_roots(groups: Array, found: Array) -> None:
    for row in range(len(groups)):
        found[row] = root(groups, row)


@kernel
def join_pairs(groups: Array, a: Array, b: Array) -> None:
    for at in range(len(a)):
        ours, theirs = root(groups, a[at]), root(groups, b[at])
        if ours != theirs:
            join(groups, ours, theirs)


@kernel
def root(groups: Array, row: int) -> int:
    while groups[row].parent != row:
        row = groups[row].parent
    return row


@kernel
def join(groups: Array, a: int, b: int) -> None:
    if groups[a].size < groups[b].size:
        a, b = b, a
    kept, joining = groups[a], groups[b]
    joining.parent, groups[kept.last].next, kept.last = a, b, joining.last
    kept.size += joining.size
    kept.constrained, kept.large = kept.constrained or joining.constrained, kept.large or joining.large
    kept.settled = kept.settled or joining.settled
