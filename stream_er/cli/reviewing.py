"""Making decisions from the command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click
import msgspec

from stream_er.cli.notices import say
from stream_er.cli.show import show_question
from stream_er.counts import counted
from stream_er.errors import ContradictionError, InputError
from stream_er.files.output import replacing, write_csv
from stream_er.queries.answers import Member, Question
from stream_er.queries.collection import Collection
from stream_er.queries.rehearsal import answer_from_truth
from stream_er.records import Decision
from stream_er.resolver import Resolver
from stream_er.values import as_text

_ROUND = 20
_KEYS = {"y": True, "n": False}


def make_decisions(collection: Collection, decisions: Sequence[Decision], *, wait: bool) -> None:
    standing = {frozenset((each.a, each.b)) for each in collection.decisions()}
    refused = 0
    for a, b, same in map(msgspec.structs.astuple, decisions):
        try:
            # A standing decision can be changed even if its records are gone.
            for event in collection.decide(a, b, same, wait=wait or frozenset((a, b)) in standing):
                click.echo(msgspec.json.encode(event))
        except InputError as error:
            if len(decisions) == 1:
                raise
            say(f"refused: {error}")
            refused += 1
    _learn(collection)
    if refused:
        raise InputError(f"{refused:,} of the {len(decisions):,} decisions were refused; the others stand")


def list_decisions(collection: Collection) -> None:
    decisions = collection.decisions()
    with replacing(None) as file:
        write_csv(file, {name: [as_text(getattr(each, name)) for each in decisions] for name in ("a", "b", "same")})


def interview(collection: Collection, count: int) -> None:
    seen: set[tuple[str, str]] = set()
    skipped = 0
    while len(seen) < count:
        listed = collection.review(min(_ROUND + skipped, 1000))
        questions = [question for question in listed if (question.a.key, question.b.key) not in seen]
        if not questions:
            say("There is nothing more to ask.")
            return
        for question in questions[: count - len(seen)]:
            seen.add((question.a.key, question.b.key))
            show_question(question, f"{len(seen)} of {count}")
            key = click.prompt("The same? yes, no, skip or quit", type=click.Choice(["y", "n", "s", "q"]))
            if key == "q":
                count = 0
                break
            if key == "s":
                skipped += 1
                continue
            try:
                collection.decide(question.a.key, question.b.key, _KEYS[key])
            except ContradictionError as error:
                say(f"refused: {error}")
        _learn(collection)


def rehearse(collection: Collection, truth: Mapping[str, str], count: int) -> None:
    answers = list(answer_from_truth(collection, truth, count))
    corrections = sum(question.same_entity != same for question, same in answers)
    say(f"answered {counted(len(answers), 'question')}; {corrections:,} of the answers were corrections")


def write_questions(questions: list[Question], out: Path | None) -> None:
    def values(record: Member) -> str:
        return " | ".join(map(as_text, record.attributes.values()))

    columns = {
        "a": [question.a.key for question in questions],
        "b": [question.b.key for question in questions],
        "same": [""] * len(questions),
        "probability": [f"{question.probability:.3f}" for question in questions],
        "a_values": [values(question.a) for question in questions],
        "b_values": [values(question.b) for question in questions],
    }
    with replacing(out) as file:
        write_csv(file, columns, bom=out is not None)


def _learn(collection: Collection) -> None:
    """A worker learns by itself. A state folder has nobody else to do it."""
    if isinstance(collection, Resolver):
        collection.settle()
