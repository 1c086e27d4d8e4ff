"""`--users DIR --user NAME`, which make a command speak for one user."""

from collections.abc import Callable
from typing import Any

import click

from nbspam.cli.options import PATH

folder = click.option(
    "--users", type=PATH, metavar="DIR", help="The folder that holds each user's corrections."
)
_name = click.option("--user", metavar="NAME", help="Act for this user alone. Needs --users.")


def options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `users` and `user`, for `api.users`."""
    return folder(_name(command))
