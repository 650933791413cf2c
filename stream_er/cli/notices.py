"""What commands tell the user on standard error, beside their results."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from stream_er.counts import counted

if TYPE_CHECKING:
    from stream_er.files import Reading

_REJECTS_SHOWN = 10


def say(message: str) -> None:
    click.echo(message, err=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def report_reading(reading: "Reading") -> None:
    for note in reading.notes:
        warn(note)
    for reason in list(reading.rejects.values())[:_REJECTS_SHOWN]:
        say(f"rejected: {reason}")
    if len(reading.rejects) > _REJECTS_SHOWN:
        say(f"rejected: {counted(len(reading.rejects) - _REJECTS_SHOWN, 'more row')}")


def report_unknown(keys: set[str]) -> None:
    if keys:
        warn(
            f"the decisions name {counted(len(keys), 'unknown record')}, such as {min(keys)!r}; "
            "they hold only once a record has exactly that key"
        )


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Call it with (step, done, total); a total of 0 is unknown. It draws only on a terminal."""
    if not click.get_text_stream("stderr").isatty():
        yield lambda step, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total or None)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Shows the log of a command that runs on, for which SIGTERM, like Ctrl-C, is the usual way to end."""
    from stream_er.streaming.logs import show_log

    show_log()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
