"""`nbspam block`."""

from typing import Any

import click

from nbspam.cli import entries
from nbspam.sorting.lists import BLOCK


@click.command("block")
@entries.arguments
def command(**given: Any) -> None:
    """Send a sender's, domain's or list's mail to Junk.

    Such mail teaches the model nothing, and to rescue one switches its entry off. With no argument,
    it lists the entries. A list's NAME is its List-Id or its address.

    \b
    Example:
      nbspam block offers@shop.example @casino.example
      nbspam block --remove offers@shop.example
    """
    entries.run(BLOCK, **given)
