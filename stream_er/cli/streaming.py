"""The commands that run a broker, a worker, or both."""

from pathlib import Path

import click
from msgspec.structs import replace

from stream_er.cli.notices import say, until_stopped, warn
from stream_er.cli.options import Command, decisions_option, encoding_option, topic_option, with_settings, with_topics
from stream_er.settings import Settings

_WORKER_SETTINGS = ("name", "state", "http", "id", "source", "link", "method", "shards", "accept_gaps")
_STATE = "The worker's state folder.  [default: .stream-er/NAME]"


def _broker_options(command: Command) -> Command:
    port = click.option(
        "--port", type=click.IntRange(0, 65535), default=9092, show_default=True, metavar="PORT",
        help="The broker's port; 0 takes any free one.",
    )  # fmt: skip
    folder = click.option(
        "--dir", "folder", type=click.Path(path_type=Path), default=".stream-er/.broker", show_default=True,
        metavar="DIR", help="Where the broker keeps its topics.",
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

    with until_stopped(), Broker(folder, port) as running:
        say(f"Kafka is ready at {running.bootstrap}")
        running.wait()


@click.command()
@with_settings("bootstrap", *_WORKER_SETTINGS, state=_STATE)
@topic_option
@decisions_option
@encoding_option
def worker(settings: Settings, topics: tuple[str, ...], decisions: Path | None, encoding: str | None) -> None:
    """Resolve the records on Kafka, and publish matches and entities.

    Creates the collection's topics, and goes on from where it stopped, even with an empty state folder.
    Each row of --decisions is sent once, so a restart overrules no later decision.

    \b
    Examples:
      stream-er worker --bootstrap kafka:9092 --state /var/lib/stream-er
      stream-er worker --topic crm.public.customers --topic shop.users --link
    """
    with until_stopped():
        _run_worker(with_topics(settings, topics), decisions, encoding)


@click.command()
@with_settings(*_WORKER_SETTINGS, state=_STATE)
@topic_option
@decisions_option
@encoding_option
@_broker_options
def dev(
    settings: Settings, topics: tuple[str, ...], decisions: Path | None, encoding: str | None, port: int, folder: Path
) -> None:
    """Run a local broker and a worker together, until Ctrl-C.

    Needs Java 17 or newer. The first run fetches Kafka.

    \b
    Once it says "Worker ready", in another terminal:
      stream-er produce people.csv
      stream-er tail --from-start
    """
    from stream_er.streaming.broker import Broker

    settings = with_topics(settings, topics)
    with until_stopped(), Broker(folder, port) as running:
        say(f"Kafka is listening at {running.bootstrap}")
        _run_worker(replace(settings, bootstrap=running.bootstrap), decisions, encoding)


def _run_worker(settings: Settings, decisions: Path | None, encoding: str | None) -> None:
    import asyncio

    from stream_er.streaming.sharded.host import Host
    from stream_er.streaming.worker import Worker

    if decisions:
        from stream_er.cli.sending import send_new_decisions
        from stream_er.files import read_decisions

        asyncio.run(send_new_decisions(settings, read_decisions(decisions, encoding=encoding, warn=warn)))
    (Host if settings.shards > 1 else Worker).run_until_stopped(settings)


@click.command(short_help="Stream a generated phone book through Kafka, and score it.")
@click.option("--count", type=click.IntRange(100), default=20_000, show_default=True, help="Records to stream.")
def demo(count: int) -> None:
    """Stream a generated Arabic phone book through Kafka, and show the events and the score.

    Starts its own broker and worker, and leaves nothing running. Without Java it uses the embedded engine.

    \b
    Example:
      stream-er demo --count 50000
    """
    from stream_er.cli.demo import run_demo

    with until_stopped():
        run_demo(count)


COMMANDS = (demo, broker, worker, dev)
