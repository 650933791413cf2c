"""`--method cde` on the three sets of its paper. Prints the tables of docs/methods.md.

python benchmarks/methods_cde.py DATA

DATA holds dblp-acm/, abt-buy/ and restaurants/, each with records.csv and truth.csv.
"""

import argparse
import os
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

import numpy as np

from stream_er import Resolver, Settings
from stream_er.evaluation.scores import by_key
from stream_er.files import read_entities, read_records
from stream_er.records import Decision, split_key

PUBLISHED = {  # precision, recall, F1, seconds
    "dblp-acm": (96.58, 97.84, 97.21, 42.6),
    "abt-buy": (74.24, 60.43, 66.63, 14.1),
    "restaurants": (88.33, 94.64, 91.37, 4.5),
}
Pair = tuple[str, str]


class Result(NamedTuple):
    precision: float
    recall: float
    f1: float
    f1_without_seeds: float
    f1_of_filter: float
    seconds: float


class DataSet:
    def __init__(self, folder: Path) -> None:
        self.records = read_records([folder / "records.csv"], Settings()).records
        self.keys = [record.key for record in self.records]
        self.link = len({split_key(key)[0] for key in self.keys}) > 1
        self.true = self.pairs(by_key(read_entities(folder / "truth.csv"), self.keys))

    def pairs(self, entities: dict[str, str]) -> set[Pair]:
        members = defaultdict(list)
        for key in sorted(entities):
            members[entities[key]].append(key)
        pairs = (pair for keys in members.values() for pair in combinations(keys, 2))
        return {(a, b) for a, b in pairs if not self.link or split_key(a)[0] != split_key(b)[0]}

    def run(self, seed: int, share: float, **options: Any) -> Result:
        seeds = set(Random(seed).sample(sorted(self.true), round(share * len(self.true))))
        decisions = [Decision(a, b, True) for a, b in sorted(seeds)]
        started = time.process_time()
        with Resolver(settings=Settings(method="cde", link=self.link, **options)) as resolver:
            entities = resolver.resolve(self.records, decisions)
            seconds = time.process_time() - started
            passed = links_of(resolver)
        found = self.pairs(dict(zip(self.keys, entities, strict=True)))
        right = len(found & self.true)
        shares = right / len(found), right / len(self.true)
        scores = f1(found, self.true), f1(found - seeds, self.true - seeds), f1(passed, self.true)
        return Result(*(100 * share for share in (*shares, *scores)), seconds)

    def mean(self, runs: int, share: float = 0.3, **options: Any) -> Result:
        return Result(*np.mean([self.run(seed, share, **options) for seed in range(runs if share else 1)], axis=0))


def links_of(resolver: Resolver) -> set[Pair]:
    """The pairs that passed the filter, whether or not they ended in one entity."""
    engine = resolver.engine
    with engine.store.transaction(write=False):
        nodes = engine.graph.neighbourhoods(engine.records.numbers_from(0, len(engine.records)))
        passed = nodes.edges["score"] >= 0
        sides = engine.records.keys(nodes.owners[passed]), engine.records.keys(nodes.edges["other"][passed])
        return {(a, b) for a, b in zip(*sides, strict=True) if a < b}


def f1(found: set[Pair], true: set[Pair]) -> float:
    return 2 * len(found & true) / (len(found) + len(true))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=5, help="draws of the seeds")
    arguments = parser.parse_args()
    sets = {name: DataSet(arguments.data / name) for name in PUBLISHED}

    def row(title: str, cells: list[str]) -> None:
        print(f"| {title} | {' | '.join(cells)} |", flush=True)

    def f1_row(title: str, **options: Any) -> None:
        row(title, [f"{data.mean(arguments.runs, **options).f1:.2f}" for data in sets.values()])

    sets["abt-buy"].run(0, 0.3)  # loads the kernels
    results = [data.mean(arguments.runs) for data in sets.values()]
    row("", list(sets))
    print("|---" * (1 + len(sets)) + "|")
    row("published P / R / F1", ["{} / {} / **{}**".format(*figures) for figures in PUBLISHED.values()])
    row("30% seeds, P / R / F1", ["{:.2f} / {:.2f} / **{:.2f}**".format(*result) for result in results])
    row("F1 of the pairs that pass, before entities are formed", [f"{each.f1_of_filter:.2f}" for each in results])
    row("F1 with the seeds left out of the score", [f"{each.f1_without_seeds:.2f}" for each in results])
    f1_row("F1 with Jaccard seeds and no labels", share=0)
    for tiers in (1, 4, 10):
        f1_row(f"F1 at m = {tiers}", cde_tiers=tiers)
    for lowest in (0.5, 0.6, 0.7, 0.8, 0.9):
        f1_row(f"F1 with the lowest tier at {lowest}", cde_lowest_tier=lowest)
    f1_row('F1 with `cde_attributes = "all"`', cde_attributes="all")
    for part in ("self-training", "cde"):
        f1_row(f'F1 with `without = ["{part}"]`', without=(part,))
    for lowest in (0.75, 0.5, 0.3):
        both = (
            [data.mean(arguments.runs, cde_lowest_tier=lowest, without=parts) for parts in ((), ("cde",))]
            for data in sets.values()
        )
        cells = [" / ".join(f"{result.f1_of_filter:.2f}" for result in results) for results in both]
        row(f"F1 of the pairs down to {lowest}, with / without the filter", cells)
    row("published time", [f"{figures[3]} s" for figures in PUBLISHED.values()])
    timed = zip(results, PUBLISHED.values(), strict=True)
    row("CPU time", [f"{ours.seconds:.3f} s ({theirs[3] / ours.seconds:.0f} times as fast)" for ours, theirs in timed])


if __name__ == "__main__":
    main()
