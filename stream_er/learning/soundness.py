"""In which attributes a CDE rules a match out.

Relatives, the tracks of one album and the branches of a chain agree on far more than strangers do, and no amount of
such agreement makes them one. What gives them away is that their conflicts come together: a brother has another given
name and mostly another phone too. A slip in a true duplicate comes alone, and as often in one attribute as in another.
"""

import msgspec
import numpy as np

from stream_er.arrays import distinct
from stream_er.compiled import Array
from stream_er.learning.boundary import first_links
from stream_er.learning.examples import Examples
from stream_er.matching.findings import DIFFERENT, MOVED, ONE_EDIT
from stream_er.matching.lexicon import FIRST_SLOT
from stream_er.matching.model import Attribute, Model
from stream_er.matching.table import HAS_DIGIT, HAS_LETTER, Table, word_values

_RARE = 0.03
_ENOUGH = 8
_MODEL_NUMBER = 4  # the fewest characters


def mark_decisive(table: Table, examples: Examples, model: Model) -> Model:
    evidence = _Evidence(table, examples, model)
    overruled = examples.by_slot((examples.findings["cde"] == 1) * np.sign(examples.verdicts[examples.pair])) >= 3
    identity, attributes = evidence.identity(model), []
    for slot, attribute in enumerate(model.attributes, FIRST_SLOT):
        decisive = not overruled[slot] and evidence.is_decisive(slot, attribute)
        strict = slot in identity and evidence.seldom_clashes(slot)
        attributes.append(msgspec.structs.replace(attribute, decisive=decisive, strict=strict))
    return model.but(attributes=tuple(attributes))


def mark_coded(table: Table, model: Model) -> Model:
    """In a catalogue, the titles of a model's sizes and colours agree in all but the model number.

    Only where a title is all that names an entity: beside a name, such a code may be the postcode of one who moved.
    """
    values, words = table.values, table.words
    mixed = (words["flags"] & (HAS_DIGIT | HAS_LETTER) == HAS_DIGIT | HAS_LETTER) & (words["length"] >= _MODEL_NUMBER)
    has_code = np.bincount(word_values(table), mixed, len(values)) > 0
    attributes = list(model.attributes)
    titles = []
    for slot, attribute in enumerate(attributes, FIRST_SLOT):
        held = values["slot"] == slot
        is_varied = len(distinct(values["hash"][held])) > 0.3 * len(table.rows)
        if attribute.personal or (attribute.kind in ("name", "text") and is_varied):
            length = np.mean((values["word_end"] - values["word"])[held])
            titles.append((length, slot, not attribute.personal and has_code[held].mean() > 0.5))
    if titles and (shortest := min(titles))[2] and shortest[0] >= 3:
        at = shortest[1] - FIRST_SLOT
        attributes[at] = msgspec.structs.replace(attributes[at], coded=True)
    return model.but(attributes=tuple(attributes))


