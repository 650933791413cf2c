"""Grouping linked records.

Links are taken from the strongest down, with ties broken by content, so the order of arrival does not matter. A link
joins two groups only if the groups as wholes bear it out. That stops chains, and lets a weak link bring in a sparse
record that the members together vouch for.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_er.arrays import pack
from stream_er.compiled import Array, inlined, kernel, mix
from stream_er.matching.findings import Scratch, scratch
from stream_er.matching.lexicon import UNSEEN, WHOLE_RECORD
from stream_er.matching.score import Scorer, weigh
from stream_er.matching.table import Table

WEAK_MARGIN = 3.0
"""Pairs this far below the threshold, in log-odds, are still kept as links."""
OPEN, FEW_DUPLICATES, NO_DUPLICATES = range(3)
"""What is known of a record's source. With few duplicates, only exact copies from it share an entity."""
_WITNESSES = 3
"""The most times that a repeated conflict counts."""
_UNSEEN_CELLS = 61
_JURY = 6
"""How many members speak for a group."""

_GROUP = np.dtype([
    ("parent", "i4"), ("next", "i4"), ("last", "i4"), ("size", "i4"),
    ("ban", "i4"), ("ban_end", "i4"), ("source_rule", "u1"), ("constrained", "?"), ("large", "?"), ("settled", "?"),
], align=True)  # fmt: skip


class Links(NamedTuple):
    a: Array
    b: Array
    score: Array
    """Infinite, either way, where a user has decided."""

    def only(self, chosen: Array) -> "Links":
        return Links(self.a[chosen], self.b[chosen], self.score[chosen])

    def plus(self, others: "Links") -> "Links":
        return Links(*map(np.concatenate, zip(self, others, strict=True)))


class Grouping(NamedTuple):
    group: Array
    """For each row, a row that stands for its group."""
    matched: Array
    """For each link, whether it holds a group together."""
    deferred: Array
    """Marks the links that would have merged a large entity with another."""


def cluster(
    table: Table,
    scorer: Scorer,
    links: Links,
    threshold: float,
    source_rules: Array,
    held: Array | None = None,
    *,
    trusting: bool = False,
) -> Grouping:
    """`held` gives each row a large entity that it must stay in, or -1 if it is in a small one, or 0.

    With `trusting`, the links that reach the threshold need no bearing out, and no others count.
    """
    size = len(table.rows)
    groups = np.zeros(size, _GROUP)
    groups["parent"] = groups["last"] = np.arange(size)
    groups["next"] = -1
    groups["size"], groups["source_rule"], groups["constrained"] = 1, source_rules, source_rules != OPEN

    banned = np.flatnonzero(links.score == -np.inf)
    foes = np.concatenate([links.b[banned], links.a[banned]])
    if len(banned):
        owners = np.concatenate([links.a[banned], links.b[banned]])
        foes, counts = foes[owners.argsort()], np.bincount(owners, minlength=size)
        groups["ban"], groups["ban_end"] = counts.cumsum() - counts, counts.cumsum()
        groups["constrained"] |= counts > 0
    if held is not None:
        groups["large"], groups["settled"] = held > 0, held < 0
        members = np.flatnonzero(held > 0)
        members = members[held[members].argsort(kind="stable")]
        _join_runs(groups, members, held[members].astype(np.int64))

    rank = table.rows["content"].astype(np.uint64) << np.uint64(32) | table.rows["key"]
    swap = rank[links.a] > rank[links.b]
    links = Links(np.where(swap, links.b, links.a), np.where(swap, links.a, links.b), links.score)
    order = np.lexsort((rank[links.b], rank[links.a], -links.score))
    grouping = Grouping(np.empty(size, np.int64), np.zeros(len(order), bool), np.zeros(len(order), bool))
    best = np.empty(len(scorer.weights) + _UNSEEN_CELLS, np.float32)
    juries = groups.copy() if (links.score == np.inf).any() else groups
    strong = np.sort(pack(np.minimum(*links[:2]), np.maximum(*links[:2]))[links.score >= threshold]).view(np.int64)
    refusals = np.zeros((2 << len(order).bit_length(), 3), np.int32)
    _agglomerate(
        table,
        scorer,
        links,
        strong,
        order,
        threshold,
        trusting,
        groups,
        juries,
        refusals,
        foes,
        scratch(),
        best,
        grouping,
    )
    return grouping


@kernel
def _join_runs(groups: Array, members: Array, entities: Array) -> None:
    for at in range(1, len(members)):
        if entities[at] == entities[at - 1]:
            _join(groups, _root(groups, members[at - 1]), members[at])


@kernel
def _root(groups: Array, row: int) -> int:
    while groups[row].parent != row:
        row = groups[row].parent
    return row


@kernel
def _join(groups: Array, a: int, b: int) -> None:
    if groups[a].size < groups[b].size:
        a, b = b, a
    kept, joining = groups[a], groups[b]
    joining.parent, groups[kept.last].next, kept.last = a, b, joining.last
    kept.size += joining.size
    kept.constrained, kept.large = kept.constrained or joining.constrained, kept.large or joining.large
    kept.settled = kept.settled or joining.settled


