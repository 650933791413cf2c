"""The commands that need no broker: resolve, evaluate and generate."""

from collections import Counter
from pathlib import Path

import click
import msgspec

from stream_er.cli.notices import progress_bar, report_reading, report_unknown, say, warn
from stream_er.cli.options import PATH, decisions_option, encoding_option, files_argument, out_option, with_settings
from stream_er.collector import collector_paused
from stream_er.counts import counted
from stream_er.errors import InputError
from stream_er.records import split_key
from stream_er.settings import Settings


@click.command()
@files_argument
@out_option("The CSV file to write.  [default: standard output]")
@decisions_option
@encoding_option
@with_settings("link", "id", "source", "state", "method")
@collector_paused()
def resolve(
    settings: Settings, files: tuple[Path, ...], out: Path | None, decisions: Path | None, encoding: str | None
) -> None:
    """Find the entities in files, with no broker.

    Writes the input rows plus an `entity` column. Reads CSV, TSV, Excel, JSON, JSON Lines and Parquet, gzipped or
    not; `-` is standard input.

    \b
    Examples:
      stream-er resolve people.csv --out entities.csv
      stream-er resolve crm.xlsx web.jsonl --link --id customer_no
      stream-er resolve old.csv --encoding cp1256 --state kept/
    """
    from stream_er.files import read_decisions, read_records
    from stream_er.files.keys import unknown_keys, with_keys
    from stream_er.files.output import replacing, write_csv

    with replacing(out) as file:
        with progress_bar() as progress:
            progress("reading", 0, 0)
            reading = read_records(files, settings, encoding=encoding, lasting=settings.state is not None)
            keys = reading.keys
            answers = read_decisions(decisions, keys, encoding=encoding, warn=warn) if decisions else []
        report_reading(reading)
        if not keys:
            raise InputError("there are no records to resolve; a file needs a header and at least one row")
        if settings.state is None:  # a state folder may hold other sources
            _check_sources(keys, settings)

        from stream_er.resolver import Resolver

        with Resolver(settings=settings) as resolver:
            if unknown_keys(answers, keys):
                held = [*keys, *resolver.entities()]
                answers = with_keys(answers, held)
                report_unknown(unknown_keys(answers, held))
            with progress_bar() as progress:
                entities = resolver.resolve(reading, answers, lambda step, done, _: progress(step, done, len(keys)))
            status = resolver.status()
        kinds = ", ".join(f"{attribute.name} ({attribute.kind})" for attribute in status.attributes)
        write_csv(file, reading.columns(entities), bom=out is not None)

    sizes = Counter(
        dict(zip(keys, entities, strict=True)).values() if status.records != len(keys) or settings.state else entities
    )
    say(
        f"{counted(sizes.total(), 'record')}, {counted(len(sizes), 'entity')}, "
        f"the largest of size {max(sizes.values()):,}; {counted(len(reading.rejects), 'row')} rejected\n"
        f"columns: {kinds or 'none, so there was nothing to match on'}"
    )


@click.command()
@click.argument("entities", type=PATH)
@click.argument("truth", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON, from 0 to 1.")
@encoding_option
@with_settings("link", "id", "source")
def evaluate(settings: Settings, entities: Path, truth: Path, as_json: bool, encoding: str | None) -> None:
    """Score an id,entity file against the truth.

    With --link, only pairs across sources count.

    \b
    Examples:
      stream-er evaluate entities.csv truth.csv
      stream-er resolve shops.csv --link | stream-er evaluate - truth.csv --link --json
    """
    from stream_er.evaluation.scores import by_key, score
    from stream_er.files import read_entities

    found, true = (read_entities(path, settings.input(), encoding=encoding, warn=warn) for path in (entities, truth))
    scores = score(found if found.keys() & true.keys() else by_key(found, true), true, link=settings.link)
    if scores.missing:
        warn(f"there is no entity for {counted(scores.missing, 'record')} of the truth; each counts as alone")
    if scores.unlabelled:
        warn(f"the score leaves out {counted(scores.unlabelled, 'record')} that the truth does not list")
    if as_json:
        click.echo(msgspec.json.encode(scores))
        return
    click.echo(f"{'':10}{'precision':>10}{'recall':>10}{'F1':>10}")
    for name, row in (("pairwise", scores.pairwise), ("B-cubed", scores.bcubed)):
        click.echo(f"{name:10}{row.precision:10.2%}{row.recall:10.2%}{row.f1:10.2%}")
    click.echo(
        f"{counted(scores.records, 'record')}; {counted(scores.found_pairs, 'pair')} found, "
        f"{scores.right_pairs:,} of them right, out of {counted(scores.true_pairs, 'true pair')}"
    )


@click.command(context_settings={"show_default": True})
@click.option("--out", "-o", type=PATH, default="phonebook", metavar="DIR", help="The folder to write.")
@click.option("--records", "-n", type=click.IntRange(1), default=10_000, help="Half of them are duplicates.")
@click.option("--corrupted", type=click.IntRange(0, 6), default=2, help="Attributes changed in each duplicate.")
@click.option("--seed", default=0, help="The same seed gives the same book.")
@click.option("--names", type=PATH, metavar="DIR", help="male.txt, female.txt and family.txt, commonest name first.")
def generate(out: Path, records: int, corrupted: int, seed: int, names: Path | None) -> None:
    """Make an Arabic phone book with known duplicates.

    Writes records.csv, truth.csv and about.json.

    \b
    Examples:
      stream-er generate --out book
      stream-er generate --out big --records 624850 --corrupted 3 --seed 7
    """
    from stream_er.evaluation.phonebook import write_phonebook

    with progress_bar() as progress:
        progress("generating", 0, 0)
        write_phonebook(out, records, corrupted=corrupted, seed=seed, names=names)
    say(f"wrote {counted(records, 'record')} to {out / 'records.csv'}, and their truth to {out / 'truth.csv'}")


def _check_sources(keys: list[str], settings: Settings) -> None:
    if settings.link:
        first = split_key(keys[0])[0]
        if all(split_key(key)[0] == first for key in keys):
            raise InputError(
                "--link matches across sources, but there is only one; "
                "give several files, name the source column with --source, or leave out --link"
            )


COMMANDS = (resolve, evaluate, generate)
