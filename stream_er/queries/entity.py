"""One entity in full."""

from collections.abc import Sequence

import numpy as np

from stream_er.arrays import among, distinct
from stream_er.engine import Engine
from stream_er.entities.cluster import Links
from stream_er.entities.graph import entity_id, entity_number
from stream_er.errors import NotFoundError
from stream_er.queries.answers import Entity
from stream_er.queries.golden import Rule, golden_records
from stream_er.queries.lookup import describe_links, find_record, members

_MOST_LINKS, _MOST_NEAR = 500, 10


def entity_of(engine: Engine, key: str) -> int:
    return int(engine.graph.nodes(np.array([find_record(engine, key).number])).entities[0])


def entity_named(engine: Engine, id: str) -> int:
    """Follows the redirects of merged entities."""
    if (number := entity_number(id)) is None:
        raise NotFoundError(f"there is no entity {id!r}; entity ids look like e41, and a record is named with --key")
    entity = engine.graph.follow(number)
    if not len(engine.graph.members(np.array([entity]))[0]):
        raise NotFoundError(f"there is no entity {id!r}; it never existed, or all its records were deleted")
    return entity


def describe_entity(engine: Engine, entity: int, limit: int, rule: Rule, prefer: Sequence[str]) -> Entity:
    """With its oldest `limit` records, and the strongest of their links."""
    [everyone] = engine.graph.members(np.array([entity]))
    shown = everyone[:limit]
    nodes = engine.graph.neighbourhoods(shown)
    order = (-nodes.edges["score"]).argsort(kind="stable")
    links = Links(nodes.owners[order], nodes.edges["other"][order].astype(np.int64), nodes.edges["score"][order])
    outward = np.flatnonzero(~among(links.b, everyone))[:_MOST_NEAR]
    chosen = np.concatenate([np.flatnonzero(among(links.b, shown) & (links.a < links.b))[:_MOST_LINKS], outward])
    return Entity(
        id=entity_id(entity),
        size=len(everyone),
        golden=golden_records(engine, [everyone], rule, prefer)[0],
        records=members(engine, shown),
        near=members(engine, distinct(links.b[outward])),
        links=describe_links(engine, links.only(chosen), nodes.edges["matched"][order][chosen]),
    )
