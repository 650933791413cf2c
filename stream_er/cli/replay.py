"""The replay command."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from msgspec.structs import asdict, replace

from stream_er.cli.notices import progress_bar, warn
from stream_er.cli.options import (
    PATH,
    decisions_option,
    encoding_option,
    out_option,
    topic_option,
    with_settings,
    with_topics,
)
from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.settings import Settings, load_settings

if TYPE_CHECKING:
    from stream_er.evaluation.replay_results import Replay, Report

_OFFSET = click.IntRange(0)
_CHANGES_SHOWN = 5


def _milliseconds(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write a time as 2026-05-31 or 2026-05-31T14:30:00+03:00") from None
    return max(round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000), 0)


@click.command()
@click.option("--truth", type=PATH, required=True, metavar="FILE", help="The true entities, as id,entity.")
@with_settings("bootstrap", "name", "id", "source", "link", "method")
@topic_option
@click.option("--against", type=PATH, metavar="FILE", help="A second config file, to compare.")
@click.option("--from-offset", type=_OFFSET, metavar="N", help="The first offset of each partition.")
@click.option("--to-offset", type=_OFFSET, metavar="N", help="The offset to stop before.")
@click.option("--since", callback=_milliseconds, metavar="TIME", help="ISO 8601; UTC unless it names a zone.")
@click.option("--until", callback=_milliseconds, metavar="TIME", help="The time to stop before.")
@decisions_option
@click.option("--skip-decisions", is_flag=True, help="Leave out the collection's decisions topic.")
@click.option("--batch", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="Records at once.")
@click.option("--json", "as_json", is_flag=True, help="Print all results as JSON.")
@click.option("--html", type=PATH, metavar="FILE", help="Write a report with plots and the worst mistakes.")
@out_option("Write the settled entities as CSV.")
@encoding_option
def replay(
    settings: Settings, topics: tuple[str, ...], as_json: bool, html: Path | None, out: Path | None, **options: Any
) -> None:
    """Re-read a topic of records into scratch state, and score it.

    The live state, the topics and the consumer groups stay as they are.

    \b
    Examples:
      stream-er replay --truth truth.csv --html report.html
      stream-er replay --truth truth.csv --since 2026-05-01 --until 2026-06-01 --json
      stream-er replay --truth truth.csv --config live.toml --against stricter.toml
    """
    from stream_er.evaluation.report import as_html
    from stream_er.files.output import replacing, write_csv

    with ExitStack() as files:
        page, listing = (path and files.enter_context(replacing(path)) for path in (html, out))
        report, entities = _measure(with_topics(settings, topics), options)
        if page:
            page.write(as_html(report, f"Replay of {settings.name}"))
        if listing:
            write_csv(listing, {"key": list(entities), "entity": list(entities.values())})
    click.echo(msgspec.json.encode(report) if as_json else _as_text(report))


def _measure(settings: Settings, options: dict[str, Any]) -> tuple["Report", dict[str, str]]:
    import asyncio

    from stream_er.evaluation.replay import replay
    from stream_er.evaluation.replay_pairs import only_in
    from stream_er.evaluation.replay_results import Contrast, Report
    from stream_er.evaluation.scores import by_key
    from stream_er.files import read_decisions, read_entities
    from stream_er.records import Record
    from stream_er.streaming.history import Range, decode_history, read_history

    given, encoding = click.get_current_context().params, options["encoding"]
    shared = {"name": settings.name, **{name: given[name] for name in ("id", "source", "link")}}
    other = options["against"] and load_settings(options["against"], **shared)
    truth = read_entities(options["truth"], settings.input(), encoding=encoding, warn=warn)
    wanted = Range(*(options[name] for name in Range._fields))
    messages = asyncio.run(read_history(settings, wanted, decisions=not options["skip_decisions"]))

    def run(settings: Settings) -> tuple["Replay", dict[str, str]]:
        items, rejected = decode_history(messages, settings)
        if not (keys := [item.key for item in items if isinstance(item, Record)]):
            raise InputError(
                f"there are no records to replay: {counted(len(messages), 'message')}, {rejected:,} rejected"
            )
        answers = (
            read_decisions(options["decisions"], keys, encoding=encoding, warn=warn) if options["decisions"] else []
        )
        with progress_bar() as progress:
            result, entities = replay(
                [*answers, *items], truth, settings, batch_size=options["batch"], progress=progress
            )
        return replace(result, messages=len(messages), rejected=result.rejected + rejected), entities

    result, ours = run(settings)
    contrast = None
    if other:
        second, theirs = run(other)
        joined, parted = (
            only_in(a, b, by_key(truth, a), link=settings.link) for a, b in ((theirs, ours), (ours, theirs))
        )
        contrast = Contrast(str(options["against"]), second, joined, parted)
    name = given["method"] or given["config"] or settings.method
    return Report(**asdict(result), config=name, against=contrast), ours


def _as_text(report: "Report") -> str:
    rows = report.summary()
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["   ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
    if against := report.against:
        for verb, changed in (("joins", against.joined), ("parts", against.parted)):
            lines.append(f"\n{against.config} {verb} {changed.true:,} true and {changed.false:,} false pairs")
            lines += [f"  {p.a!r} {p.b!r} ({'true' if p.true else 'false'})" for p in changed.pairs[:_CHANGES_SHOWN]]
    return "\n".join(lines)


COMMANDS = (replay,)
