"""The commands that write to a collection's topics and read them: produce and tail."""

import sys
from pathlib import Path
from typing import Literal

import click

from stream_er.cli.notices import progress_bar, report_reading, say, until_stopped, warn
from stream_er.cli.options import decisions_option, encoding_option, files_argument, with_settings
from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.settings import Settings

_PER_STEP = 20_000


@click.command()
@files_argument
@with_settings("bootstrap", "name", "id", "source")
@decisions_option
@encoding_option
@click.option(
    "--format", type=click.Choice(["json", "msgpack"]), default="json", help="Of the messages.  [default: json]"
)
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
    format: Literal["json", "msgpack"],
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

    from stream_er.cli.sending import send_decisions
    from stream_er.files import read_decisions, read_records
    from stream_er.streaming.client import Client
    from stream_er.streaming.logs import show_log
    from stream_er.streaming.snapshot import stale_keys

    if max_deletes is not None and not snapshot:
        raise click.UsageError("--max-deletes goes with --snapshot")
    show_log()
    with progress_bar() as progress:
        progress("reading", 0, 0)
        reading = read_records(files, settings, encoding=encoding)
    report_reading(reading)
    records = reading.records
    if not records:
        raise InputError("there are no records to send; a file needs a header and at least one row")
    if snapshot and reading.numbered:
        raise InputError(f"a snapshot needs ids, and {reading.numbered[0]} has none; name their column with --id")
    if snapshot and reading.rejects:
        raise InputError("a snapshot would delete the records of the rejected rows; mend them first. Nothing was sent")
    answers = read_decisions(decisions, reading.keys, encoding=encoding, warn=warn) if decisions else []

    async def send() -> None:
        async with Client(settings, format=format) as client:
            stale = await stale_keys(client, records, max_deletes) if snapshot else []
            with progress_bar() as progress:
                for start in range(0, len(records), _PER_STEP):
                    progress("sending", start, len(records))
                    await client.add(records[start : start + _PER_STEP])
            await client.delete(stale)
            deletions = f" and {counted(len(stale), 'deletion')}" if snapshot else ""
            say(f"Sent {counted(len(records), 'record')}{deletions} to {client.topics.records}")
            if decisions:
                await send_decisions(client, answers, reading.keys)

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

    with until_stopped():
        asyncio.run(show())


COMMANDS = (produce, tail)
