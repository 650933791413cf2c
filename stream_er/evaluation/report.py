"""A replay as one HTML file, which loads nothing and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from stream_er.evaluation.markup import histogram, line_plot, tag
from stream_er.evaluation.replay_results import Contrast, Mistake, Replay, Report
from stream_er.events import Evidence
from stream_er.matching.evidence import WHOLE
from stream_er.values import as_text

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONGEST_VALUE, _CHANGES_SHOWN = 300, 100
Cell = Element | str


def as_html(report: Report, title: str) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Path(__file__).with_suffix(".css").read_text("utf-8")),
    )
    parts = [tag("h1", title), _table(*report.summary())]
    for config, run in report.runs:
        parts += [tag("h2", f"Along the stream: {config}"), tag("div", *_plots(run), class_="plots")]
    if report.against:
        parts += _changes(report.against)
    for config, run in report.runs:
        parts += _mistakes(f"Worst false merges: {config}", run.false_merges)
        parts += _mistakes(f"Worst misses: {config}", run.misses)
    return "<!doctype html>\n" + tostring(tag("html", head, tag("body", *parts), lang="en"), "unicode", method="html")


def _plots(run: Replay) -> Iterator[Element]:
    seen, scores = [point.messages for point in run.along], run.scores
    quality = {
        name: [100 * getattr(p.pairwise, name.lower()) for p in run.along] for name in ("precision", "recall", "F1")
    }
    yield line_plot("Pairwise quality, %", "messages", seen, quality)
    counts = {"true pairs": scores.true, "false pairs": scores.false}
    yield histogram(
        "Candidates by settled score", "score; the line is the threshold", scores.edges, counts, scores.threshold
    )
    latency = {name: [getattr(point.latency_ms, name) for point in run.along] for name in ("p50", "p99")}
    yield line_plot(f"Latency in batches of {run.batch_size:,}, ms", "messages", seen, latency)


def _changes(contrast: Contrast) -> Iterator[Element]:
    for verb, changed in (("joins", contrast.joined), ("parts", contrast.parted)):
        yield tag("h2", f"{contrast.config} {verb} {changed.true:,} true and {changed.false:,} false pairs")
        if shown := changed.pairs[:_CHANGES_SHOWN]:
            rows = ((_own(pair.a), _own(pair.b), "the same" if pair.true else "different") for pair in shown)
            yield tag("details", tag("summary", f"Show {len(shown)}"), _table(("record", "record", "truth"), *rows))


def _mistakes(title: str, mistakes: Sequence[Mistake]) -> list[Element]:
    shown = tag("div", *map(_mistake, mistakes), class_="mistakes") if mistakes else tag("p", "None.")
    return [tag("h2", title), shown]


def _mistake(mistake: Mistake) -> Element:
    sides = mistake.a_attributes, mistake.b_attributes
    reasons = {item.attribute: item for item in mistake.evidence}
    rows = [
        (
            _own("whole record" if name == WHOLE else name),
            *(_own(side.get(name)) for side in sides),
            _why(reasons.get(name)),
        )
        for name in {**sides[0], **sides[1], **reasons}
    ]
    return _table(("", _own(mistake.a), _own(mistake.b), f"score {mistake.score:+.1f}"), *rows)


def _why(item: Evidence | None) -> Cell:
    if item is None:
        return ""
    return tag("span", f"{item.weight:+.1f} {item.comparison}", class_="for" if item.weight > 0 else "against")


def _own(value: object) -> Element:
    """Text from a record. It takes its own direction, and leaves that of its surroundings alone."""
    parts = value if isinstance(value, list) else [] if value is None else [value]
    text = " | ".join(map(as_text, parts))
    return tag("bdi", text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…")


def _table(heading: Iterable[Cell], *rows: Sequence[Cell]) -> Element:
    body = (tag("tr", tag("th", row[0]), *(tag("td", cell) for cell in row[1:])) for row in rows)
    return tag("table", tag("thead", tag("tr", *(tag("th", cell) for cell in heading))), tag("tbody", *body))
