"""The options of `sort` that describe an account. `setup` takes them too, and saves them."""

import math
from collections.abc import Mapping
from typing import Any

import click

from nbspam.cli import options
from nbspam.errors import UsageError

of_an_account = options.stack(
    click.option("--suspects", metavar="FOLDER", help="Move doubtful mail to this folder."),
    click.option(
        "--digest/--no-digest",
        help="Put a list of the suspects in the inbox, at most weekly. Default: no.",
    ),
    click.option(
        "--second-opinion/--no-second-opinion",
        default=True,
        help="Take wanted mail out of Junk, if it was delivered there. Default: yes.",
    ),
    click.option(
        "--move-read/--no-move-read",
        help="Also move new mail that is first seen already read. Default: no.",
    ),
    click.option("--learn-only", is_flag=True, help="Learn from the folders, and move nothing."),
    click.option(
        "--inbox",
        multiple=True,
        metavar="FOLDER",
        help="A folder where new mail arrives. Repeat it for several, the main one first.",
    ),
    click.option("--junk", metavar="FOLDER", help="The Junk folder, if it is not found."),
    click.option("--ignore", multiple=True, metavar="GLOB", help="Leave these folders out."),
    click.option("--spam-folder", multiple=True, metavar="GLOB", help="Learn spam from these too."),
    click.option(
        "--password-command",
        metavar="COMMAND",
        help="Prints the password. Default: $NBSPAM_PASSWORD, else a prompt.",
    ),
    click.option(
        "--notify-command",
        metavar="COMMAND",
        help="Is given a line on standard input when sorting has stopped and needs you.",
    ),
    click.option("--oauth", is_flag=True, help="The password is an OAuth access token."),
    click.option("--ca-file", metavar="FILE", help="Trust the certificates in this PEM file."),
    click.option(
        "--suspect-cutoff",
        type=options.SHARE,
        metavar="P",
        help="Scores from P up are suspects. Default: 0.5.",
    ),
    click.option(
        "--spam-cutoff",
        type=options.SHARE,
        metavar="P",
        help="Scores from P up go to Junk. Default: the model's.",
    ),
    click.option(
        "--trust",
        multiple=True,
        metavar="ADDRESS",
        help="Never move mail from it, or from @DOMAIN.",
    ),
    click.option(
        "--settle",
        type=click.FloatRange(0),
        metavar="HOURS",
        help="Learn read or moved mail once it has stayed this long. Default: 72.",
    ),
    click.option(
        "--newest",
        type=click.IntRange(1),
        metavar="N",
        help="On the first run, learn this many of each label. Default: 10,000.",
    ),
    click.option(
        "--debug",
        is_flag=True,
        help="Log the talk with the server, less secrets, addresses and mail.",
    ),
    options.config,
    options.model,
    options.jobs,
)

_CLASHES = [("undo", "watch"), ("undo", "learn_only"), ("dry_run", "watch"), ("csv", "watch")]


def check(given: Mapping[str, Any]) -> None:
    """Raise if these options make no sense together."""
    for clash in _CLASHES:
        if all(map(given.get, clash)):
            first, second = (name.replace("_", "-") for name in clash)
            raise UsageError(f"--{first} and --{second} do not go together", "choose one")
    if "since" in given and not given.get("undo"):
        raise UsageError("--since says how far back --undo goes", "give both")
    if given.get("suspect_cutoff", 0) > given.get("spam_cutoff", 1):
        raise UsageError("--suspect-cutoff is above --spam-cutoff", "it must be the lower")
    for name, value in given.items():
        if isinstance(value, float) and math.isnan(value):
            raise UsageError(f"--{name.replace('_', '-')} takes a number", "see --help")
