"""A model: all that a score depends on besides the two records. It is plain data, and never changes."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from msgspec import Struct

from stream_er.arrays import hash_table, unpack
from stream_er.blocking.keys import Key, Plan, Term, plan
from stream_er.compiled import Array
from stream_er.matching.lexicon import FIRST_SLOT, KINDS, SLOT, WHOLE_RECORD, Lexicon
from stream_er.matching.prior import prior_weights
from stream_er.matching.score import Scorer
from stream_er.settings import Kind, Measure, Method
from stream_er.text.profile import attribute_hash

PRIOR_KEYS = (Key((Term(WHOLE_RECORD, "word", 8),)), Key((Term(WHOLE_RECORD, "word sound", 4),) * 2))


class Attribute(Struct, frozen=True):
    columns: tuple[str, ...]
    """More than one where sources name or divide the attribute differently."""
    kind: Kind
    population: float
    """The number of values that its words' counts are out of."""
    own_share: float = 1
    """The share of its evidence that other attributes neither repeat nor imply."""
    personal: bool = False
    """It holds people's given names."""
    selective: bool = True
    """Few records share a stem, so the records with a similar value are all candidates."""
    decisive: bool = False
    """A CDE in this attribute rules a match out."""
    strict: bool = False
    """A wholly different value weighs heavily against a match, since too few were seen to think otherwise."""
    coded: bool = False
    """Most of its values hold a model number, so another model number is another product."""
    serial: bool = False
    """Its numbers are counted off, so one that is nearly equal belongs to a stranger."""

    @property
    def name(self) -> str:
        return " / ".join(self.columns)

    @property
    def hash(self) -> int:
        return attribute_hash(self.columns[0])


class Model(Struct, frozen=True, dict=True, kw_only=True):
    """With no arguments, the prior: model 0, which serves until the first training."""

    records: int = 0
    """The size of the collection that it was trained on."""
    attributes: tuple[Attribute, ...] = ()
    breadth: float = 4
    keys: tuple[Key, ...] = PRIOR_KEYS
    weights: tuple[tuple[float, ...], ...] = ()
    """By slot and feature; the prior's if empty."""
    counts: bytes = b""
    """This and the next two are the entries of the `Lexicon` tables of the same names."""
    spellings: bytes = b""
    cplus: bytes = b""
    method: Method = "default"
    cutoff: float = 0
    """This and the next serve the published methods only."""
    measure: Measure = "jaro-winkler"

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        return msgspec.msgpack.decode(encoded, type=cls)

    def but(self, **changes: object) -> Self:
        return msgspec.structs.replace(self, **changes)

    @property
    def cplus_size(self) -> int:
        return len(self.cplus) // 8

    def attribute(self, slot: int) -> Attribute:
        return self.attributes[slot - FIRST_SLOT]

    def describe(self, key: Key) -> str:
        return " + ".join(
            term.describe("the record" if term.slot == WHOLE_RECORD else self.attribute(term.slot).name)
            for term in key.terms
        )

    @cached_property
    def plan(self) -> Plan:
        return plan(self.keys)

    @cached_property
    def selective(self) -> Array:
        """By slot."""
        return np.array([False, True, *(attribute.selective for attribute in self.attributes)])

    @cached_property
    def lexicon(self) -> Lexicon:
        slots = [
            (a.hash, KINDS.index(a.kind), np.log(a.population), a.own_share, a.personal, a.decisive, a.serial, a.coded)
            for a in self.attributes
        ]
        columns = [
            (attribute_hash(column), slot << 8 | place)
            for slot, attribute in enumerate(self.attributes, FIRST_SLOT)
            for place, column in enumerate(attribute.columns)
        ]
        return Lexicon(
            float(self.breadth),
            np.array([(0, 0, 0, 1, False, False, False, False)] * FIRST_SLOT + slots, SLOT),
            hash_table(*np.array(columns, np.int64).reshape(-1, 2).T),
            *(_table(entries) for entries in (self.counts, self.spellings, self.cplus)),
        )

    @cached_property
    def scorer(self) -> Scorer:
        described = [(a.kind, a.own_share, a.decisive, a.strict, a.coded) for a in self.attributes]
        return Scorer(self.lexicon, np.array(self.weights or prior_weights(described, self.records), np.float32))


def _table(entries: bytes) -> Array:
    return hash_table(*unpack(np.frombuffer(entries, np.uint64)))
