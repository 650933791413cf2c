"""The trainer's pairs with their findings, ready to be weighed and fitted again and again."""

from functools import cached_property

import numpy as np

from stream_er.arrays import spans
from stream_er.compiled import Array
from stream_er.entities.cluster import Links
from stream_er.matching.findings import DIFFERENT, FEATURES, MEASURES, RARITY
from stream_er.matching.model import Model
from stream_er.matching.score import VETO, Findings, examine_pairs, reweigh
from stream_er.matching.table import Table

_RELATED = 3.0


class Examples:
    def __init__(self, table: Table, model: Model, pairs: Links, found: Findings | None = None) -> None:
        """The scores of `pairs` are users' verdicts: infinite either way, or 0."""
        self._table, self._model = table, model
        self.pairs, self.slots = pairs, len(model.scorer.weights)
        self.a, self.b, self.verdicts = pairs
        self.decided = self.verdicts != 0
        self.pair, self.findings = found or examine_pairs(table, model.scorer, self.a, self.b)
        self.slot, self.level = self.findings["slot"].astype(np.int64), self.findings["level"].astype(np.int64)
        self._measures = np.stack([self.findings[measure] for measure in MEASURES])
        self.vetoes = VETO * self.total((self.findings["cde"] == 1) & model.lexicon.slots["decisive"][self.slot])
        self._counts = np.bincount(self.pair, minlength=len(self.a))

    def only(self, chosen: Array) -> "Examples":
        """Of the marked pairs."""
        kept = np.flatnonzero(chosen[self.pair])
        found = Findings((chosen.cumsum() - 1)[self.pair[kept]], self.findings.take(kept))
        return Examples(self._table, self._model, self.pairs.only(chosen), found)

    def under(self, model: Model, stale: Array | None = None) -> "Examples":
        """For a model that finds the same, except in the `stale` pairs. These examples are used up."""
        if stale is not None:
            found = examine_pairs(self._table, model.scorer, self.a[stale], self.b[stale])
            self.findings[stale[self.pair]] = found.items
        reweigh(model.scorer, self.findings)
        return Examples(self._table, model, self.pairs, Findings(self.pair, self.findings))

    def __len__(self) -> int:
        return len(self.a)

    def total(self, amounts: Array) -> Array:
        """For each pair, the sum of something given for each finding."""
        return np.bincount(self.pair, amounts, len(self))

    def by_slot(self, amounts: Array) -> Array:
        return np.bincount(self.slot, amounts, self.slots)

    @cached_property
    def conflict(self) -> Array:
        """Marks findings, as `related` does."""
        marked: Array = (self.level == DIFFERENT) | (self.findings["cde"] > 0)
        return marked

    @cached_property
    def related(self) -> Array:
        """The pair's other findings show that it is not together by chance."""
        weights = self.findings["weight"]
        marked: Array = self.total(weights)[self.pair] - weights > _RELATED
        return marked

    def scores(self, weights: Array) -> Array:
        scores: Array = self.linear_scores(weights) + self.vetoes
        return scores

    def linear_scores(self, weights: Array) -> Array:
        """Without the vetoes, which would explain away all else that marks a relative."""
        return self.total(self.weigh(weights))

    def weigh(self, weights: Array) -> Array:
        """Each finding's weight, without its veto."""
        weights = weights.astype(np.float32)
        weighed: Array = weights.ravel().take(self.slot * FEATURES + self.level)
        for column, measure in zip(weights.T[RARITY:], self._measures, strict=True):
            weighed += column.take(self.slot) * measure
        return weighed

    def features(self, pairs: Array) -> Array:
        """A line for each of these pairs, which the flattened weights multiply."""
        chosen = spans((self._counts.cumsum() - self._counts)[pairs], self._counts[pairs])
        cells = (np.arange(len(pairs)).repeat(self._counts[pairs]) * self.slots + self.slot[chosen]) * FEATURES
        features = np.zeros(len(pairs) * self.slots * FEATURES, np.float32)
        np.add.at(features, cells + self.level[chosen], np.float32(1))
        for offset, measure in enumerate(self._measures, RARITY):
            np.add.at(features, cells + offset, measure[chosen])
        return features.reshape(len(pairs), self.slots * FEATURES)
