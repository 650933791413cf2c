"""Finding entities without inserting anything: by a partial record, or by one exact value."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stream_er.arrays import among, distinct
from stream_er.compiled import Array
from stream_er.engine import Engine
from stream_er.entities.graph import entity_id
from stream_er.errors import InputError
from stream_er.index.candidates import BLOCK_LIMIT
from stream_er.index.dysimii import value_ids
from stream_er.index.lookups import asked_view
from stream_er.index.view import View, load_view
from stream_er.intake import to_record
from stream_er.matching.score import log_odds
from stream_er.matching.table import Table, value_rows
from stream_er.methods.matchers import Matcher
from stream_er.queries.answers import Hit, Member
from stream_er.queries.lookup import rounded_probability
from stream_er.records import Record
from stream_er.settings import Input
from stream_er.store.facts import read_facts
from stream_er.text.profile import attribute_hash, profiles

_VERIFIED_AT_ONCE = 1000


def search(engine: Engine, fields: Mapping[str, Any], limit: int) -> list[Hit]:
    """A full record usually meets its match in its blocks. Only where none does is the net cast wider."""
    record = to_record(fields, _unnamed(engine.settings), fallback_id="?")
    serving, profile = read_facts(engine.store).model, profiles([record])
    matcher, asked = engine.rollout.matcher(serving), asked_view(profile, engine.models[serving])
    numbers, scores = _scored(engine, matcher, asked, engine.look_up("block mates", profile))
    if not len(scores) or scores.max() < log_odds(engine.settings.threshold):
        _check_columns(engine, record)
        near = engine.look_up("near", profile, max(4 * limit, 2 * BLOCK_LIMIT))
        numbers, scores = _scored(engine, matcher, asked, np.concatenate([numbers, near]))
    order = (-scores).argsort(kind="stable")
    return _hits(engine, numbers[order], scores[order], limit)


def _unnamed(settings: Input) -> Input:
    """A search need not say what its id and source are."""
    return Input(id=settings.id, version=settings.version, ignore=(*settings.ignore, *filter(None, [settings.source])))


def _check_columns(engine: Engine, record: Record) -> None:
    columns = engine.records.columns()
    if columns and not any(attribute_hash(name) in columns for name in record.attributes):
        raise InputError(f"search by at least one of the attributes {', '.join(list(columns.values())[:30])}")


def _scored(engine: Engine, matcher: Matcher, asked: View, candidates: Array) -> tuple[Array, Array]:
    view = asked.including(engine.records, candidates)
    last = len(view.numbers) - 1
    return view.numbers[:last], matcher.score(view, np.full(last, last), np.arange(last))


def find_holders(engine: Engine, value: str, attribute: str | None, limit: int) -> list[Hit]:
    """Values are equal if they are once normalised. Entities come in the order of their oldest holder."""
    columns = engine.records.columns()
    if attribute:
        _check_columns(engine, Record("?", {attribute: value}))
    spelt = profiles([Record("?", {name: value}) for name in ([attribute] if attribute else columns.values())])
    asked = asked_view(spelt, engine.models[read_facts(engine.store).model])
    if not len(asked.table.values):
        return []
    ids, text = distinct(value_ids(asked.table)), next(_texts(asked.table, np.arange(1)))
    numbers = engine.look_up("holders", spelt)

    firsts: dict[int, int] = {}
    for start in range(0, len(numbers), _VERIFIED_AT_ONCE):  # the index knows only hashes, which may collide
        view = load_view(engine.records, numbers[start : start + _VERIFIED_AT_ONCE], asked.model)
        positions = np.flatnonzero(among(value_ids(view.table), ids))
        positions = positions[[found == text for found in _texts(view.table, positions)]]
        holders = view.numbers[value_rows(view.table)[positions]]
        for entity, number in zip(engine.graph.nodes(holders).entities.tolist(), holders.tolist(), strict=True):
            firsts.setdefault(entity, number)
        if len(firsts) >= limit:
            break
    return _hits(engine, np.array(list(firsts.values()), np.int64), None, limit)


def _texts(table: Table, positions: Array) -> Iterator[bytes]:
    return (table.chars[start:end].tobytes() for start, end in table.values[positions][["start", "end"]].tolist())


def _hits(engine: Engine, ranked: Array, scores: Array | None, limit: int) -> list[Hit]:
    places: dict[int, int] = {}
    for place, entity in enumerate(engine.graph.nodes(ranked).entities.tolist()):
        places.setdefault(entity, place)
        if len(places) == limit:
            break
    records = engine.records.get(ranked[list(places.values())])
    sizes = map(len, engine.graph.members(np.array(list(places), np.int64)))
    return [
        Hit(
            entity_id(entity),
            size,
            None if scores is None else rounded_probability(float(scores[place])),
            Member(record.key, entity_id(entity), record.attributes),
        )
        for (entity, place), record, size in zip(places.items(), records, sizes, strict=True)
    ]
