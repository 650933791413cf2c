"""Keeping an entity whole when records leave its middle.

In a large block a record meets only those next to it, so an entity there is a chain. The records on either side of a
gap may never have met, and are given the chance now.
"""

import numpy as np

from stream_er.arrays import NOTHING, among, distinct, pack, unpack
from stream_er.compiled import Array
from stream_er.entities.graph import Graph
from stream_er.index.candidates import block_entries, selective_values
from stream_er.index.view import View, load_view
from stream_er.matching.model import Model
from stream_er.matching.table import value_rows
from stream_er.store.records import Records


def across_gaps(graph: Graph, records: Records, model: Model, gone: Array) -> tuple[Array, Array]:
    """Pairs (later, earlier) that the `gone` records (sorted) stood between, that share a block and have no link."""
    entities = graph.nodes(gone).entities
    members = graph.memberships(distinct(entities))
    members = members[~among(unpack(members)[1], gone)]
    places = distinct(members.searchsorted(pack(entities, gone)))
    places = places[(places > 0) & (places < len(members))]
    (ours, later), (theirs, earlier) = unpack(members[places]), unpack(members[places - 1])
    later, earlier = later[ours == theirs], earlier[ours == theirs]

    nodes = graph.nodes(later)
    unlinked = ~among(pack(later, earlier), np.sort(pack(nodes.owners, nodes.edges["other"])))
    if not unlinked.any():
        return NOTHING, NOTHING
    later, earlier = later[unlinked], earlier[unlinked]
    # Records that share no block would not have been compared, had the gone ones never come.
    entries = _entries(load_view(records, np.append(later, earlier), model))
    keys, numbers = unpack(entries[among(unpack(entries)[1], np.sort(later))])
    order = later.argsort()
    pair = order[later[order].searchsorted(numbers)]
    sharing = distinct(pair[among(pack(keys, earlier[pair]), entries)])
    return later[sharing], earlier[sharing]


def _entries(view: View) -> Array:
    """Sorted (key, number), for the blocks and for the values that are looked up in DySimII."""
    positions = selective_values(view)
    values = pack(view.table.values["id"][positions], view.numbers[value_rows(view.table)[positions]])
    return np.sort(np.append(block_entries(view), values))
