"""The engine: four stages over a batch and a store. It knows nothing of Kafka, and time comes from the caller.

Every call runs inside the caller's transaction, and the engine keeps no state of its own.
"""

from collections.abc import Iterator

import numpy as np

from stream_er.arrays import NOTHING, among, distinct, pack, unpack
from stream_er.batch import Batch
from stream_er.compiled import LOW, Array
from stream_er.entities.cluster import WEAK_MARGIN, Links
from stream_er.entities.gaps import across_gaps
from stream_er.entities.graph import Graph
from stream_er.entities.narrate import Narrator
from stream_er.entities.regroup import Scope, regroup
from stream_er.events import Cause, Event
from stream_er.index.candidates import block_entries
from stream_er.index.lookups import LOOKUPS, Lookup, asked_view
from stream_er.index.view import View, view_of
from stream_er.learning.models import Models
from stream_er.learning.rollout import Rollout, Trained
from stream_er.learning.trainer import train
from stream_er.matching.score import log_odds
from stream_er.settings import Settings
from stream_er.status import Status, status_of
from stream_er.store.changes import apply_changes
from stream_er.store.database import Entry, Store
from stream_er.store.decisions import Decisions
from stream_er.store.facts import changing_facts, read_facts
from stream_er.store.records import Records
from stream_er.store.remembered import remember
from stream_er.text.profile import profiles

_REBUILT_AT_ONCE = 50_000


