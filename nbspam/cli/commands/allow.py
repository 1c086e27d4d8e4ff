"""`nbspam allow`."""

from typing import Any

import click

from nbspam.cli import entries
from nbspam.entries import ALLOW


@click.command("allow")
@entries.arguments
def command(**given: Any) -> None:
    """Never call a sender's, domain's or list's mail spam.

    Mail that fails authentication is not spared. With no argument, it lists the entries. Where an
    allow and a block both fit, the more exact wins. A list's NAME is its List-Id or its address.

    \b
    Example:
      nbspam allow kim@example.org @bank.example list:garden@lists.example.org
      nbspam allow --remove @bank.example
    """
    entries.run(ALLOW, **given)
