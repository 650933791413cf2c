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


class _Commands(click.Group):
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
      stream-er dev  &  stream-er produce people.csv  &&  stream-er tail --from-start
    """
    # The trainer's matrices are small: idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # spares a last collection, of objects that are about to go anyway
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results hold any script, whatever the locale


for _module in (files, streaming, client, queries, steering, replay, operations):
    for _command in _module.COMMANDS:
        main.add_command(_command)
