"""When to train, and how a new model takes over.

First its index is built beside the old one, which goes on serving. Then it becomes the model that scores, and each
older record is revisited to have its links judged again. One roll-out runs at a time: a newer model cuts the
revisits of the last one short.
"""

import msgspec

from stream_er.compiled import Array
from stream_er.errors import InputError
from stream_er.index.view import load_view
from stream_er.learning.models import Models
from stream_er.matching.model import Model
from stream_er.methods.matchers import Matcher, matcher_of, untrained
from stream_er.settings import Settings
from stream_er.store.database import Store
from stream_er.store.facts import Facts, changing_facts, read_facts
from stream_er.store.records import Records

_FIRST_TRAINING = 100
_KEPT_MODELS = 10
_ESTABLISHED = 5000


class Trained(msgspec.Struct, frozen=True):
    """A model, and the state of the collection that it was learned from."""

    model: bytes
    records: int
    changes: int
    decisions: int
    regrouped: float


def is_established(model: Model, records: int) -> bool:
    """The model was trained on much the same collection, and a large one, so the next has no cause to differ much."""
    return model.records >= max(_ESTABLISHED, 0.8 * records)


class Rollout:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._records, self.models = Records(store), Models(store, untrained(settings))

    def matcher(self, number: int) -> Matcher:
        return matcher_of(self._store, number, self.models[number])

    def matcher_beside(self, number: int, serving: int) -> Matcher:
        """For changing an index without touching what it has in common with that of the model `serving`."""
        matcher = self.matcher(number)
        matcher.borrows_values = matcher.values.name == self.matcher(serving).values.name
        return matcher

    def is_stale(self, facts: Facts) -> bool:
        """The collection has changed since the last training."""
        return facts.changes != facts.trained_changes and not facts.pinned

    def has_grown(self, facts: Facts) -> bool:
        """There have been as many changes since the last training as it saw records."""
        return self.is_stale(facts) and facts.changes - facts.trained_changes >= max(
            facts.trained_records, _FIRST_TRAINING
        )

    def training_due(self, idle_seconds: float) -> bool:
        facts = read_facts(self._store)
        if facts.incoming is not None or not self.is_stale(facts):
            return False
        if facts.rolling_out:  # keys that were learned for half the collection cost more than starting again does
            return self.has_grown(facts)
        # A roll-out takes time in proportion to the collection, and so does the pause that earns one.
        paused = idle_seconds >= max(1, len(self._records) / 50_000)
        return self.has_grown(facts) or paused or facts.decisions != facts.trained_decisions

    def propose(self, trained: Trained) -> None:
        """Number the model and start its roll-out, unless it has to be held."""
        with changing_facts(self._store) as facts:
            facts.trained_changes, facts.trained_decisions = trained.changes, trained.decisions
            facts.trained_records = trained.records
            if trained.model == self.models.encoded(facts.model):
                if not facts.pinned:
                    self.begin(facts, facts.model)  # an incoming model is out of date now
                return
            established = is_established(self.models[facts.model], trained.records)
            held = facts.pinned or (established and trained.regrouped > self._settings.regroup_limit)
            number = self.models.add(trained.model, trained.records, trained.regrouped, held=held)
            if not held:
                self.begin(facts, number)
            for info in self.models.list()[:-_KEPT_MODELS]:
                if info.number not in (facts.model, facts.incoming):
                    self.models.delete(info.number)

    def pin(self, number: int | None = None) -> None:
        """Roll a kept model out (by default, stay with the present one) and train no more until `unpin`."""
        with changing_facts(self._store) as facts:
            number = facts.model if number is None else number
            if number:
                self.models.put_info(msgspec.structs.replace(self.models.info(number), held=False))
            self.begin(facts, number)
            facts.pinned = True

    def unpin(self) -> None:
        with changing_facts(self._store) as facts:
            facts.pinned = False

    def roll_back(self) -> None:
        """Pin the model that served before the present one."""
        facts = read_facts(self._store)
        present = facts.model if facts.incoming is None else facts.incoming
        earlier = [info.number for info in self.models.list() if info.number < present and not info.held]
        if not earlier:
            raise InputError(f"no model before model {present} is kept")
        self.pin(earlier[-1])

    def begin(self, facts: Facts, number: int) -> None:
        """Start this model's roll-out in place of any other. The serving model needs none."""
        if facts.incoming is not None:
            self._drop_index(facts.incoming, facts.model)
        facts.incoming, facts.indexed = None if number == facts.model else number, 0

    def adopt_at_once(self) -> None:
        """Let the incoming model score, for a collection of which nothing is indexed or linked yet."""
        with changing_facts(self._store) as facts:
            if facts.incoming is not None:
                facts.model, facts.incoming = facts.incoming, None

    def index_more(self, size: int) -> None:
        with changing_facts(self._store) as facts:
            numbers = self._records.numbers_from(facts.indexed, size)
            self.index_incoming(facts, numbers)
            if len(numbers) < size:
                self.switch(facts)

    def index(self, number: int, numbers: Array) -> None:
        """Enter stored records in the index of a model that has none beside it."""
        self.matcher(number).insert(load_view(self._records, numbers, self.models[number]))

    def index_incoming(self, facts: Facts, numbers: Array) -> None:
        assert facts.incoming is not None
        if len(numbers):
            self._index_beside(facts.incoming, facts.model, numbers)
            facts.indexed = int(numbers[-1]) + 1

    def switch(self, facts: Facts) -> None:
        """Let the incoming model score, once its index is whole."""
        assert facts.incoming is not None
        self._drop_index(facts.model, facts.incoming)
        facts.model, facts.incoming = facts.incoming, None
        facts.revisited, facts.revisit_end = 0, facts.next_record

    def _index_beside(self, number: int, serving: int, numbers: Array) -> None:
        self.matcher_beside(number, serving).insert(load_view(self._records, numbers, self.models[number]))

    def _drop_index(self, number: int, kept: int) -> None:
        self.matcher_beside(number, kept).drop()

    def next_to_revisit(self, size: int) -> Array:
        with changing_facts(self._store) as facts:
            numbers = self._records.numbers_from(facts.revisited, size)
            numbers = numbers[numbers < facts.revisit_end]
            facts.revisited = int(numbers[-1]) + 1 if len(numbers) == size else facts.revisit_end
        return numbers
