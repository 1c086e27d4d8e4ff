"""`nbspam sort`."""

import functools
import math
import os
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from nbspam import mailboxes
from nbspam.cli import options
from nbspam.cli.sort_display import Display
from nbspam.errors import TryAgainError, UsageError
from nbspam.sorting import run, watch
from nbspam.sorting.outcome import Settings

_CLASHES = [("undo", "watch"), ("undo", "learn_only"), ("dry_run", "watch"), ("csv", "watch")]


@click.command("sort")
@click.argument("mailbox", metavar="MAILDIR|imaps://USER@HOST[:PORT]")
@click.option("--watch", is_flag=True, help="Stay on, and sort mail as it arrives.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option("--learn-only", is_flag=True, help="Learn from the folders, and move nothing.")
@click.option("--undo", is_flag=True, help="Put back what the last run to move anything moved.")
@click.option("--inbox", metavar="FOLDER", help="The inbox, if it is not found.")
@click.option("--junk", metavar="FOLDER", help="The Junk folder, likewise.")
@click.option("--ignore", multiple=True, metavar="GLOB", help="Leave these folders out.")
@click.option(
    "--trust", multiple=True, metavar="ADDRESS", help="Never move mail from it, or from @DOMAIN."
)
@click.option(
    "--settle",
    type=click.FloatRange(0),
    default=Settings().settle,
    metavar="HOURS",
    help="Learn read or moved mail once it has stayed this long. Default: 72.",
)
@click.option(
    "--newest",
    type=click.IntRange(1),
    default=Settings().newest,
    metavar="N",
    help="On the first run, learn this many of each label. Default: 10,000.",
)
@click.option(
    "--password-command",
    metavar="COMMAND",
    help="Prints the password. Default: $NBSPAM_PASSWORD, else a prompt.",
)
@click.option("--oauth", is_flag=True, help="The password is an OAuth access token.")
@click.option("--ca-file", metavar="FILE", help="Trust the certificates in this PEM file.")
@options.model
@options.jobs
@options.as_json
@options.as_csv
def command(
    mailbox: str,
    password_command: str | None,
    oauth: bool,
    ca_file: str | None,
    model: str | None,
    as_json: bool,
    as_csv: bool,
    **given: Any,
) -> None:
    """Learn from a mailbox's folders, and move new spam to Junk.

    The first run trains a model. After that, file mail as you always do: put missed spam in Junk,
    and take wanted mail out. No message is ever deleted, altered or marked as read.

    \b
    Example:
      nbspam sort ~/Maildir --dry-run
      nbspam sort imaps://me@example.org@imap.example.org --watch
    """
    _check(given | {"csv": as_csv})
    stays_on = given.pop("watch")
    settings = Settings(**given)._replace(trust=list(map(_address, given["trust"])))
    secret = _secret(password_command, oauth, stays_on)
    ca_file = ca_file and os.path.expanduser(ca_file)
    connect = functools.partial(mailboxes.open_mailbox, mailbox, secret, oauth, ca_file)
    display = Display(settings, as_json, as_csv)
    if stays_on:
        for tally in watch.watch(connect, model, settings, display):
            display.finish(tally)
            display.is_watched = False
    else:
        with closing(connect()) as opened:
            display.finish(run.sort(opened, model, settings, display))


def _check(given: dict[str, Any]) -> None:
    for clash in _CLASHES:
        if all(given[name] for name in clash):
            first, second = (name.replace("_", "-") for name in clash)
            raise UsageError(f"--{first} and --{second} do not go together; choose one")
    if math.isnan(given["settle"]):
        raise UsageError("--settle takes a number of hours, such as 72")


def _address(text: str) -> str:
    address = text.rpartition("<")[2].strip("> ").lower()
    if "@" not in address or {*address} & {*", *"}:
        raise UsageError(f"cannot trust {text!r}; give one address, or a domain as @example.org")
    return address


def _secret(password_command: str | None, oauth: bool, stays_on: bool) -> Callable[[], str]:
    """A command is run for each connection, since a token lasts about an hour."""
    if not password_command:
        return functools.cache(lambda: os.environ.get("NBSPAM_PASSWORD") or _prompt(oauth))
    has_worked = False

    def from_command() -> str:
        import subprocess

        nonlocal has_worked
        done = subprocess.run(password_command, shell=True, stdout=subprocess.PIPE, check=False)
        secret = os.fsdecode(done.stdout).partition("\n")[0].removesuffix("\r")
        if done.returncode or not secret:
            # It may need the network, which is no reason to stop watching.
            kind = TryAgainError if stays_on and has_worked else mailboxes.LoginRefusedError
            cause = f"exited with {done.returncode}" if done.returncode else "printed nothing"
            raise kind(f"the --password-command {cause}; try it by itself")
        has_worked = True
        return secret

    return from_command


def _prompt(oauth: bool) -> str:
    import getpass

    missing = UsageError("there is no password; give --password-command, or set $NBSPAM_PASSWORD")
    if not (sys.stdin and sys.stdin.isatty()):
        raise missing
    try:
        return getpass.getpass("Access token: " if oauth else "Password: ")
    except EOFError:
        raise missing from None
