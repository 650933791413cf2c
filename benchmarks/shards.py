"""One shard beside two and four, which two workers share. Prints the shard tables of docs/benchmarks.md.

    python benchmarks/shards.py DATA [PART...] [--set NAME]...

The parts are `scores`, which streams each labelled set, and `load`, which streams a phone book onto a stored one.
"""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import psutil
from accuracy import Labelled, header, row
from kafka import Rig, Row, book

from stream_er import Client, Settings
from stream_er.streaming.broker import Broker
from stream_er.streaming.process import WorkerProcess

COUNTS = (1, 2, 4)
STORED, SENT, PACED = 600_000, 200_000, 15_000


@contextmanager
def workers(shards: int, stored: list[Row] | None = None, *, link: bool = False) -> Iterator[tuple[Rig, list[int]]]:
    """With the ids of the workers' processes."""
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "broker")) as broker:
        rig = Rig(Path(scratch), broker.bootstrap, "json", link)
        rig.options += ["--shards", str(shards)]
        if stored:
            rig.preload(stored)
        other = shards > 1 and WorkerProcess([*rig.options, "--state", f"{scratch}/other"], Path(scratch, "other.log"))
        try:
            rig.start()
            while other and not all(asyncio.run(each.until("healthy", 600))["roles"] for each in (other, rig.worker)):
                time.sleep(0.1)
            rig.until("settled")
            yield rig, [each.process.pid for each in (rig.worker, other) if each]
        finally:
            rig.stop()
            if other:
                other.stop()


def stores(pids: list[int]) -> dict[str, tuple[float, int]]:
    """By the name of each store that is being written: its process's CPU seconds so far, and its bytes."""
    found = {}
    for process in [each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children())]:
        for folder in [Path(file.path).parent for file in process.open_files() if file.path.endswith("writer.lock")]:
            if (folder / "data.mdb").exists():
                found[folder.name] = sum(process.cpu_times()[:2]), (folder / "data.mdb").stat().st_size
    return dict(sorted(found.items()))


def scores(_: Path, folders: list[Path]) -> None:
    async def stream(data: Labelled, rig: Rig) -> dict[str, str]:
        async with Client(Settings(bootstrap=rig.bootstrap)) as client:
            await client.add(data.records)
            await rig.worker.until("settled", 1800)
            return await client.entities()

    header("set", *(f"F1, {count}" for count in COUNTS))
    for data in map(Labelled, folders):
        found = []
        for count in COUNTS:
            with workers(count, link=data.link) as (rig, _):
                found.append(data.f1(asyncio.run(stream(data, rig))))
        row(data.name, *found)


def load(data: Path, _: list[Path]) -> None:
    header("shards", "records/s", "p50, p99, ms", "CPU s: lead; shards", "MB: lead; shards", "records", "postings")
    rows = book(STORED + SENT + PACED, 7, data / "arabic-names")
    stored, sent, paced = list(islice(rows, STORED)), list(islice(rows, SENT)), list(rows)
    for count in COUNTS:
        with workers(count, stored) as (rig, pids):
            waits = rig.latency(rig.encode(paced), 1000)
            before, rate = stores(pids), rig.rate(rig.encode(sent))["records_per_second"]
            after, _ = stores(pids), time.sleep(2)  # shards report each second
            shards = rig.until("healthy")["shards"]
            columns = (
                [f"{seconds - before[name][0]:.1f}" for name, (seconds, _) in after.items()],
                [f"{size / 1e6:.0f}" for _, size in after.values()],
                *([f"{shard[field]:,}" for shard in shards] for field in ("records", "postings")),
            )
            row(count, f"{rate:,}", f"{waits['p50_ms']}, {waits['p99_ms']}", *map("; ".join, columns))


def main() -> None:
    parts = {"scores": scores, "load": load}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--set", action="append", dest="sets", metavar="NAME")
    given = parser.parse_args()
    folders = sorted(path.parent for path in given.data.glob("*/truth.csv"))
    for name in given.parts or parts:
        parts[name](given.data, [folder for folder in folders if not given.sets or folder.name in given.sets])


if __name__ == "__main__":
    main()