@kernel
def _agglomerate(
    table: Table,
    scorer: Scorer,
    links: Links,
    strong: Array,
    order: Array,
    threshold: float,
    trusting: bool,
    groups: Array,
    juries: Array,
    refusals: Array,
    foes: Array,
    space: Scratch,
    best: Array,
    grouping: Grouping,
) -> None:
    """`juries` are the groups as the model alone has joined them; they are `groups` itself if nothing is decided.

    Only they bear a link out, or else a decision would take its two records and leave their entities behind.
    """
    for link in order:
        score, a, b = links.score[link], _root(groups, links.a[link]), _root(groups, links.b[link])
        x, y = _root(juries, links.a[link]), _root(juries, links.b[link])
        size = juries[x].size + juries[y].size
        if x == y or score == -np.inf or (score < threshold and (trusting or size == 2)):
            continue
        if score < np.inf:
            refusal = refusals[_refusal(refusals, min(x, y), max(x, y))]
            if refusal[2] == size:  # neither has grown since
                continue
            holds = a == b or _is_allowed(table, groups, foes, a, b)
            if holds and not (trusting or size == 2 or _matches_all(strong, juries, x, y)):
                holds = _is_borne_out(table, scorer, threshold, juries, x, y, score, space, best)
            if not holds:
                refusal[0], refusal[1], refusal[2] = min(x, y), max(x, y), size
                continue
        if a != b:
            ours, theirs = groups[a], groups[b]
            if (ours.large and (theirs.large or theirs.settled)) or (theirs.large and ours.settled):
                grouping.deferred[link] = True
                continue
            _join(groups, a, b)
            grouping.matched[link] = True
        if score < np.inf and _root(juries, x) != _root(juries, y):
            _join(juries, x, y)
    for row in range(len(groups)):
        grouping.group[row] = _root(groups, row)
    for link in order:
        if links.score[link] >= threshold and grouping.group[links.a[link]] == grouping.group[links.b[link]]:
            grouping.matched[link] = True


@inlined
def _refusal(refusals: Array, x: int, y: int) -> int:
    """The line of a hash table that says at what joint size two groups were last refused, or else an empty one."""
    at = mix(x, y) & (len(refusals) - 1)
    while refusals[at, 2] and (refusals[at, 0] != x or refusals[at, 1] != y):
        at = (at + 1) & (len(refusals) - 1)
    return at


@kernel
def _is_allowed(table: Table, groups: Array, foes: Array, a: int, b: int) -> bool:
    """No decision parts the groups, and they bring no two records of a source that should not be together."""
    if not (groups[a].constrained and groups[b].constrained):
        return True
    ours = a
    while ours >= 0:
        for foe in foes[groups[ours].ban : groups[ours].ban_end]:
            if _root(groups, foe) == b:
                return False
        theirs = b if groups[ours].source_rule != OPEN else -1
        while theirs >= 0:
            if table.rows[ours].source == table.rows[theirs].source:
                if groups[ours].source_rule == NO_DUPLICATES or table.rows[ours].content != table.rows[theirs].content:
                    return False
            theirs = groups[theirs].next
        ours = groups[ours].next
    return True


@kernel
def _matches_all(strong: Array, groups: Array, a: int, b: int) -> bool:
    """One of the groups is a single record, with a match to each member who speaks for the other."""
    single, member = (a, b) if groups[a].size == 1 else (b, a)
    if groups[single].size > 1:
        return False
    for _ in range(min(groups[member].size, _JURY)):
        pair = min(single, member) << 32 | max(single, member)
        place = np.searchsorted(strong, pair)
        if place == len(strong) or strong[place] != pair:
            return False
        member = groups[member].next
    return True


@kernel
def _is_borne_out(
    table: Table,
    scorer: Scorer,
    threshold: float,
    groups: Array,
    a: int,
    b: int,
    score: float,
    space: Scratch,
    best: Array,
) -> bool:
    for slot in range(len(best)):
        best[slot] = -np.inf
    belief, pairs, vetoes, ours = 0.0, 0, 0.0, a
    for _ in range(min(groups[a].size, _JURY)):
        theirs = b
        for _ in range(min(groups[b].size, _JURY)):
            pair_score, count = weigh(table, scorer, ours, theirs, space)
            for finding in space.findings[:count]:
                cell = np.int64(finding.slot)
                if cell == UNSEEN:  # attributes that the model has not seen share a slot
                    cell = len(scorer.weights) + table.values[finding.a].attribute % _UNSEEN_CELLS
                best[cell] = max(best[cell], finding.weight)
                vetoes += finding.cde * scorer.lexicon.slots[finding.slot].decisive
            belief, pairs = belief + 1 / (1 + math.exp(threshold - pair_score)), pairs + 1
            theirs = groups[theirs].next
        ours = groups[ours].next
    # A conflict that several records on each side repeat is no slip, so it counts once for each of them.
    pooled, witnesses = float(best[WHOLE_RECORD]), min(groups[a].size, groups[b].size, _WITNESSES)
    for weight in best[UNSEEN:]:
        pooled += 0 if weight == -np.inf else weight if weight > 0 else witnesses * weight
    if 2 * vetoes >= pairs:
        return False
    if score < threshold:
        return pooled >= threshold + 2
    return pooled >= threshold and belief >= 0.2 * pairs
