"""Options that several commands share. Those that are settings are gathered into one `Settings`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from stream_er.cli.notices import warn
from stream_er.errors import InputError
from stream_er.settings import Settings, load_settings

Command = Callable[..., None]

_OPTIONS: dict[str, dict[str, Any]] = {
    "bootstrap": {"metavar": "HOST:PORT", "help": "The Kafka broker.  [default: 127.0.0.1:9092]"},
    "name": {"metavar": "NAME", "help": "The collection, and the prefix of its topics.  [default: er]"},
    "state": {"metavar": "DIR", "help": "A folder that keeps the collection for later commands."},
    "http": {"metavar": "HOST:PORT", "help": "The worker's HTTP address.  [default: 127.0.0.1:6066]"},
    "id": {"metavar": "COLUMN", "help": "The column that holds the id.  [default: id]"},
    "source": {"metavar": "COLUMN", "help": "The column that holds the source.  [default: source]"},
    "link": {"is_flag": True, "default": None, "help": "Match only across sources."},
    "accept_gaps": {"is_flag": True, "default": None, "help": "Go on past expired input or a recreated topic."},
    "shards": {
        "type": int,
        "metavar": "N",
        "help": "Divide the collection into N parts, for several workers.  [default: 1]",
    },
    "method": {"type": click.Choice(["default", "cde", "dysimii"]), "help": "Use one published method alone."},
}
_SHARED = ("bootstrap", "name", "state", "http", "id", "source", "link", "method")
_FORMATS = {".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson", ".gz"}

PATH = click.Path(path_type=Path, readable=False)
"""Whoever opens it says what is wrong with it."""

files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="If the files are not UTF-8: cp1256, say, or old.csv=cp1256 for one of them."
)
decisions_option = click.option(
    "--decisions", type=PATH, metavar="FILE", help="Known answers, as CSV with the columns a,b,same."
)
topic_option = click.option(
    "--topic", "topics", multiple=True, metavar="TOPIC", help="Also read records from this topic. May be repeated."
)


def out_option(help: str, suffixes: tuple[str, ...] = (".csv",)) -> Callable[[Command], Command]:
    """`-` counts as not given. A name that promises another format is refused."""

    def check(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() in _FORMATS.difference(suffixes):
            raise click.BadParameter(f"cannot write {path.suffix}; give a name that ends in {' or '.join(suffixes)}")
        return None if path == Path("-") else path

    return click.option("--out", "-o", type=PATH, metavar="FILE", callback=check, help=help)


def _ignore(context: click.Context, option: click.Parameter, value: Any) -> None:
    if value is not None:
        warn(f"{option.opts[0]} has no effect on `{context.info_name}`")


def with_settings(*names: str, **helps: str) -> Callable[[Command], Command]:
    """Give a command `--config` and the named shared options. It receives them as `settings`.

    It accepts the other shared options too, so that a script can pass one set of them to every command.
    `helps` says, by name, what an option means to this command.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: str | None, **given: Any) -> None:
            settings = load_settings(config, **{name: given.pop(name) for name in names})
            command(settings=settings, **given)

        decorated: Command = click.option("--config", metavar="FILE", help="A TOML file of settings.")(run)
        for name in reversed(names):
            described: dict[str, Any] = _OPTIONS[name] | ({"help": helps[name]} if name in helps else {})
            decorated = click.option(f"--{name.replace('_', '-')}", **described)(decorated)
        for name in set(_SHARED).difference(names):
            unused = click.option(
                f"--{name}", f"unused_{name}", **_OPTIONS[name], hidden=True, expose_value=False, callback=_ignore
            )
            decorated = unused(decorated)
        return decorated

    return decorate


def with_topics(settings: Settings, topics: tuple[str, ...]) -> Settings:
    from stream_er.streaming.topics import Topics

    settings = replace(settings, inputs=dict.fromkeys(topics, settings.input()) | settings.inputs)
    if unusable := set(topics) - set(Topics(settings).inputs):
        raise InputError(f"{min(unusable)!r} cannot be a topic of records; to send a file, use `stream-er produce`")
    return settings
