"""Why two records are one entity, or why they are not."""

from itertools import pairwise

import numpy as np

from stream_er.arrays import among, unpack
from stream_er.blocking.keys import key_entries, plan
from stream_er.compiled import Array
from stream_er.engine import Engine
from stream_er.entities.cluster import Links
from stream_er.errors import InputError
from stream_er.index.view import View
from stream_er.matching.lexicon import UNSEEN
from stream_er.matching.score import log_odds
from stream_er.queries.answers import Comparison, Explanation, Link, Member, Verdict
from stream_er.queries.comparisons import comparisons
from stream_er.queries.lookup import describe_links, find_record, load, members, rounded_probability
from stream_er.records import split_key
from stream_er.store.facts import read_facts


def explain(engine: Engine, first: str, second: str) -> Explanation:
    numbers = np.array([find_record(engine, name).number for name in (first, second)])
    if numbers[0] == numbers[1]:
        raise InputError(f"{first} and {second} are one record; name two")
    (a, b), (matcher, view) = members(engine, numbers), load(engine, numbers)
    rows, facts = view.rows(numbers), read_facts(engine.store)
    score = float(matcher.score(view, rows[:1], rows[1:])[0])
    lines = comparisons(engine, matcher, view, *numbers.tolist())
    shared = _shared_keys(engine, view)
    path = _path(engine, *numbers.tolist()) if a.entity == b.entity else []
    decision = engine.decisions.implied(a.key, lambda _: True).get(b.key)
    if a.entity == b.entity:
        verdict, reason = _why(decision, path)
    else:
        was_linked = numbers.min() in engine.graph.nodes(numbers.max(keepdims=True)).edges["other"]
        verdict, reason = _why_not(engine, a, b, decision, score, lines, bool(shared), was_linked)
    if facts.rolling_out or facts.unsettled:
        reason += " Background work is under way, and may change this."
    chance, threshold = rounded_probability(score), engine.settings.threshold
    return Explanation(
        a,
        b,
        a.entity == b.entity,
        verdict,
        reason,
        round(score, 2),
        chance,
        threshold,
        facts.model,
        lines,
        shared,
        path,
    )


def _why(decision: bool | None, path: list[Link]) -> tuple[Verdict, str]:
    if decision:
        return "decided same", "A decision says that they are the same."
    if len(path) == 1:
        return "matched", "They match each other."
    through = ", ".join(link.b for link in path[:-1]) or "a large entity that is yet to be regrouped"
    return "linked through others", f"They do not match each other directly, but are linked through {through}."


def _why_not(
    engine: Engine,
    a: Member,
    b: Member,
    decision: bool | None,
    score: float,
    lines: list[Comparison],
    shares_key: bool,
    was_linked: bool,
) -> tuple[Verdict, str]:
    shortfall = log_odds(engine.settings.threshold) - score
    if decision is False:
        return "decided different", "A decision says that they are different."
    if engine.settings.link and split_key(a.key)[0] == split_key(b.key)[0]:
        return "same source", "They come from one source, and only records of different sources are compared."
    if shortfall > 0:
        worst = min((line for line in lines if line.cde), key=lambda line: line.weight, default=None)
        if worst and worst.cde and -worst.weight >= shortfall:
            words = " and ".join(worst.cde)
            return "dissimilar words", f"In {worst.attribute}, no known match has had the words {words} together."
        return "too weak", f"Their evidence falls {shortfall:.1f} short of the threshold."
    if was_linked:
        return "overruled", (
            "They match, but their entities as wholes do not: a decision, a rule on sources "
            "or the other records' evidence keeps them apart."
        )
    cause = "too many records share their keys" if shares_key else "they share no key"
    return "never compared", f"They would match, but were never compared: {cause}."


def _shared_keys(engine: Engine, view: View) -> list[str]:
    """`view` holds the two records."""
    model, table, shared = view.model, view.table, []
    for key in model.keys:
        values, rows = unpack(key_entries(table, plan([key]), np.arange(2), np.arange(2)))
        if among(values[rows == 0], values[rows == 1]).any():
            shared.append(model.describe(key))
    first = bytes(engine.records.profiles(view.numbers[:1])[0] or b"")
    for value in table.values[engine.look_up("reaching", [first], int(view.numbers[1]))]:
        unseen = value["slot"] == UNSEEN
        name = engine.records.columns().get(value["attribute"], "?") if unseen else model.attribute(value["slot"]).name
        shared.append(f"equal or similar {name}")
    return list(dict.fromkeys(shared))


def _path(engine: Engine, start: int, goal: int) -> list[Link]:
    """Breadth first, along matches."""
    reached_by: dict[int, tuple[int, float]] = {start: (start, 0)}
    frontier: Array = np.array([start])
    while len(frontier) and goal not in reached_by:
        nodes, known = engine.graph.neighbourhoods(frontier), len(reached_by)
        for owner, (other, score, matched) in zip(nodes.owners.tolist(), nodes.edges.tolist(), strict=True):
            if matched:
                reached_by.setdefault(other, (owner, score))
        frontier = np.array(list(reached_by)[known:], np.int64)
    if goal not in reached_by:
        return []
    route = [goal]
    while route[0] != start:
        route.insert(0, reached_by[route[0]][0])
    a, b = np.array(list(pairwise(route))).T.copy()
    return describe_links(engine, Links(a, b, np.array([reached_by[end][1] for end in route[1:]])), np.ones(len(a)))