class Engine:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.records, self.decisions, self.graph = Records(store), Decisions(store), Graph(store)
        self.rollout = Rollout(store, settings)

    @property
    def models(self) -> Models:
        return self.rollout.models

    def run(self, batch: Batch) -> Batch:
        for stage in (self.intake, self.index, self.match, self.group):
            stage(batch)
        return batch

    def intake(self, batch: Batch) -> None:
        """Normalise and store the records, and store the decisions."""
        with changing_facts(self.store) as facts:
            first_new = facts.next_record
            if not first_new and batch.changes:
                remember(self.settings, self.store)
            applied = batch.applied = apply_changes(self.records, facts, batch.changes, batch.profiles)
            for decision in batch.decisions:
                self.decisions.set(decision)
            facts.changes += len(batch.decisions)
            facts.decisions += len(batch.decisions)
        # Decisions hold through absent records, so one that comes or goes changes which of the others are linked.
        decided = {key for decision in batch.decisions for key in (decision.a, decision.b)}
        for key in self.decisions.narrow([*decided, *applied.keys, *applied.gone_keys]) if len(self.decisions) else ():
            decided.update(self._verdicts(key))
        concerned = np.array([found.number for found in self.records.find(decided).values()], np.int64)
        rematched = np.concatenate([applied.numbers, concerned])
        batch.scope = Scope(
            new=applied.numbers[applied.numbers >= first_new],
            rematched=distinct(rematched[rematched < first_new]),
            revisited=NOTHING if batch.revisited is None else batch.revisited,
            deleted=applied.gone[~among(applied.gone, applied.numbers)],
            whole=np.array([] if batch.unsettled is None else [batch.unsettled], np.int64),
        )

    def index(self, batch: Batch) -> None:
        """Enter the records in DySimII and the blocks, and take out what they replace."""
        facts, applied = read_facts(self.store), batch.applied
        index, model = self.rollout.matcher(facts.model), self.models[facts.model]
        if len(applied.gone):
            index.remove(view_of(applied.gone, applied.gone_profiles, model))
        written = view_of(applied.numbers, applied.profiles, model)
        entries = index.insert(written)
        batch.view = written.including(self.records, np.concatenate([batch.scope.rematched, batch.scope.revisited]))
        batch.entries = entries if batch.view is written else block_entries(batch.view)
        batch.probes = batch.view.numbers

        if facts.incoming is not None and len(applied.gone):
            index, model = self.rollout.matcher_beside(facts.incoming, facts.model), self.models[facts.incoming]
            gone, back = applied.gone.searchsorted(facts.indexed), applied.numbers.searchsorted(facts.indexed)
            index.remove(view_of(applied.gone[:gone], applied.gone_profiles[:gone], model))
            index.insert(view_of(applied.numbers[:back], applied.profiles[:back], model))

    def match(self, batch: Batch) -> None:
        """Link the records: by their scores, except where a user has decided."""
        below = np.where(among(batch.probes, batch.scope.rematched), LOW, batch.probes)
        decided = self._decided_links(batch.probes, below)
        links = self.scored_links(batch, below)
        if len(batch.applied.gone) and batch.view.model.method == "default":
            links = self._bridged(batch, links)
        if len(decided.a):
            links = links.only(~among(pack(links.a, links.b), pack(decided.a, decided.b))).plus(decided)
        batch.links, batch.scope = links, batch.scope._replace(crowded=batch.crowded)

    def scored_links(self, batch: Batch, below: Array, *, inserted: bool = True) -> Links:
        """Find each record's candidates, which are numbered `below`, and keep those that score well enough."""
        view, matcher = batch.view, self.rollout.matcher(read_facts(self.store).model)
        batch.crowded = matcher.crowded(view, batch.entries)
        later, earlier = matcher.candidates(view, batch.entries, below, inserted=inserted, crowded=batch.crowded)
        batch.view = view.including(self.records, earlier)
        if (below != view.numbers).any():
            later, earlier = unpack(distinct(pack(np.maximum(later, earlier), np.minimum(later, earlier))))
        scored = self._score(batch.view, later, earlier)
        batch.candidates, batch.compared = scored[:2], len(scored.a)
        return self._strong_enough(scored)

    def _score(self, view: View, later: Array, earlier: Array) -> Links:
        """Those of the pairs that exist and may be linked."""
        a, b = view.rows(later), view.rows(earlier)
        wanted = (
            (view.numbers.take(a, mode="clip") == later) & (view.numbers.take(b, mode="clip") == earlier) & (a != b)
        )
        if self.settings.link:
            sources = view.table.rows["source"]
            wanted &= sources.take(a, mode="clip") != sources.take(b, mode="clip")
        if not wanted.all():
            later, earlier, a, b = later[wanted], earlier[wanted], a[wanted], b[wanted]
        return Links(later, earlier, self.rollout.matcher(read_facts(self.store).model).score(view, a, b))

    def _strong_enough(self, scored: Links) -> Links:
        return scored.only(scored.score >= log_odds(self.settings.threshold) - WEAK_MARGIN)

    def _bridged(self, batch: Batch, links: Links) -> Links:
        """With the links across the gaps that replaced and deleted records leave in their entities."""
        later, earlier = across_gaps(self.graph, self.records, batch.view.model, batch.applied.gone)
        if not len(later):
            return links
        missed = ~among(pack(later, earlier), np.sort(pack(links.a, links.b)))
        batch.view = batch.view.including(self.records, np.concatenate([later, earlier]))
        return links.plus(self._strong_enough(self._score(batch.view, later[missed], earlier[missed])))

    def group(self, batch: Batch) -> None:
        """Regroup the records that the new links reach, and store the entities."""
        with changing_facts(self.store) as facts:
            batch.outcome = regroup(
                self.graph, self.records, facts, self.settings, batch.scope, batch.view, batch.links
            )

    def events(self, batch: Batch, time: float) -> list[Event]:
        """Number and return the events of a batch that has been through the stages."""
        assert batch.outcome, "the batch has not been grouped"
        cause: Cause = "record" if batch.applied.keys else "decision" if batch.decisions else "model"
        if cause == "model" and batch.changes:
            cause = "delete"
        with changing_facts(self.store) as facts:
            explain = self.rollout.matcher(facts.model).evidence
            return Narrator(self.records, facts, explain, batch.applied, batch.outcome, time, cause).events()

    def _verdicts(self, key: str) -> dict[str, bool]:
        return self.decisions.implied(key, lambda other: not self.records.find({other}))

    def _decided_links(self, numbers: Array, below: Array) -> Links:
        verdicts: dict[tuple[int, int], bool] = {}
        keys = self.records.keys(numbers) if len(self.decisions) else []
        named = self.decisions.narrow(keys)
        for number, key, bound in zip(numbers.tolist(), keys, below.tolist(), strict=False):
            if key in named and (implied := self._verdicts(key)):
                for other, record in self.records.find(implied).values():
                    if other < bound:
                        verdicts[max(number, other), min(number, other)] = implied[record.key]
        pairs = np.array(sorted(verdicts), np.int64).reshape(-1, 2)
        scores = [np.inf if verdicts[pair] else -np.inf for pair in sorted(verdicts)]
        return Links(pairs[:, 0], pairs[:, 1], np.array(scores, np.float32))

    def repair(self, size: int) -> Batch | None:
        """The next piece of background work, of about `size` records, to be run like any batch."""
        facts = read_facts(self.store)
        if facts.incoming is not None:
            self.rollout.index_more(6 * size)  # indexing is that much cheaper than matching
            return Batch()
        if facts.rolling_out:
            return Batch(revisited=self.rollout.next_to_revisit(size))
        return Batch(unsettled=facts.unsettled[0]) if facts.unsettled else None

    def training_due(self, idle_seconds: float) -> bool:
        return self.rollout.training_due(idle_seconds)

    def train(self) -> Trained:
        """Reads only, so it can run in a process beside the one that writes."""
        return train(self.store, self.records, self.settings)

    def look_up(self, lookup: Lookup, asked: list[bytes], argument: int = 0) -> Array:
        """Ask the serving model's index about these profiles."""
        serving = read_facts(self.store).model
        return LOOKUPS[lookup](self.rollout.matcher(serving), asked_view(asked, self.models[serving]), argument)

    def status(self) -> Status:
        return status_of(self.store, self.rollout)

    def journals(self) -> list[list[Entry]]:
        """What this transaction has to publish: for the changelog, then for each shard's log. Call it last."""
        return [list(dict(self.store.journal or ()).items())]

    def rebuild(self) -> Iterator[int]:
        """Derive all else from the primary tables, in transactions of its own. Yields the count of records done."""
        following = done = 0
        while True:
            with self.store.transaction():
                numbers = self.records.numbers_from(following, _REBUILT_AT_ONCE)
                if not len(numbers):
                    with changing_facts(self.store) as facts:
                        facts.indexed = 0
                    return
                self._derive(numbers)
                self.graph.derive(numbers)
            following, done = int(numbers[-1]) + 1, done + len(numbers)
            yield done

    def _derive(self, numbers: Array) -> None:
        records = self.records.get(numbers)
        self.records.derive(numbers, records, profiles(records), newest=True)
        self.rollout.index(read_facts(self.store).model, numbers)
