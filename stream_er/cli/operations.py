"""The commands for those who run a collection on a cluster."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from stream_er.cli.notices import say
from stream_er.cli.options import topic_option, with_settings, with_topics
from stream_er.errors import StateError
from stream_er.settings import Settings

if TYPE_CHECKING:
    from stream_er.streaming.requirements import Plan


@click.command("topics", short_help="Print what a collection needs on a Kafka cluster.")
@with_settings("bootstrap", "name", "shards")
@topic_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--check", is_flag=True, help="Compare the cluster's topics with these instead. Changes nothing.")
def topics_command(settings: Settings, topics: tuple[str, ...], as_json: bool, check: bool) -> None:
    """Print the topics, configs, group, transactional id and ACLs that a collection needs.

    \b
    Examples:
      stream-er topics --name people
      stream-er topics --name people --check --bootstrap kafka:9092
    """
    from stream_er.streaming.requirements import plan
    from stream_er.streaming.topics import Topics

    settings = with_topics(settings, topics)
    if check:
        _check(settings)
    elif as_json:
        click.echo(msgspec.json.encode(plan(Topics(settings))))
    else:
        _show(plan(Topics(settings)))


def _show(plan: "Plan") -> None:
    width = max(len(acl.name) for acl in plan.acls)
    click.echo("Topics, with the broker's replication factor")
    for topic in plan.topics:
        configs = " ".join(f"{config}={value}" for config, value in topic.configs.items())
        click.echo(f"  {topic.name:{width}}  partitions={topic.partitions or 'any':<3}  {configs}")
    click.echo(f"\nConsumer group:   {', '.join(plan.groups)}\nTransactional id: {', '.join(plan.transactional_ids)}")
    click.echo("\nACLs. A worker that is to create its own topics also needs Create on them")
    for acl in plan.acls:
        click.echo(f"  {acl.role}  {acl.resource:16}  {acl.name:{width}}  {', '.join(acl.operations)}")


def _check(settings: Settings) -> None:
    import asyncio

    from aiokafka.admin import AIOKafkaAdminClient

    from stream_er.streaming.cluster import connect
    from stream_er.streaming.logs import show_log
    from stream_er.streaming.metadata import describe
    from stream_er.streaming.requirements import Finding, check
    from stream_er.streaming.topics import Topics

    async def look(topics: Topics) -> list[Finding]:
        async with connect(AIOKafkaAdminClient, settings) as admin:
            return await check(admin, topics, await describe(admin, topics.all))

    show_log()
    findings = asyncio.run(look(Topics(settings)))
    for finding in findings:
        click.echo(f"{'fault' if finding.fatal else 'note'}: {finding.text}")
    if any(finding.fatal for finding in findings):
        raise StateError("the topics are not as a worker needs them; without --check, this command prints how")
    click.echo(f"A worker can use the topics of {settings.name}")


@click.command(short_help="Copy a state folder, even while its worker runs.")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@with_settings("bootstrap", "name", "state", state="The state folder to copy.  [default: .stream-er/NAME]")
def backup(settings: Settings, folder: Path) -> None:
    """Copy a state folder to DIR as it is at one moment, even while its worker runs.

    Of a sharded collection, name the folder of the worker that has the lead. The shards are asked through Kafka.

    \b
    Example:
      stream-er backup /backups/monday --state /var/lib/stream-er
    """
    from stream_er.streaming.backup import back_up
    from stream_er.streaming.logs import show_log

    show_log()
    back_up(settings, folder)
    say(f"Copied {settings.folder} to {folder}")


@click.command(short_help="Make a state folder from a backup.")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, exists=True, file_okay=False))
@with_settings("bootstrap", "name", "state", "shards", state="The state folder to make.  [default: .stream-er/NAME]")
@topic_option
def restore(settings: Settings, folder: Path, topics: tuple[str, ...]) -> None:
    """Put the backup in DIR into a new state folder, for a worker to start from.

    If Kafka has no collection of this name, the backup is published as one, with its entity ids, decisions and model.
    A folder from `resolve --state` serves too.

    \b
    Example:
      stream-er restore /backups/monday --state /var/lib/stream-er --bootstrap kafka:9092
    """
    import asyncio

    from stream_er.streaming.logs import show_log
    from stream_er.streaming.restore import restore

    show_log()
    if asyncio.run(restore(folder, with_topics(settings, topics))):
        say(f"Restored {folder}, and published it as the collection {settings.name}")
    else:
        say(f"Restored {settings.folder}. If Kafka holds newer state, the worker will take that")


COMMANDS = (topics_command, backup, restore)
