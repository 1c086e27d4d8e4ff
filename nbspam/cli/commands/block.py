"""`nbspam block`."""

from typing import Any

import click

from nbspam.cli import entries
from nbspam.entries import BLOCK


@click.command("block")
@entries.arguments
def command(**given: Any) -> None:
    """Call all of a sender's, domain's or list's mail spam.

    Such mail teaches the model nothing, and if `sort` sees you rescue one, it switches the entry
    off. With no argument, it lists the entries. A list's NAME is its List-Id or its address.

    \b
    Example:
      nbspam block offers@shop.example @casino.example
      nbspam block --remove offers@shop.example
    """
    entries.run(BLOCK, **given)
