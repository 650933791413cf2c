"""The commands that work with Kafka."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from msgspec.structs import replace

from stream_er.cli.files import decisions_option, encoding_option, report_reading
from stream_er.cli.options import Command, with_settings
from stream_er.errors import InputError
from stream_er.settings import Settings

_WORKER_SETTINGS = ("name", "state", "http", "id", "source", "link", "method", "shards", "accept_gaps")

topic_option = click.option(
    "--topic", "topics", multiple=True, metavar="TOPIC", help="Also read records from this topic. May be repeated."
)


def _broker_options(command: Command) -> Command:
    port = click.option(
        "--port", type=click.IntRange(0, 65535), default=9092, show_default=True, help="0 takes any free port."
    )
    folder = click.option(
        "--dir", "folder", type=click.Path(path_type=Path), default=".stream-er/.broker", show_default=True,
        help="Where the broker keeps its topics.",
    )  # fmt: skip
    return port(folder(command))


@click.command()
@_broker_options
def broker(port: int, folder: Path) -> None:
    """Run one Apache Kafka node on loopback, for trying and testing.

    Needs Java 17 or newer. The first run fetches Kafka from Maven Central.

    \b
    Examples:
      stream-er broker
      stream-er broker --port 19092 --dir /tmp/kafka
    """
    from stream_er.streaming.broker import Broker

    with _until_stopped(), Broker(folder, port) as running:
        click.echo(f"Kafka is ready at {running.bootstrap}", err=True)
        running.wait()


@click.command()
@with_settings("bootstrap", *_WORKER_SETTINGS)
@topic_option
def worker(settings: Settings, topics: tuple[str, ...]) -> None:
    """Resolve the records on Kafka, and publish matches and entities.

    Creates the collection's topics, and goes on from where it stopped, even with an empty state folder.

    \b
    Examples:
      stream-er worker --bootstrap kafka:9092 --state /var/lib/stream-er
      stream-er worker --topic crm.public.customers --topic shop.users --link
    """
    with _until_stopped():
        _run_worker(settings, topics)


@click.command()
@with_settings(*_WORKER_SETTINGS)
@topic_option
@_broker_options
def dev(settings: Settings, topics: tuple[str, ...], port: int, folder: Path) -> None:
    """Run a local broker and a worker together.

    \b
    Example:
      stream-er dev  &  stream-er produce people.csv  &&  stream-er tail --from-start
    """
    from stream_er.streaming.broker import Broker

    with _until_stopped(), Broker(folder, port) as running:
        click.echo(f"Kafka is listening at {running.bootstrap}", err=True)
        _run_worker(replace(settings, bootstrap=running.bootstrap), topics)


def _run_worker(settings: Settings, topics: tuple[str, ...]) -> None:
    from stream_er.streaming.worker import run_worker

    run_worker(with_topics(settings, topics))


def with_topics(settings: Settings, topics: tuple[str, ...]) -> Settings:
    from stream_er.streaming.topics import Topics

    settings = replace(settings, inputs=dict.fromkeys(topics, settings.input()) | settings.inputs)
    if unusable := set(topics) - set(Topics(settings).inputs):
        raise InputError(f"{min(unusable)!r} cannot be a topic of records; to send a file, use `stream-er produce`")
    return settings


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@with_settings("bootstrap", "name", "id", "source")
@decisions_option
@encoding_option
@click.option("--format", type=click.Choice(["json", "msgpack"]), default="json", show_default=True, help="To send.")
@click.option("--snapshot", is_flag=True, help="The files are a full export: delete what their sources no longer hold.")
@click.option(
    "--max-deletes", type=click.IntRange(0), metavar="N",
    help="The most that --snapshot may delete.  [default: a tenth of each source]",
)  # fmt: skip
def produce(
    settings: Settings,
    files: tuple[Path, ...],
    decisions: Path | None,
    encoding: str | None,
    format: str,
    snapshot: bool,
    max_deletes: int | None,
) -> None:
    """Send the records in files to the collection's topic.

    \b
    Examples:
      stream-er produce people.csv
      stream-er produce crm.xlsx --id customer_no --snapshot
    """
    import asyncio

    from stream_er.files import read_decisions, read_records
    from stream_er.streaming.client import Client
    from stream_er.streaming.logs import show_log
    from stream_er.streaming.snapshot import stale_keys

    if max_deletes is not None and not snapshot:
        raise click.UsageError("--max-deletes goes with --snapshot")
    show_log()
    reading = read_records(files, settings, encoding=encoding)
    report_reading(reading)
    records = reading.records
    if not records:
        raise InputError("there are no records to send; a file needs a header and at least one row")
    if snapshot and reading.rejects:
        raise InputError("a snapshot would delete the records of the rejected rows; mend them first. Nothing was sent")
    answers = read_decisions(decisions, [record.key for record in records], encoding=encoding) if decisions else []

    async def send() -> None:
        async with Client(settings, format="json" if format == "json" else "msgpack") as client:
            stale = await stale_keys(client, records, max_deletes) if snapshot else []
            await client.add(records)
            await client.delete(stale)
            for answer in answers:
                await client.decide(answer.a, answer.b, answer.same)
            deletions = f" and {len(stale):,} deletions" if snapshot else ""
            click.echo(f"Sent {len(records):,} records{deletions} to {client.topics.records}", err=True)
            if decisions:
                click.echo(f"Sent {len(answers):,} decisions to {client.topics.decisions}", err=True)

    asyncio.run(send())


@click.command()
@with_settings("bootstrap", "name")
@click.option("--from-start", is_flag=True, help="Begin with the first event, not the next one.")
@click.option("--follow/--no-follow", default=True, help="Wait for more events, or stop at the last one so far.")
@click.option("--rejects", is_flag=True, help="Show the messages that could not be used instead.")
def tail(settings: Settings, from_start: bool, follow: bool, rejects: bool) -> None:
    """Print the collection's events as JSON Lines.

    \b
    Examples:
      stream-er tail
      stream-er tail --from-start --no-follow > events.jsonl
      stream-er tail --rejects --from-start
    """
    import asyncio

    from stream_er.streaming.client import Client
    from stream_er.streaming.messages import as_json

    async def show() -> None:
        async with Client(settings) as client:
            topic = client.topics.rejects if rejects else client.topics.matches
            async for messages in client.messages(topic, from_start=from_start, follow=follow):
                sys.stdout.buffer.write(b"".join([as_json(message.value) + b"\n" for message in messages]))
                sys.stdout.buffer.flush()

    with _until_stopped():
        asyncio.run(show())


@click.command()
@click.option("--count", type=click.IntRange(100), default=20_000, show_default=True, help="Records to stream.")
def demo(count: int) -> None:
    """Stream a generated Arabic phone book through Kafka, and show the events and the score.

    Starts its own broker and worker, and leaves nothing running. Without Java it uses the embedded engine.

    \b
    Example:
      stream-er demo --count 50000
    """
    from stream_er.cli.demo import run_demo

    with _until_stopped():
        run_demo(count)


@contextmanager
def _until_stopped() -> Iterator[None]:
    """SIGTERM, like Ctrl-C, is the usual way for these commands to end."""
    from stream_er.streaming.logs import show_log

    show_log()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


COMMANDS = (demo, broker, worker, dev, produce, tail)
