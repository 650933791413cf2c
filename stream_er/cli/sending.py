"""Sending a file's decisions to the collection's topic."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from stream_er.cli.notices import report_unknown, say, warn
from stream_er.counts import counted
from stream_er.files import read_decisions
from stream_er.files.keys import unknown_keys, with_keys
from stream_er.records import Decision
from stream_er.settings import Settings
from stream_er.streaming.client import Client
from stream_er.streaming.snapshot import held_keys


def send_file_of_decisions(settings: Settings, path: Path, encoding: str | None) -> None:
    async def send(decisions: list[Decision]) -> None:
        async with Client(settings) as client:
            await send_decisions(client, decisions)

    asyncio.run(send(read_decisions(path, encoding=encoding, warn=warn)))


async def send_decisions(client: Client, decisions: list[Decision], known: Iterable[str] = ()) -> None:
    """A name that is no `known` key is looked up in the collection, since the topic takes keys and no ids."""
    if unknown_keys(decisions, known):
        held = await held_keys(client)
        decisions = with_keys(decisions, held)
        report_unknown(unknown_keys(decisions, held))
    for each in decisions:
        await client.decide(each.a, each.b, each.same)
    say(f"Sent {counted(len(decisions), 'decision')} to {client.topics.decisions}")
