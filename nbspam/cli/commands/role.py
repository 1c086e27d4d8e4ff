"""`nbspam role`."""

import click

from nbspam.cli import options
from nbspam.cli.output import render
from nbspam.mailboxes.roles import role_of_name


@click.command()
@click.argument("folder")
@options.json
def role(folder: str) -> None:
    """Say what a folder is for, judging by its name as `sort` would.

    It prints inbox, junk, filed, all, sent, trash, view or "left out". A mail server's hook can use
    this to tell whether a message that left Junk was rescued or deleted.

    \b
    Example:
      nbspam role Papierkorb
    """
    name = role_of_name(folder).value
    render.show({"folder": folder, "role": name}, name)
