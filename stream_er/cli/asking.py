"""How a command reaches a collection, and prints its answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
import msgspec

from stream_er.cli.options import with_settings
from stream_er.settings import Settings

if TYPE_CHECKING:
    from stream_er.queries.collection import Collection

STATE_HELP = "Use this state folder instead of asking a worker."
collection_options = with_settings("http", "state", state=STATE_HELP)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the HTTP API answers.")


def open_collection(settings: Settings, *, write: bool = False) -> "Collection":
    """The worker, unless a state folder is named and --http is not."""
    if click.get_current_context().params["http"] or not settings.state:
        from stream_er.web.remote import Remote

        return Remote(settings.http, settings.http_token)

    from stream_er.queries.folder import Folder

    folder = Folder(settings)
    if not write or folder.is_workers:  # a worker would undo what it did not commit itself
        return folder
    folder.close()

    from stream_er.resolver import Resolver

    return Resolver(settings=folder.settings)


def print_answer(answer: Any, as_json: bool, show: Callable[[Any], None]) -> None:
    if as_json:
        click.echo(msgspec.json.encode(answer))
    else:
        show(answer)
