"""The stored graph: each record's entity and links, each entity's members, and the redirects of old ids.

A link is stored with its later record. Who links to a record, and who belongs to an entity, are postings. So a new
record writes nothing among the old ones, where each write would dirty a page of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_er.arrays import NOTHING, among, as_keys, cut, distinct, pack
from stream_er.compiled import Array
from stream_er.store.database import Store
from stream_er.store.facts import read_facts
from stream_er.store.postings import EVERY, Postings

EDGE = np.dtype([("other", "u4"), ("score", "f4"), ("matched", "u4")])
"""A link as one of its two records sees it."""
_EDGE_WORDS = EDGE.itemsize // 4
_LISTED_AT_ONCE = 10_000

COMPONENT_LIMIT = 128
"""A change regroups about this many linked records at most."""
LARGE_ENTITY = 512
"""A larger entity takes in new records at once, but is split or merged only in the background."""


def entity_id(entity: int) -> str:
    return f"e{entity}"


def entity_number(id: str) -> int | None:
    digits = id.removeprefix("e")
    return int(digits) if id != digits and digits.isdecimal() and len(digits) < 11 and int(digits) < 1 << 32 else None


class Nodes(NamedTuple):
    numbers: Array
    entities: Array
    owners: Array
    """For each edge, the number of the record that holds it."""
    edges: Array


_NO_NODES = Nodes(NOTHING, NOTHING, NOTHING, np.empty(0, EDGE))


class Graph:
    def __init__(self, store: Store) -> None:
        self._store, self._nodes, self._redirects = store, store["nodes"], store["redirects"]
        self._members, self._followers = Postings(store, b"members"), Postings(store, b"followers")

    def __len__(self) -> int:
        """The number of entities."""
        return read_facts(self._store).entities

    def nodes(self, numbers: Array) -> Nodes:
        """Of records that have been grouped, with their links to earlier records."""
        rows = [view or b"" for view in self._nodes.views(as_keys(numbers))]
        words = np.frombuffer(b"".join(rows), np.uint32)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows)) // 4
        heads = lengths.cumsum() - lengths
        is_edge = np.ones(len(words), bool)
        is_edge[heads] = False
        edges = words[is_edge].view(EDGE)
        return Nodes(numbers, words[heads].astype(np.int64), numbers.repeat(lengths // _EDGE_WORDS), edges)

    def neighbourhoods(self, numbers: Array) -> Nodes:
        """`nodes`, with the links to later records too."""
        own, later = self.nodes(numbers), self.nodes(distinct(self._followers.find(numbers, EVERY)[1]))
        back = among(later.edges["other"], np.sort(numbers))
        edges = later.edges[back]
        owners = np.concatenate([own.owners, edges["other"]])
        edges["other"] = later.owners[back]
        return own._replace(owners=owners, edges=np.concatenate([own.edges, edges], dtype=EDGE))

    def put_nodes(self, nodes: Nodes) -> None:
        """The numbers and the owners must be sorted."""
        ends = nodes.owners.searchsorted(nodes.numbers, "right")
        degrees = ends - nodes.owners.searchsorted(nodes.numbers)
        words = np.empty(len(nodes.numbers) + _EDGE_WORDS * len(nodes.edges), np.uint32)
        is_edge = np.ones(len(words), bool)
        heads = np.arange(len(ends)) + _EDGE_WORDS * (ends - degrees)
        is_edge[heads] = False
        words[heads], words[is_edge] = nodes.entities, nodes.edges.view(np.uint32)
        self._nodes.put_many(as_keys(nodes.numbers), cut(words, 1 + _EDGE_WORDS * degrees))

    def delete_nodes(self, numbers: Array) -> None:
        for key in as_keys(numbers):
            self._nodes.delete(key)

    def members(self, entities: Array) -> list[Array]:
        """Sorted record numbers; none for an entity that does not exist."""
        if not len(entities):
            return []
        listed, numbers = self._members.find(entities, EVERY)
        ends = listed.searchsorted(np.arange(len(entities)), "right").tolist()
        return list(map(numbers.__getitem__, map(slice, [0, *ends], ends)))

    def memberships(self, entities: Array) -> Array:
        """Entries (entity, record number), sorted if the entities are."""
        listed, numbers = self._members.find(entities, EVERY)
        return pack(entities[listed], numbers)

    def each_entity(self) -> Iterator[tuple[int, Array]]:
        for start in range(1, read_facts(self._store).next_entity, _LISTED_AT_ONCE):
            listed = enumerate(self.members(np.arange(start, start + _LISTED_AT_ONCE)), start)
            yield from ((entity, members) for entity, members in listed if len(members))

    def toggle_members(self, entities: Array, numbers: Array) -> None:
        """Each record joins the entity, or leaves it if it was a member."""
        self._members.toggle(pack(entities, numbers))

    def toggle_links(self, later: Array, earlier: Array) -> None:
        """Must be told of each link that the nodes gain or lose."""
        self._followers.toggle(pack(earlier, later))

    def derive(self, numbers: Array) -> None:
        """Enter restored nodes in the postings."""
        nodes = self.nodes(numbers)
        self.toggle_members(nodes.entities, numbers)
        self.toggle_links(nodes.owners, nodes.edges["other"].astype(np.int64))

    def redirect(self, entities: Array, successors: Array) -> None:
        self._redirects.put_many(as_keys(entities), as_keys(successors))

    def follow(self, entity: int) -> int:
        """The entity that an id now stands for."""
        while successor := self._redirects.get(entity.to_bytes(4)):
            entity = int.from_bytes(successor)
        return entity

    def region(self, changed: Array, touched: Array, grazed: Array, whole: Array) -> tuple[Nodes, Array]:
        """The records that a change may regroup, and the large entities among theirs, which are loaded only in part.

        `changed` records (sorted) lose links and `touched` ones gain some. So do `grazed` ones, but their links are not
        followed. To settle the entities in `whole`, every entity is loaded at any size: two large ones that belong
        together would otherwise wait for each other.
        """
        parts, loaded, seen, large = [_NO_NODES], NOTHING, NOTHING, NOTHING
        wanted = distinct(np.concatenate([changed, touched]))
        budget = COMPONENT_LIMIT * len(wanted)
        while len(wanted) or len(grazed := grazed[~among(grazed, loaded)]):
            if not len(wanted):
                wanted, budget = distinct(grazed), 0
            parts.append(nodes := self.nodes(wanted))
            loaded = np.sort(np.concatenate([loaded, wanted]))
            met = distinct(nodes.entities[~among(nodes.entities, seen)])
            seen = np.sort(np.concatenate([seen, met]))
            listed, members = self._members.find(met, EVERY)
            if len(members) > LARGE_ENTITY and not len(whole):
                # Changed members are loaded anyway, and may be all there are.
                is_large = np.bincount(listed, ~among(members, changed), len(met)) > LARGE_ENTITY
                large, members = np.sort(np.concatenate([large, met[is_large]])), members[~is_large[listed]]

            is_followed = among(wanted, changed)
            if len(loaded) <= budget:
                is_followed |= ~among(nodes.entities, large)
            followed = wanted[is_followed]
            earlier = nodes.edges["other"][among(nodes.owners, followed)]
            reached = np.concatenate([members, earlier, self._followers.find(followed, EVERY)[1]])
            wanted = distinct(reached[~among(reached, loaded)])
        numbers, entities, owners, edges = (
            np.concatenate(each, dtype=each[0].dtype) for each in zip(*parts, strict=True)
        )
        order = numbers.argsort()
        return Nodes(numbers[order], entities[order], owners, edges), large
