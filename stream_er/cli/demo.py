"""`stream-er demo`: a generated phone book goes in, and a few of the events and the score come out."""

import asyncio
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import msgspec

from stream_er.cli.notices import say
from stream_er.evaluation.phonebook import PhoneBook, generate
from stream_er.evaluation.scores import score
from stream_er.events import Event, Match, fold
from stream_er.records import make_key
from stream_er.settings import Settings
from stream_er.streaming.broker import Broker, NoJavaError, find_java
from stream_er.streaming.client import Client
from stream_er.streaming.process import WorkerProcess

_CHUNK = 1_000
_EXAMPLES = 3


def run_demo(count: int) -> None:
    book = generate(count)
    say(f"Generated a phone book of {count:,} records, some of them misspelled copies of others.")
    with tempfile.TemporaryDirectory(prefix="stream-er-demo-") as scratch:
        try:
            find_java()
        except NoJavaError as error:
            say(f"No Kafka this time: {error}.\nThe same stream goes through the embedded engine instead.")
            events = _through_resolver(book, Path(scratch))
        else:
            events = _through_kafka(book, Path(scratch))
    _show_matches(book, events)
    _show_score(book, events)


def _through_kafka(book: PhoneBook, scratch: Path) -> list[Event]:
    say("Starting Apache Kafka and a worker. The first run also compiles the matcher, which takes a while.")
    with Broker(scratch / "broker") as broker:
        options = ["--bootstrap", broker.bootstrap, "--state", str(scratch / "state")]
        with WorkerProcess(options, scratch / "worker.log") as worker:
            return asyncio.run(_stream(book, Settings(bootstrap=broker.bootstrap), worker))


async def _stream(book: PhoneBook, settings: Settings, worker: WorkerProcess) -> list[Event]:
    await worker.until("healthy")
    async with Client(settings) as client:
        say(f"Streaming into {client.topics.records} at {settings.bootstrap}, with no labels and no config.")
        started = time.monotonic()
        await client.add(book.rows)
        await worker.until("settled", seconds=3600)
        say(f"Matched, trained and corrected in {time.monotonic() - started:.1f} s.")
        return [event async for event in client.events(from_start=True, follow=False)]


def _through_resolver(book: PhoneBook, scratch: Path) -> list[Event]:
    from stream_er.resolver import Resolver

    with Resolver(scratch / "state") as resolver:
        chunks = (book.rows[start : start + _CHUNK] for start in range(0, len(book.rows), _CHUNK))
        events = [event for chunk in chunks for event in resolver.add(chunk)]
        return [*events, *resolver.settle()]


def _show_matches(book: PhoneBook, events: list[Event]) -> None:
    rows = {make_key(row.get("source"), row["id"]): row for row in book.rows}
    click.echo("\nThe last matches, each with its two records:")
    for match in [event for event in events if isinstance(event, Match)][-_EXAMPLES:]:
        click.echo()
        for key in (match.a, match.b):
            values = (value or "-" for name, value in rows[key].items() if name not in ("id", "source"))
            click.echo(f"  {key}  {' | '.join(values)}")
        click.echo(f"  {msgspec.json.encode(match).decode()}")


def _show_score(book: PhoneBook, events: list[Event]) -> None:
    entities = fold(events)
    pairwise = score(entities, book.truth).pairwise
    kinds = Counter(type(event).__name__.lower() for event in events)
    click.echo(f"\nEvents: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}")
    found, true = len(set(entities.values())), len(set(book.truth.values()))
    click.echo(f"{len(entities):,} records make {found:,} entities; the truth has {true:,}.")
    click.echo(f"Pairwise precision {pairwise.precision:.1%}, recall {pairwise.recall:.1%}, F1 {pairwise.f1:.1%}")
