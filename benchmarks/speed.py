"""Every interface, timed beside Splink in one run. Prints the tables of docs/benchmarks.md.

    python benchmarks/speed.py DATA [PART...] [--splink "PYTHON run_splink.py"]

DATA holds the labelled sets and arabic-names/. The parts are resolve, embedded, kafka, latency, products, commands
and large; by default, all but large. Without --splink, the peer's lines are left out.
"""

import argparse
import json
import os
import random
import resource
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

from kafka import Row, book, rig, stream_er

from stream_er import Remote, Resolver, Settings
from stream_er.collector import collector_paused
from stream_er.evaluation.phonebook import write_phonebook
from stream_er.files import read_records
from stream_er.records import split_key

BOOK, STORED, LARGE, ASKED = 624_850, 600_000, 6_000_000, 2000
LATENCY = "p50 {p50_ms} ms, p99 {p99_ms} ms, at most {max_ms} ms, {new_models} new model(s)"
ONE_NAME = {"first_name": "محمد", "second_name": "أحمد", "third_name": "محمد", "family_name": "علي"}


def report(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def timed(command: Sequence[str], **environment: str) -> tuple[float, float]:
    """A whole process's CPU seconds and wall seconds."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.perf_counter() - started


def percentiles(what: str, ask: Callable[[Row], object], rows: Sequence[Row]) -> None:
    ask(rows[0])  # loads the compiled code
    waits = []
    with collector_paused():
        for row in rows[1:]:
            started = time.perf_counter()
            ask(row)
            waits.append(1000 * (time.perf_counter() - started))
    cuts = statistics.quantiles(waits, n=100)
    report(what, f"p50 {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms")


def key(row: Row) -> str:
    return f"{row['source']}:{row['id']}"


def namesakes(rows: Iterable[Row], seed: int) -> Iterator[Row]:
    draw = random.Random(seed)
    return (row | ONE_NAME | {"phone": f"07{draw.randrange(10**8):08}"} for row in rows)


def per_second(figures: dict[str, float]) -> str:
    return f"{figures['records_per_second']:,}/s over {figures['seconds']:.0f} s, {figures['new_models']} new model(s)"


class Parts:
    def __init__(self, data: Path, splink: str | None, seed: int, scratch: Path) -> None:
        self._data, self._splink, self._seed, self._scratch = data, splink, seed, scratch
        self._names = data / "arabic-names"

    def _book(self, count: int = BOOK) -> Path:
        folder = self._scratch / f"arabic-{count}"  # the name picks the peer's model
        if not folder.exists():
            write_phonebook(folder, count, seed=self._seed, names=self._names)
        return folder

    def _labelled(self, name: str) -> list[Row]:
        records = read_records([self._data / name / "records.csv"], Settings())
        return [dict(zip(("source", "id"), split_key(each.key), strict=True)) | each.attributes for each in records]

    def _peer(self, *arguments: object) -> dict:
        command = [*shlex.split(self._splink), *map(str, arguments)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])

    def _resolve(self, folder: Path, **environment: str) -> tuple[float, float]:
        return timed(stream_er("resolve", folder / "records.csv", "--out", self._scratch / "out.csv"), **environment)

    def resolve(self) -> None:
        self._resolve(self._book(1000))
        for name, folder in ((f"{BOOK:,} records", self._book()), ("historical-50k", self._data / "historical-50k")):
            runs = [(self._resolve(folder)[0], self._splink and self._peer(folder)["cpu_s"]) for _ in range(3)]
            ours = statistics.median(run[0] for run in runs)
            theirs = self._splink and statistics.median(run[1] for run in runs)
            beside = f"; Splink {theirs:.1f}; ratio {ours / theirs:.2f}" if theirs else ""
            report(f"`resolve`, {name}, median of 3", f"{ours:.1f} CPU s{beside}")

    def embedded(self) -> None:
        rows = book(STORED + 2 * ASKED + 100_000, self._seed, self._names)
        with Resolver(self._scratch / "embedded") as resolver:
            resolver.resolve(islice(rows, STORED))
            asked, added, batched = list(islice(rows, ASKED)), list(islice(rows, ASKED)), list(rows)
            named = [{name: row[name] for name in ("first_name", "family_name")} for row in asked if all(row.values())]
            percentiles("`Resolver.search`, a whole record", resolver.search, asked)
            percentiles("`Resolver.search`, first and family name", resolver.search, named)
            percentiles("`Resolver.add`, one record, durable", resolver.add, added)
            percentiles("`Resolver.explain`", lambda row: resolver.explain(key(row), key(added[0])), added[1:])
            percentiles("`Resolver.entity`", lambda row: resolver.entity(key=key(row)), added)
            percentiles("`Resolver.add`, an update", lambda row: resolver.add(row | {"city": "العلا"}), added)
            percentiles("`Resolver.delete`", lambda row: resolver.delete(key(row)), added)
            started = time.perf_counter()
            for start in range(0, len(batched), 1000):
                resolver.add(batched[start : start + 1000])
            report("`Resolver.add`, 1,000 at a time", f"{len(batched) / (time.perf_counter() - started):,.0f}/s")

    def kafka(self) -> None:
        if self._splink:
            peer = self._peer(self._book(), "--incremental", STORED, "--budget", 5)["batch_1000"]["per_wall_s"]
        for format, count in (("json", 900_000), ("msgpack", 300_000)):
            rows = book(STORED + count, self._seed, self._names)
            with rig(format, islice(rows, STORED)) as running:
                figures = running.rate(running.encode(rows))
                beside = (
                    f"; Splink {peer:,.0f}/s; ratio {figures['records_per_second'] / peer:.1f}" if self._splink else ""
                )
                report(f"Kafka, {format}, {count:,} inserts onto {STORED:,}", per_second(figures) + beside)
                if format == "msgpack":
                    old = list(islice(book(STORED + count, self._seed, self._names), 100_000))
                    updates = running.encode(row | {"city": "العلا"} for row in old)
                    report("then 100,000 updates", per_second(running.rate(updates)))
                    report("then 100,000 deletes", per_second(running.rate([(name, None) for name, _ in updates])))
        with rig() as running:
            rows = book(200_000, self._seed, self._names)
            report(
                "Kafka, json, 200,000 inserts into an empty collection", per_second(running.rate(running.encode(rows)))
            )
        with rig() as running:
            shuffled = self._labelled("historical-50k")
            random.Random(self._seed).shuffle(shuffled)
            figures, started = running.rate(running.encode(shuffled)), time.perf_counter()
            running.until("settled")
            settled = f"; settled {time.perf_counter() - started:.0f} s later"
            report("Kafka, json, historical-50k into an empty collection", per_second(figures) + settled)

    def latency(self) -> None:
        rows = book(STORED + 180_000, self._seed, self._names)
        with rig(stored=islice(rows, STORED)) as running:
            quiet, busy = running.encode(islice(rows, 30_000)), running.encode(rows)
            for what, messages in (("30 s", quiet), ("150 s of training and roll-out", busy)):
                figures = running.latency(messages, 1000, retrain=messages is busy)
                report(f"record to match event at 1,000/s, {what}", LATENCY.format(**figures))

    def products(self) -> None:
        for name in ("abt-buy", "amazon-google"):
            rows = self._labelled(name)
            with Resolver(link=True) as warming, Resolver(link=True) as resolver:
                warming.resolve(rows[:300])  # loads the compiled code
                started = time.perf_counter()
                resolver.resolve(rows)
                report(f"`Resolver.resolve`, {name}", f"{len(rows) / (time.perf_counter() - started):,.0f}/s")
            with rig(link=True) as running:
                first, second = running.encode(rows[::2]), running.encode(rows[1::2])
                report(f"Kafka, {name}, first half, untrained", f"{running.rate(first)['records_per_second']:,}/s")
                running.until("settled")
                report(f"Kafka, {name}, second half", f"{running.rate(second)['records_per_second']:,}/s")

    def commands(self) -> None:
        small, large, out = self._book(1000), self._book(100_000), self._scratch / "out.csv"
        report("`--help`", f"{min(timed(stream_er('--help'))[1] for _ in range(3)):.2f} s")
        first = self._resolve(small, NUMBA_CACHE_DIR=str(self._scratch / "kernels"))[1]
        report(
            "`resolve`, 1,000 records",
            f"{min(self._resolve(small)[1] for _ in range(2)):.2f} s; first run {first:.0f} s",
        )
        seconds = timed(stream_er("generate", "--records", BOOK, "--out", self._scratch / "generated"))[1]
        report(f"`generate`, {BOOK:,} records", f"{seconds:.1f} s")
        with rig() as running:
            http, truth = ["--http", running.worker.http], large / "truth.csv"
            report(
                "`produce`, 100,000 records",
                f"{timed(stream_er('produce', large / 'records.csv', *running.options))[1]:.1f} s",
            )
            running.until("settled")
            report("`export`, those", f"{timed(stream_er('export', '--out', out, *http))[1]:.1f} s")
            report("`replay`, those", f"{timed(stream_er('replay', '--truth', truth, *running.options))[1]:.1f} s")
            rows = list(islice(book(100_000, self._seed, self._names), ASKED))
            with Remote(running.worker.http) as remote:
                percentiles("HTTP search, among those", remote.search, rows)
                percentiles("HTTP explain", lambda row: remote.explain(key(row), key(rows[0])), rows[1:])

    def large(self) -> None:
        rates = []
        for stored in (STORED, LARGE):
            rows = book(stored + 409_000, self._seed, self._names)
            with rig(stored=islice(rows, stored)) as running:
                figures = running.rate(running.encode(islice(rows, 300_000)))
                rates.append(figures["records_per_second"])
                report(
                    f"Kafka, 300,000 inserts onto {stored:,}",
                    f"{per_second(figures)}; ratio {rates[-1] / rates[0]:.2f}",
                )
                alike = running.encode(namesakes(islice(rows, 50_000), self._seed))
                report("then 50,000 with one name", per_second(running.rate(alike)))
                report("then 49,000 ordinary ones", per_second(running.rate(running.encode(islice(rows, 49_000)))))
                if stored == STORED:
                    alike = running.encode(namesakes(rows, self._seed + 1))
                    report(
                        "then 10,000 more with that name, at 1,000/s", LATENCY.format(**running.latency(alike, 1000))
                    )
                    continue
                report("the worker's heap, at most", f"{running.most_heap / 1e6:.0f} MB")
                size = (running.state / "data.mdb").stat().st_blocks * 512
                report("the store", f"{size / running.until('healthy')['records']:.0f} bytes a record")
                running.worker.process.kill()
                started = time.perf_counter()
                running.start()
                running.rate(running.encode(islice(rows, 1000)))
                report("from kill -9 until 1,000 more are matched", f"{time.perf_counter() - started:.1f} s")


def main() -> None:
    usual = ("resolve", "embedded", "kafka", "latency", "products", "commands")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--splink", metavar="COMMAND", help="runs the peer's script, in an environment of its own")
    parser.add_argument("--seed", type=int, default=101, help="of the phone books")
    given = parser.parse_args()
    if unknown := set(given.parts) - {*usual, "large"}:
        parser.error(f"there is no part {min(unknown)!r}")
    print("| what | measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        parts = Parts(given.data, given.splink, given.seed, Path(scratch))
        for name in given.parts or usual:
            getattr(parts, name)()


if __name__ == "__main__":
    main()
