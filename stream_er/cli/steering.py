"""The commands that overrule the matcher: decide, review and models."""

import sys
from pathlib import Path

import click

from stream_er.cli.asking import STATE_HELP, collection_options, json_option, open_collection, print_answer
from stream_er.cli.notices import warn
from stream_er.cli.options import PATH, decisions_option, encoding_option, out_option, with_settings
from stream_er.records import Decision
from stream_er.settings import Settings

_ANSWERS = {"same": True, "different": False, "withdraw": None}


@click.command()
@click.argument("words", metavar="[A B same|different|withdraw]", nargs=-1)
@decisions_option
@click.option("--wait", is_flag=True, help="Accept records that have yet to arrive. Name all by their keys then.")
@encoding_option
@collection_options
def decide(
    settings: Settings, words: tuple[str, ...], decisions: Path | None, wait: bool, encoding: str | None
) -> None:
    """Overrule the model on a pair, and print the events. With no arguments, list the standing decisions as CSV.

    \b
    Examples:
      stream-er decide crm:7 web:19 different
      stream-er decide --decisions answers.csv --state kept/
    """
    from stream_er.cli.reviewing import list_decisions, make_decisions
    from stream_er.files import read_decisions

    if words and (len(words) != 3 or words[2] not in _ANSWERS):
        raise click.UsageError("give two records, and then same, different or withdraw")
    wanted = read_decisions(decisions, encoding=encoding, warn=warn) if decisions else []
    if decisions and not wanted:
        warn(f"no row of {decisions} has an answer in the column `same`")
    wanted += [Decision(words[0], words[1], _ANSWERS[words[2]])] if words else []
    with open_collection(settings, write=bool(wanted)) as collection:
        if words or decisions:
            make_decisions(collection, wanted, wait=wait)
        else:
            list_decisions(collection)


@click.command()
@click.option("--count", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="How many questions.")
@click.option(
    "--truth", type=PATH, metavar="FILE", help="Answer from this id,entity file, to measure a review's worth."
)
@out_option("Write the questions to this CSV file, for a spreadsheet.")
@encoding_option
@with_settings("http", "state", "id", "source", state=STATE_HELP)
@json_option
def review(
    settings: Settings, count: int, truth: Path | None, out: Path | None, encoding: str | None, as_json: bool
) -> None:
    """Decide the pairs whose answers teach the model most.

    Asks on a terminal. Otherwise it writes the questions as CSV: fill in `same`, and give that to `decide`.

    \b
    Examples:
      stream-er review
      stream-er review --state kept/ --count 50 --out questions.csv
      stream-er review --state kept/ --truth truth.csv --count 100
    """
    from stream_er.cli import reviewing
    from stream_er.files import read_entities

    if out and (truth or as_json):
        raise click.UsageError("--out goes with neither --truth nor --json")
    answers = read_entities(truth, settings.input(), encoding=encoding, warn=warn) if truth else None
    asks = sys.stdin.isatty() and sys.stdout.isatty() and not (as_json or out)
    with open_collection(settings, write=asks or answers is not None) as collection:
        if answers is not None:
            reviewing.rehearse(collection, answers, count)
        elif asks:
            reviewing.interview(collection, count)
        else:
            print_answer(collection.review(count), as_json, lambda questions: reviewing.write_questions(questions, out))


@click.command()
@click.argument("action", type=click.Choice(["list", "pin", "unpin", "rollback"]), default="list")
@click.argument("number", type=click.IntRange(0), required=False)
@collection_options
@json_option
def models(settings: Settings, action: str, number: int | None, as_json: bool) -> None:
    """List the kept models, pin one, or go back to the one before.

    A pinned model serves, and no new one is trained, until `unpin`. Pinning a held model rolls it out.

    \b
    Examples:
      stream-er models
      stream-er models pin 7
      stream-er models rollback --state kept/
    """
    from stream_er.cli.show import show_models

    if number is not None and action != "pin":
        raise click.UsageError("only `pin` takes a model's number")
    with open_collection(settings, write=action != "list") as collection:
        if action == "pin":
            collection.pin(number)
        elif action == "unpin":
            collection.unpin()
        elif action == "rollback":
            collection.roll_back()
        print_answer(collection.models(), as_json, show_models)


COMMANDS = (decide, review, models)
