"""Grouping linked records.

Links are taken from the strongest down, with ties broken by content, so the order of arrival does not matter. A link
joins two groups only if the groups as wholes bear it out. That stops chains, and lets a weak link bring in a sparse
record that the members together vouch for.
"""

from typing import NamedTuple

import numpy as np

from stream_er.arrays import pack
from stream_er.compiled import Array, inlined, kernel, mix
from stream_er.entities.groups import join, join_pairs, root, roots, singles
from stream_er.entities.jury import JURY, cells, is_borne_out, matches_all
from stream_er.matching.findings import Scratch, scratch
from stream_er.matching.score import Scorer
from stream_er.matching.table import Table
from stream_er.threads import in_threads, thread_count

WEAK_MARGIN = 3.0
"""Pairs this far below the threshold, in log-odds, are still kept as links."""
OPEN, FEW_DUPLICATES, NO_DUPLICATES = range(3)
"""What is known of a record's source. With few duplicates, only exact copies from it share an entity."""
_LINKS_PER_THREAD = 1000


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
    groups = singles(size)
    groups["source_rule"], groups["constrained"] = source_rules, source_rules != OPEN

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
        together = held[members[:-1]] == held[members[1:]]
        join_pairs(groups, members[:-1][together], members[1:][together])

    rank = table.rows["content"].astype(np.uint64) << np.uint64(32) | table.rows["key"]
    swap = rank[links.a] > rank[links.b]
    links = Links(np.where(swap, links.b, links.a), np.where(swap, links.a, links.b), links.score)
    order = np.lexsort((rank[links.b], rank[links.a], -links.score))
    joining, deferred = np.zeros((2, len(order)), bool)
    juries = groups.copy() if (links.score == np.inf).any() else groups
    strong = np.sort(pack(np.minimum(*links[:2]), np.maximum(*links[:2]))[links.score >= threshold]).view(np.int64)
    parts = _divide(groups, links, order)

    def agglomerate(number: int) -> None:
        refusals = np.zeros((2 << len(parts[number]).bit_length(), 3), np.int32)
        _agglomerate(
            table, scorer, links, strong, parts[number], threshold, trusting,
            groups, juries, refusals, foes, scratch(), cells(scorer), joining, deferred,
        )  # fmt: skip

    in_threads(agglomerate, len(parts))
    group = roots(groups)
    return Grouping(group, joining | ((links.score >= threshold) & (group[links.a] == group[links.b])), deferred)


def _divide(groups: Array, links: Links, order: Array) -> list[Array]:
    """The links in parts that have no row in common, one for each thread."""
    threads = thread_count(len(order), _LINKS_PER_THREAD + len(groups))  # with few links to a row, no jury sits
    if threads == 1:
        return [order]
    components = groups.copy()
    join_pairs(components, links.a, links.b)
    component = roots(components)[links.a[order]]
    # Laid end to end from the largest down, each component goes to the thread in whose stretch its middle lies.
    sizes = np.bincount(component)
    ranked, middles = np.argsort(-sizes), np.empty_like(sizes)
    middles[ranked] = sizes[ranked].cumsum() - (sizes[ranked] + 1) // 2
    part = middles[component] * threads // len(order)
    return [order[part == number] for number in range(threads)]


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
    joining: Array,
    deferred: Array,
) -> None:
    """`juries` are the groups as the model alone has joined them; they are `groups` itself if nothing is decided.

    Only they bear a link out, or else a decision would take its two records and leave their entities behind.
    """
    for link in order:
        score, a, b = links.score[link], root(groups, links.a[link]), root(groups, links.b[link])
        x, y = root(juries, links.a[link]), root(juries, links.b[link])
        size = min(juries[x].size, JURY) + min(juries[y].size, JURY)
        if x == y or score == -np.inf or (score < threshold and (trusting or size == 2)):
            continue
        if score < np.inf:
            refusal = refusals[_refusal(refusals, min(x, y), max(x, y))]
            if refusal[2] == size:  # the same members would speak again
                continue
            holds = a == b or _is_allowed(table, groups, foes, a, b)
            if holds and not (trusting or size == 2 or matches_all(strong, juries, x, y)):
                holds = is_borne_out(table, scorer, threshold, juries, x, y, score, space, best)
            if not holds:
                refusal[0], refusal[1], refusal[2] = min(x, y), max(x, y), size
                continue
        if a != b:
            ours, theirs = groups[a], groups[b]
            if (ours.large and (theirs.large or theirs.settled)) or (theirs.large and ours.settled):
                deferred[link] = True
                continue
            join(groups, a, b)
            joining[link] = True
        if score < np.inf and root(juries, x) != root(juries, y):
            join(juries, x, y)


@inlined
def _refusal(refusals: Array, x: int, y: int) -> int:
    """The line of a hash table that says how many spoke when two groups were last refused, or else an empty one."""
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
            if root(groups, foe) == b:
                return False
        theirs = b if groups[ours].source_rule != OPEN else -1
        while theirs >= 0:
            if table.rows[ours].source == table.rows[theirs].source:
                if groups[ours].source_rule == NO_DUPLICATES or table.rows[ours].content != table.rows[theirs].content:
                    return False
            theirs = groups[theirs].next
        ours = groups[ours].next
    return True
