"""`nbspam allow`."""

from collections.abc import Sequence

import click

from nbspam.cli import sender_rules
from nbspam.errors import UsageError
from nbspam.model.sender_rules import ALLOW


@click.command()
@click.option(
    "--from",
    "address_books",
    metavar="FILE",
    multiple=True,
    help="Allow the addresses in this vCard or CSV export of your contacts.",
)
@sender_rules.arguments
def allow(
    senders: Sequence[str],
    address_books: Sequence[str],
    remove: bool,
    yes: bool,
    config: str | None,
    model: str | None,
) -> None:
    """Never call a sender's, domain's or list's mail spam.

    The rule does not apply to mail that fails authentication. If both an allow and a block rule
    match, the more specific one wins. A list's NAME is its List-Id or its address. With no
    argument, the command lists the rules.

    \b
    Example:
      nbspam allow kim@example.org @bank.example list:garden@lists.example.org
      nbspam allow --from contacts.vcf
      nbspam allow --remove @bank.example
    """
    if address_books and senders:
        raise UsageError("--from cannot be combined with other senders", "run allow once for each")
    if address_books:
        sender_rules.allow_contacts(address_books, remove=remove, config=config, model=model)
    else:
        sender_rules.run(ALLOW, senders, remove=remove, yes=yes, config=config, model=model)
