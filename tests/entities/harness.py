"""An engine that is driven as a worker drives it, with a consumer that checks every event it is sent."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from stream_er import Resolver, Settings
from stream_er.batch import Batch
from stream_er.engine import Engine
from stream_er.entities.graph import entity_id, entity_number
from stream_er.evaluation.phonebook import ATTRIBUTES, generate
from stream_er.events import Add, Delete, Event, Match, Merge, Split, Unmatch, fold
from stream_er.intake import to_record
from stream_er.learning.rollout import Trained
from stream_er.records import Change, Decision, Record
from stream_er.settings import Input
from stream_er.store.database import Store

Groups = set[frozenset[str]]
PERSON = dict(zip(ATTRIBUTES, ["ميسون", "غسان", "شكري", "الطرابلسي", "معان", "0791234567"], strict=True))
OTHER = dict(zip(ATTRIBUTES, ["وديع", "نبيه", "برهان", "السنجلاوي", "مادبا", "0788886420"], strict=True))


def bridged() -> tuple[Record, Record, Record]:
    """`a` and `b` have no attribute in common, and `c` holds both."""
    a = {name: PERSON[name] for name in ("first_name", "third_name", "family_name")}
    return Record("a", a), Record("b", {name: PERSON[name] for name in PERSON.keys() - a}), Record("c", PERSON)


def groups(entities: Mapping[str, object]) -> Groups:
    members = defaultdict(set)
    for key, entity in entities.items():
        members[entity].add(key)
    return set(map(frozenset, members.values()))


def components(keys: Iterable[str], pairs: Iterable[Iterable[str]]) -> Groups:
    group_of = {key: frozenset([key]) for key in keys}
    for a, b in pairs:
        if a not in group_of[b]:
            joined = group_of[a] | group_of[b]
            group_of |= dict.fromkeys(joined, joined)
    return set(group_of.values())


@functools.cache
def book(count: int = 1000, seed: int = 0) -> list[Record]:
    return [to_record(row, Input()) for row in generate(count, seed=seed).rows]


@functools.cache
def trained_model(count: int = 1000, seed: int = 0) -> bytes:
    with Resolver() as resolver:
        resolver.resolve(book(count, seed))
        with resolver.engine.store.transaction(write=False):
            return resolver.engine.models.encoded(1)


class Consumer:
    """Follows the events, and fails on any that does not fit what came before."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.entities: dict[str, str] = {}
        self.matches: set[frozenset[str]] = set()
        self.redirects: dict[str, str] = {}
        self._ended: set[str] = set()

    def take(self, events: Sequence[Event]) -> None:
        seen = set(self.entities.values())
        for event in events:
            self.events.append(event)
            assert event.sequence == len(self.events)
            match event:
                case Add(key=key, entity=entity):
                    self.entities[key] = entity
                case Delete(key=key, entity=entity):
                    assert self.entities.pop(key) == entity
                case Merge() | Split():
                    assert {self.entities[key] for key in event.keys} == {event.from_}
                    self.entities |= dict.fromkeys(event.keys, event.to)
                    if isinstance(event, Merge):
                        assert entity_number(event.to) < entity_number(event.from_), "the oldest id survives"
                        self.redirects[event.from_] = event.to
                case Match(a=a, b=b, entity=entity):
                    assert self.entities[a] == self.entities[b] == entity
                    assert frozenset((a, b)) not in self.matches
                    self.matches.add(frozenset((a, b)))
                case Unmatch(a=a, b=b, entity=entity):
                    assert self.entities[a] == self.entities[b] == entity
                    self.matches.remove(frozenset((a, b)))
        living = set(self.entities.values())
        self._ended |= (seen - living) | self.redirects.keys()
        assert not living & self._ended, "an id was used again"


class Collection:
    def __init__(self, folder: Path, model: bytes | None = None, **settings: object) -> None:
        """With `model`, that model is pinned from the start."""
        self._folder, self._settings = folder, Settings(**settings)
        self.consumer, self._changelog = Consumer(), {}
        self._open()
        if model:
            self.propose(model)
            self.write(lambda engine: engine.rollout.pin(1))
            self.settle()

    def _open(self) -> None:
        self.store = Store(self._folder, durable=False, journal=True)
        self.engine = Engine(self.store, self._settings)

    def close(self) -> None:
        self.store.close()

    def restart(self) -> None:
        self.close()
        self._open()

    def rebuild(self) -> None:
        """Lose the store, and fill it again from the compacted changelog."""
        with self.store.transaction():
            self.store.clear()
            self.store.restore(self._changelog.items())
        self.restart()
        for _ in self.engine.rebuild():
            pass

    def write(self, prepare) -> list[Event] | None:
        """None if `prepare` gave no batch."""
        with self.store.transaction():
            batch = prepare(self.engine)
            events = batch and self.engine.events(self.engine.run(batch), 0.0)
        self._changelog.update(self.store.journal)
        self.consumer.take(events or [])
        return events

    def apply(self, *changes: Change) -> list[Event]:
        return self.write(lambda _: Batch(changes))

    def decide(self, a: str, b: str, same: bool | None) -> list[Event]:
        return self.write(lambda _: Batch(decisions=[Decision(a, b, same)]))

    def propose(self, model: bytes, records: int = 0, regrouped: float = 0) -> None:
        self.write(lambda engine: engine.rollout.propose(Trained(model, records, 0, 0, regrouped)))

    def repair(self, size: int) -> bool:
        """Whether there was anything to do."""
        return self.write(lambda engine: engine.repair(size)) is not None

    def settle(self) -> None:
        assert any(not self.repair(1000) for _ in range(100)), "the repairs never end"

    def read(self, ask):
        with self.store.transaction(write=False):
            return ask(self.engine)

    def entities(self) -> dict[str, str]:
        """The stored entities, checked against the stored members and matches, and against the events."""
        records, graph, consumer = self.engine.records, self.engine.graph, self.consumer
        with self.store.transaction(write=False):
            nodes = graph.neighbourhoods(records.numbers_from(0, len(records)))
            keys = dict(zip(nodes.numbers.tolist(), records.keys(nodes.numbers), strict=True))
            entities = dict(zip(keys.values(), map(entity_id, nodes.entities.tolist()), strict=True))
            listed = {keys[number]: entity_id(entity) for entity, members in graph.each_entity() for number in members}
            edges = {
                (keys[a], keys[b], *rest) for a, (b, *rest) in zip(nodes.owners, nodes.edges.tolist(), strict=True)
            }
            assert len(graph) == len(set(entities.values()))
            for old, new in consumer.redirects.items():
                assert graph.follow(entity_number(old)) == graph.follow(entity_number(new))
        assert entities == listed == consumer.entities == fold(consumer.events)
        assert len(edges) == len(nodes.edges)
        assert edges == {(b, a, *rest) for a, b, *rest in edges}
        assert consumer.matches == {frozenset((a, b)) for a, b, _, matched in edges if matched}
        return entities

    def groups(self) -> Groups:
        """Of a settled collection, in which the matches hold each entity together."""
        found = groups(entities := self.entities())
        assert found == components(entities, self.consumer.matches)
        return found
