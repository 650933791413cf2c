"""The command line. Commands import what they need when they run, so that `--help` stays quick."""

import atexit
import gc
import io
import os
import sys
from typing import Any

import click

from stream_er.cli import client, files, operations, queries, replay, steering, streaming
from stream_er.errors import UserError

_SECTIONS = {
    "With files, and no broker": files.COMMANDS,
    "On Kafka": (*streaming.COMMANDS, *client.COMMANDS, *replay.COMMANDS),
    "Ask a worker or a state folder": queries.COMMANDS,
    "Overrule the matcher": steering.COMMANDS,
    "On a cluster": operations.COMMANDS,
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:8}", each.get_short_help_str(formatter.width)) for each in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="stream-er")
def main() -> None:
    """Find the records that describe the same person, product or thing, in files or on Kafka.

    \b
    Examples:
      stream-er demo
      stream-er resolve people.csv --out entities.csv
      stream-er dev --help
    """
    # The trainer's matrices are small: idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # spares a last collection, of objects that are about to go anyway
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results hold any script, whatever the locale


for _commands in _SECTIONS.values():
    for _command in _commands:
        main.add_command(_command)
