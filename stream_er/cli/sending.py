"""Sending a file's decisions to the collection's topic."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product

from aiokafka.admin import AIOKafkaAdminClient

from stream_er.cli.notices import report_unknown, say, warn
from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.files.keys import unknown_keys, with_keys
from stream_er.records import Decision, split_key
from stream_er.settings import Settings
from stream_er.streaming.client import Client
from stream_er.streaming.cluster import connect, connect_reader
from stream_er.streaming.decoding import decode_decision
from stream_er.streaming.snapshot import held_keys
from stream_er.streaming.startup import admit


async def send_new_decisions(settings: Settings, decisions: list[Decision]) -> None:
    """Only those that the topic has not had, so that a restart undoes no later decision or withdrawal."""
    async with connect(AIOKafkaAdminClient, settings) as admin, connect_reader(settings) as reader:
        await admit(settings, admin, reader)  # a worker that is about to be refused must change nothing
    async with Client(settings) as client:
        topic = client.topics.decisions
        async with connect_reader(settings) as reader:
            if any((await reader.beginning_offsets(client.partitions_of(topic))).values()):
                warn(
                    f"--decisions is not sent: {topic} has lost its start, so old rows cannot be told from new ones; "
                    "give the new ones to `stream-er decide --decisions`"
                )
                return
        had = await _rows_had(client)
        latest = {frozenset((each.a, each.b)): each for each in decisions}
        await send_decisions(client, [each for pair, each in latest.items() if (pair, each.same) not in had])


async def _rows_had(client: Client) -> set[tuple[frozenset[str], bool | None]]:
    """By keys and by ids, since an id in the file may have come to mean another record, or several."""
    had = set()
    async for messages in client.messages(client.topics.decisions):
        for message in messages:
            with suppress(InputError):
                decision = decode_decision(message)
                names = ((key, split_key(key)[1]) for key in (decision.a, decision.b))
                had |= {(frozenset(pair), decision.same) for pair in product(*names)}
    return had


async def send_decisions(client: Client, decisions: list[Decision], known: Iterable[str] = ()) -> None:
    """A name that is no `known` key is looked up in the collection, since the topic takes keys and no ids."""
    if unknown_keys(decisions, known):
        held = await held_keys(client)
        decisions = with_keys(decisions, held)
        report_unknown(unknown_keys(decisions, held))
    for each in decisions:
        await client.decide(each.a, each.b, each.same)
    say(f"Sent {counted(len(decisions), 'decision')} to {client.topics.decisions}")
