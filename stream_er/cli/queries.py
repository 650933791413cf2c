"""The commands that ask a running worker or a state folder."""

from pathlib import Path
from typing import Any

import click
import msgspec

from stream_er.cli.asking import collection_options, json_option, open_collection, print_answer
from stream_er.cli.notices import say, warn
from stream_er.cli.options import Command, out_option
from stream_er.errors import InputError
from stream_er.settings import Settings

_JSON_LINES = (".jsonl", ".ndjson")


def _golden_options(command: Command) -> Command:
    rule = click.option(
        "--rule", type=click.Choice(["frequent", "newest"]), default="frequent", show_default=True,
        help="Which value a golden record takes.",
    )  # fmt: skip
    prefer = click.option(
        "--prefer", multiple=True, metavar="SOURCE", help="A source whose values win. May be repeated."
    )
    return rule(prefer(command))


@click.command()
@collection_options
@json_option
def status(settings: Settings, as_json: bool) -> None:
    """Show a collection's counts and model, and whether it is settled.

    \b
    Examples:
      stream-er status
      stream-er status --state kept/ --json
    """
    from stream_er.cli.show import show_status

    with open_collection(settings) as collection:
        print_answer(collection.status(), as_json, show_status)


@click.command(short_help="Find the entities that a partial record may describe.")
@click.argument("terms", metavar="ATTRIBUTE=VALUE...", nargs=-1)
@click.option("--exact", metavar="VALUE", help="List every entity that holds this value instead.")
@click.option("--in", "attribute", metavar="ATTRIBUTE", help="Where --exact looks.  [default: everywhere]")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="The most entities to list.  [default: 10, or 1000 with --exact]",
)
@collection_options
@json_option
def search(
    settings: Settings,
    terms: tuple[str, ...],
    exact: str | None,
    attribute: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Find the entities that a partial record may describe, without inserting it.

    \b
    Examples:
      stream-er search first_name=Mona family_name=Adel
      stream-er search '{"name": "Mona Adel", "phones": ["0791234567"]}' --state kept/
      stream-er search --exact 0791234567 --in phone
    """
    from stream_er.cli.show import show_hits

    if bool(terms) == (exact is not None) or (attribute and terms):
        raise click.UsageError("give either ATTRIBUTE=VALUE pairs, or --exact VALUE and perhaps --in")
    with open_collection(settings) as collection:
        if exact is None:
            hits = collection.search(_partial_record(terms), limit or 10)
        else:
            hits = collection.holders(exact, attribute, limit or 1000)
            if len(hits) == (limit or 1000):
                warn("there may be more; raise --limit")
        print_answer(hits, as_json, show_hits)


def _partial_record(terms: tuple[str, ...]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for term in terms:
        name, equals, value = term.partition("=")
        if term.lstrip().startswith("{"):
            try:
                record |= msgspec.json.decode(term, type=dict[str, Any])
            except msgspec.DecodeError as error:
                raise InputError(f"cannot read the record as JSON: {error}") from None
        elif equals:
            record[name] = [record[name], value] if name in record else value
        else:
            raise click.UsageError(f"write {term!r} as ATTRIBUTE=VALUE, or look for it everywhere with --exact")
    return record


@click.command()
@click.argument("id", metavar="[ENTITY]", required=False)
@click.option("--key", metavar="KEY", help="A record whose entity to show.")
@click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="The most records to show."
)
@_golden_options
@collection_options
@json_option
def entity(settings: Settings, as_json: bool, **parameters: Any) -> None:
    """Show an entity: its golden record, its records and their links. Old ids redirect.

    \b
    Examples:
      stream-er entity e41
      stream-er entity --key crm:7 --rule newest --prefer crm
    """
    from stream_er.cli.show import show_entity

    with open_collection(settings) as collection:
        print_answer(collection.entity(**parameters), as_json, show_entity)


@click.command()
@click.argument("a")
@click.argument("b")
@collection_options
@json_option
def explain(settings: Settings, a: str, b: str, as_json: bool) -> None:
    """Say why two records are one entity, or why they are not.

    \b
    Examples:
      stream-er explain crm:7 web:19
      stream-er explain 7 19 --state kept/ --json
    """
    from stream_er.cli.show import show_explanation

    with open_collection(settings) as collection:
        print_answer(collection.explain(a, b), as_json, show_explanation)


@click.command()
@out_option("The file to write.  [default: standard output]", (".csv", *_JSON_LINES))
@click.option("--format", type=click.Choice(["csv", "jsonl"]), help="[default: as the name of --out says, or csv]")
@click.option("--golden", is_flag=True, help="Write one golden record for each entity.")
@_golden_options
@collection_options
def export(settings: Settings, out: Path | None, format: str | None, **parameters: Any) -> None:
    """Write every record with its entity, as of one event.

    Each row bears that event's sequence. To stay up to date, apply the events that follow it.

    \b
    Examples:
      stream-er export --out entities.csv
      stream-er export --golden --prefer crm --state kept/ --out golden.jsonl
    """
    from stream_er.files.output import replacing

    is_jsonl = format == "jsonl" if format else out and out.suffix.lower() in _JSON_LINES
    with replacing(out) as file, open_collection(settings) as collection:
        if out and not is_jsonl:
            file.write("\ufeff")  # or Excel garbles all but ASCII
        sequence = collection.export(file, format="jsonl" if is_jsonl else "csv", **parameters)
    say(f"exported as of sequence {sequence}; resume from {sequence + 1}")


COMMANDS = (status, search, entity, explain, export)