class _Evidence:
    """What the pairs show whose other attributes say that they are related."""

    def __init__(self, table: Table, examples: Examples, model: Model) -> None:
        self._table, self._examples = table, examples
        self._related = examples.related & (examples.level != MOVED)
        self._kinds = kinds = np.array([""] * FIRST_SLOT + [attribute.kind for attribute in model.attributes])
        self._rates = examples.by_slot(self._related & examples.conflict) / (examples.by_slot(self._related) + _ENOUGH)
        self._same_date = examples.total((kinds == "date")[examples.slot] & (examples.level <= ONE_EDIT)) > 0
        scores = examples.total(examples.findings["weight"])
        self._entities = len(table.rows) - np.sum(
            scores[first_links(examples.a, examples.b, scores, len(table.rows))] > 0
        )

    def is_decisive(self, slot: int, attribute: Attribute) -> bool:
        examples, held = self._examples, self._table.values["slot"] == slot
        if held.sum() < 0.5 * len(self._table.rows) or not (attribute.personal or attribute.kind in ("name", "text")):
            return False
        own = self._related & (examples.slot == slot)
        clashing, agreeing = examples.pair[own & examples.conflict], examples.pair[own & ~examples.conflict]
        words = np.mean((self._table.values["word_end"] - self._table.values["word"])[held])
        if not ((attribute.personal and words < 1.5) or (words < 12 and self._names_the_entity(held))):
            return False
        if not attribute.personal:
            return self._come_together(clashing, agreeing)
        if len(clashing) < _ENOUGH or self._rates[slot] <= _RARE:
            return True
        others = np.delete(self._rates, slot)[np.delete(self._kinds, slot) != "category"]
        stands_out = self._rates[slot] > min(3 * others.max(), 0.5) and not self._same_date.any()
        return _share(self._same_date, clashing) < 0.5 and bool(stands_out or self._come_together(clashing, agreeing))

    def identity(self, model: Model) -> list[int]:
        """The slots that say who an entity is: a person's only date, or else the most telling name."""
        if any(attribute.personal for attribute in model.attributes):
            dates: list[int] = np.flatnonzero(self._kinds == "date").tolist()
            return dates if len(dates) == 1 else []
        values = self._table.values
        names = [
            slot
            for slot in np.flatnonzero(self._kinds == "name").tolist()
            if self._names_the_entity(values["slot"] == slot)
        ]
        return sorted(names, key=lambda slot: values["rarity"][values["slot"] == slot].sum())[-1:]

    def seldom_clashes(self, slot: int) -> bool:
        """Too seldom to learn what a conflict means, and in under half of the related pairs."""
        own = self._related & (self._examples.slot == slot)
        return bool(np.sum(own & self._examples.conflict) < min(_ENOUGH, 1 + own.sum() / 2))

    def _names_the_entity(self, held: Array) -> bool:
        """Nearly one value for each entity, and no address: people move, and street and town change together."""
        table = self._table
        numbered = np.bincount(word_values(table), table.words["flags"] & HAS_DIGIT, len(held))[held] > 0
        return bool(len(distinct(table.values["hash"][held])) > 0.5 * self._entities and numbered.mean() < 0.6)

    def _come_together(self, clashing: Array, agreeing: Array) -> bool:
        """The clashing pairs conflict in some other slot too, in most of the cases where the agreeing ones do not."""
        examples = self._examples
        # Two names conflict together for other reasons: they are swapped, or repeat each other.
        for slot in np.flatnonzero(~np.isin(self._kinds, ("", "name", "text"))):
            compared = examples.total(examples.slot == slot) > 0
            conflict = examples.total((examples.slot == slot) & examples.conflict) > 0
            ours, usual = clashing[compared[clashing]], _share(conflict, agreeing[compared[agreeing]])
            if len(ours) >= _ENOUGH and usual < 0.7 and 2 * _share(conflict, ours) > 1 + usual:
                return True
        return False


def conflicts(examples: Examples, model: Model) -> Array:
    """Marks the pairs that conflict where relatives do."""
    return examples.total(examples.conflict & tells_apart(examples, model)[examples.slot]) > 0


def unheard(examples: Examples, model: Model) -> Array:
    """Marks the pairs that may be relatives, since what would tell is missing, or unclear beside another conflict."""
    needed = tells_apart(examples, model)
    is_clean = examples.total(examples.level == DIFFERENT)[examples.pair] == 0
    is_clear = (examples.level <= ONE_EDIT) | examples.conflict | is_clean
    marked: Array = examples.total(needed[examples.slot] & is_clear) < needed.sum()
    return marked


def tells_apart(examples: Examples, model: Model) -> Array:
    """Marks the slots that part most of the relatives."""
    decisive = np.array([False] * FIRST_SLOT + [attribute.decisive for attribute in model.attributes])
    counts = examples.by_slot(examples.related & examples.conflict) * decisive
    marked: Array = counts >= max(5, 0.3 * counts.max())
    return marked


def _share(marks: Array, pairs: Array) -> float:
    return float(marks[pairs].sum() / (len(pairs) + 1))
