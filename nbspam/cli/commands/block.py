"""`nbspam block`."""

from collections.abc import Sequence

import click

from nbspam.cli import sender_rules
from nbspam.model.sender_rules import BLOCK


@click.command()
@sender_rules.arguments
def block(
    senders: Sequence[str], remove: bool, yes: bool, config: str | None, model: str | None
) -> None:
    """Call all of a sender's, domain's or list's mail spam.

    The model does not learn from blocked mail. If `sort` sees you rescue a blocked message, it
    switches the rule off. A list's NAME is its List-Id or its address. With no argument, the
    command lists the rules.

    \b
    Example:
      nbspam block offers@shop.example @casino.example
      nbspam block --remove offers@shop.example
    """
    sender_rules.run(BLOCK, senders, remove=remove, yes=yes, config=config, model=model)
