"""Answers as tables for a terminal."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_er.cli.notices import say
from stream_er.counts import counted
from stream_er.files.contents import cell_text
from stream_er.queries.answers import Comparison, Entity, Explanation, Hit, KeptModel, Link, Member, Question
from stream_er.status import Status

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONGEST_CELL = 300


def show_status(status: Status) -> None:
    _show(
        ", ".join(map(counted, (status.records, status.entities, status.decisions), ("record", "entity", "decision")))
    )
    _show(f"sequence {status.sequence:,}, lag {status.lag:,}, {'settled' if status.settled else 'not settled'}")
    _show(f"model {status.model}{' (pinned)' * status.pinned}, with {counted(status.cplus, 'word pair')} in C+")
    if status.held:
        _show(f"model {status.held} is held back; to roll it out, run `stream-er models pin {status.held}`")
    _table(("attribute", "kind", "decisive"), ((a.name, a.kind, "yes" * a.decisive) for a in status.attributes))
    _table(
        ("blocking key", "coverage", "mean block", "largest block"),
        ((k.key, f"{k.coverage:.1%}", f"{k.mean_block:.1f}", f"{k.largest_block:,}") for k in status.keys),
    )
    _table(
        ("shard", "records", "postings", "MB"),
        ((s.number, f"{s.records:,}", f"{s.postings:,}", f"{s.store_bytes / 1e6:,.0f}") for s in status.shards),
    )


def show_hits(hits: list[Hit]) -> None:
    if not hits:
        say("No entity was found.")
    _table(
        ("entity", "records", "probability", "key", "values"),
        (
            (hit.entity, hit.size, "" if hit.probability is None else f"{hit.probability:.3f}", *_line(hit.record))
            for hit in hits
        ),
    )


def show_entity(entity: Entity) -> None:
    _show(f"{entity.id}: {counted(entity.size, 'record')}")
    _table(("attribute", "golden value", "from"), ((v.attribute, v.value, ", ".join(v.keys)) for v in entity.golden))
    _table(("entity", "key", "values"), ((record.entity, *_line(record)) for record in entity.records + entity.near))
    _links(entity.links)


def show_explanation(explanation: Explanation) -> None:
    a, b = explanation.a, explanation.b
    where = f"one entity, {a.entity}" if explanation.same_entity else f"two entities, {a.entity} and {b.entity}"
    _show(f"{a.key} and {b.key} are in {where}. {explanation.reason}")
    _comparisons(a, b, explanation.comparisons)
    _show(
        f"score {explanation.score:+.2f}, probability {explanation.probability:.3f}; "
        f"model {explanation.model} matches from {explanation.threshold}"
    )
    _show(f"shared keys: {'; '.join(explanation.shared_keys) or 'none'}")
    if len(explanation.path) > 1:
        _links(explanation.path)


def show_question(question: Question, place: str) -> None:
    now = "one entity" if question.same_entity else "apart"
    _show("")
    _show(f"Question {place}: now {now}, with probability {question.probability:.2f}")
    _comparisons(question.a, question.b, question.comparisons)


def show_models(models: list[KeptModel]) -> None:
    if not models:
        say("No model has been trained yet.")
    rows = ((model.number, model.state, f"{model.records:,}", f"{model.regrouped:.1%}") for model in models)
    _table(("model", "state", "records", "regrouped"), rows)


def _comparisons(a: Member, b: Member, lines: list[Comparison]) -> None:
    def finding(line: Comparison) -> str:
        return f"{line.comparison}: {' / '.join(line.cde)}" if line.cde else line.comparison

    rows = ((line.attribute, line.a, line.b, finding(line), f"{line.weight:+.2f}") for line in lines)
    _table(("attribute", a.key, b.key, "comparison", "weight"), rows)


def _links(links: list[Link]) -> None:
    def kind(link: Link) -> str:
        return "decided " * link.decided + ("match" if link.matched else "no match")

    _table(("a", "b", "link", "probability"), ((x.a, x.b, kind(x), f"{x.probability:.3f}") for x in links))


def _line(record: Member) -> tuple[str, str]:
    return record.key, " | ".join(map(cell_text, record.attributes.values()))


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(_plain(header), overflow="fold")
    for row in rows:
        cells = map(cell_text, row)
        table.add_row(*(_plain(cell[:_LONGEST_CELL] + "…" * (len(cell) > _LONGEST_CELL)) for cell in cells))
    if table.rows:
        Console(width=None if sys.stdout.isatty() else 1000).print(table)


def _show(line: str) -> None:
    print(_plain(line))


def _plain(text: str) -> Text:
    """A record's text is neither markup nor a command to the terminal."""
    return Text(_CONTROLS.sub(" ", text))
