"""Bringing the stored graph up to date with a batch's records and links."""

from typing import NamedTuple

import numpy as np

from stream_er.arrays import NOTHING, among, distinct, pack, unpack
from stream_er.compiled import LOW, Array
from stream_er.entities.cluster import FEW_DUPLICATES, NO_DUPLICATES, OPEN, Links, cluster
from stream_er.entities.graph import EDGE, Graph, Nodes
from stream_er.entities.identity import Identities, identify
from stream_er.index.view import View
from stream_er.matching.score import log_odds
from stream_er.matching.table import Table
from stream_er.settings import Settings
from stream_er.store.facts import Facts
from stream_er.store.records import Records
from stream_er.text.profile import hash_text


class Scope(NamedTuple):
    """The records that a batch is about, as sorted numbers."""

    new: Array = NOTHING
    rematched: Array = NOTHING
    """These lose all their links, and look for new ones."""
    revisited: Array = NOTHING
    """These do the same, among earlier records only."""
    deleted: Array = NOTHING
    whole: Array = NOTHING
    """Entities to regroup, however large."""
    crowded: Array = NOTHING
    """These regroup the entities that they link to, and no others: in a crowd, links lead on without end."""


class Outcome(NamedTuple):
    view: View
    numbers: Array
    """The records that were regrouped, sorted, with their entities `before` and `after`; 0 for none."""
    before: Array
    after: Array
    identities: Identities
    made: Links
    """Matches that began, and below those that ended; `a` is the later record."""
    ended: Links


def source_rules(table: Table, settings: Settings) -> Array:
    rules = np.full(len(table.rows), FEW_DUPLICATES if settings.link else OPEN, np.uint8)
    for described in (settings, *settings.inputs.values()):
        if described.duplicate_free and described.source_name:
            rules[table.rows["source"] == hash_text(described.source_name)] = NO_DUPLICATES
    return rules


def regroup(
    graph: Graph, records: Records, facts: Facts, settings: Settings, scope: Scope, view: View, found: Links
) -> Outcome:
    """`found` are the batch's links, by record number, with `a` the later record."""
    unlinked = np.sort(np.concatenate([scope.rematched, scope.deleted]))
    changed = np.sort(np.concatenate([unlinked, scope.revisited]))
    in_crowd = among(found.a, scope.crowded)
    touched = np.concatenate([*found.only(~in_crowd)[:2], *graph.members(scope.whole)])
    grazed = np.concatenate(found.only(in_crowd)[:2])
    first_new = scope.new[0] if len(scope.new) else LOW
    old, large = graph.region(changed, touched[touched < first_new], grazed[grazed < first_new], scope.whole)
    numbers = np.concatenate([old.numbers, scope.new])
    before = np.concatenate([old.entities, np.zeros_like(scope.new)])
    alive = ~among(numbers, scope.deleted)
    living = numbers[alive]

    others = old.edges["other"].astype(np.int64)
    inside = among(others, old.numbers)
    inner = np.flatnonzero(inside)
    earlier, was_matched = (
        Links(old.owners[inner], others[inner], old.edges["score"][inner]),
        old.edges["matched"][inner] > 0,
    )
    kept = ~(among(earlier.a, changed) | among(earlier.b, unlinked))
    links = earlier.only(kept).plus(found)

    view = view.including(records, living)
    rows = view.rows(living)
    anchored = (among(before, large) & ~among(numbers, scope.rematched))[alive]
    held = None
    if len(large):
        held = np.zeros(len(view.numbers), np.int64)
        held[rows] = np.where(anchored, before[alive], -1 * ((before > 0) & ~among(before, large))[alive])
    by_row = Links(view.rows(links.a), view.rows(links.b), links.score)
    rules = source_rules(view.table, settings)
    threshold, trusting = log_odds(settings.threshold), view.model.method != "default"
    grouping = cluster(view.table, view.model.scorer, by_row, threshold, rules, held, trusting=trusting)

    position = np.empty(len(view.numbers), np.int64)
    position[rows] = np.arange(len(rows))
    # Were none of a large entity's members anchored here, a record that left it must not take its id along.
    claims = np.where(among(before[alive], large) & ~anchored, 0, before[alive])
    identities = identify(position[grouping.group[rows]], claims, anchored, facts.next_entity)
    after = np.zeros_like(before)
    after[alive] = identities.entities

    pairs, earlier_pairs = pack(links.a, links.b), pack(earlier.a, earlier.b)
    made = grouping.matched & ~among(pairs, np.sort(earlier_pairs[was_matched]))
    ended = was_matched & ~among(earlier_pairs, np.sort(pairs[grouping.matched]))
    outcome = Outcome(view, numbers, before, after, identities, links.only(made), earlier.only(ended))

    regraded = np.zeros(len(pairs), bool)
    regraded[kept.sum() :] = True
    regraded[: kept.sum()] = was_matched[kept] != grouping.matched[: kept.sum()]
    rewritten = [numbers[before != after], links.a[regraded], earlier.a[~kept]]
    outer = Nodes(NOTHING, NOTHING, old.owners[~inside], old.edges[~inside])
    _write_nodes(graph, outcome, distinct(np.concatenate(rewritten)), links, grouping.matched, outer)
    graph.toggle_links(np.concatenate([found.a, earlier.a[~kept]]), np.concatenate([found.b, earlier.b[~kept]]))
    _write_entities(graph, facts, outcome, large)
    if len(large) or len(scope.whole):
        doubted = np.concatenate([outcome.ended.a, outcome.ended.b, *links.only(grouping.deferred)[:2]])
        doubted = np.concatenate([side[numbers.searchsorted(doubted)] for side in (before, after)])
        facts.unsettled = sorted({*facts.unsettled, *doubted[among(doubted, large)].tolist()} - {*scope.whole.tolist()})
    return outcome


def _write_nodes(graph: Graph, outcome: Outcome, rewritten: Array, links: Links, matched: Array, outer: Nodes) -> None:
    """`outer` holds the edges that lead out of the region, which stay as they are."""
    entities = outcome.after[outcome.numbers.searchsorted(rewritten)]
    graph.delete_nodes(rewritten[entities == 0])
    rewritten, entities = rewritten[entities > 0], entities[entities > 0]
    edges = np.empty(len(matched), EDGE)
    edges["other"], edges["score"], edges["matched"] = links.b, links.score, matched
    owners = np.concatenate([links.a, outer.owners])
    owners, order = unpack(np.sort(pack(owners, np.arange(len(owners)))))
    wanted = among(owners, rewritten)
    all_edges = np.concatenate([edges, outer.edges], dtype=EDGE)
    graph.put_nodes(Nodes(rewritten, entities, owners[wanted], all_edges.take(order[wanted])))


def _write_entities(graph: Graph, facts: Facts, outcome: Outcome, large: Array) -> None:
    numbers, before, after, identities = outcome.numbers, outcome.before, outcome.after, outcome.identities
    left, joined = (before != after) & (before > 0), (before != after) & (after > 0)
    graph.toggle_members(np.append(before[left], after[joined]), np.append(numbers[left], numbers[joined]))
    facts.entities += identities.next_entity - facts.next_entity
    facts.next_entity = identities.next_entity
    if left.any():
        graph.redirect(identities.absorbed, identities.successors)
        facts.entities -= int((~among(distinct(before[left]), np.sort(np.append(after, large)))).sum())
