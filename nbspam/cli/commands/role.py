"""`nbspam role`."""

import click

from nbspam.cli import options, output, render
from nbspam.mailboxes.roles import role_of_name


@click.command("role")
@click.argument("folder")
@options.text_or_json
def command(folder: str, form: render.Form) -> None:
    """Say what a folder is for, by its name, as `sort` would.

    It prints inbox, junk, filed, all, sent, trash, view or "left out". A hook can so tell whether
    mail that left Junk was rescued or deleted.

    \b
    Example:
      nbspam role Papierkorb
    """
    found = {"folder": folder, "role": role_of_name(folder).value}
    render.show(found, form, lambda it: output.line(it["role"]))
