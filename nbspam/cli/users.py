"""`--users DIR --user NAME`, which make a command speak for one user."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from nbspam.cli import output
from nbspam.cli.options import PATH

if TYPE_CHECKING:
    from nbspam.api.classifier import Classifier

folder = click.option(
    "--users", type=PATH, metavar="DIR", help="The folder that holds each user's corrections."
)
_name = click.option("--user", metavar="NAME", help="Act for this user alone. Needs --users.")


def options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `users` and `user`, for `api.users`."""
    return folder(_name(command))


def info_fields(classifier: "Classifier") -> dict[str, Any]:
    """What `info --json` adds for a user."""
    return classifier.layer_info()._asdict() if classifier.layer else {}


def info_rows(classifier: "Classifier") -> list[tuple[str, str]]:
    """What `info` adds to its table for a user."""
    if not (fields := info_fields(classifier)):
        return []
    taught = fields["user_messages"]
    return [
        ("user", fields["user"]),
        ("user's layer", fields["layer"] if any(taught.values()) else "none"),
        ("user's messages", output.counted(taught)),
    ]
