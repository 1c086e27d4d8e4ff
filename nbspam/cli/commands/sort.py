"""`nbspam sort`, and the options for an account, which it shares with `nbspam setup`."""

import math
import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from nbspam.accounts import config as settings_file
from nbspam.accounts.config import Account
from nbspam.cli import options, sort_jobs
from nbspam.cli.options import AMOUNT, FROM_1, SHARE, flag, value
from nbspam.cli.output import render
from nbspam.cli.output.sort_display import Screen
from nbspam.errors import NbspamError, UsageError
from nbspam.util.times import DAY, HOUR

_SECONDS = {"seconds": 1, "minutes": 60, "hours": HOUR, "days": DAY, "weeks": 7 * DAY}
_CLASHES = [
    ("undo", "watch"),
    ("undo", "learn_only"),
    ("dry_run", "watch"),
    ("csv", "watch"),
    ("sweep", "watch"),
    ("sweep", "undo"),
    ("sweep", "learn_only"),
]


account_options = options.stack(
    value("--suspects FOLDER", "Move doubtful mail to this folder."),
    flag(
        "--digest/--no-digest",
        "Put a list of new suspects in the inbox: within a day if one may be wanted. Default: no.",
    ),
    value(
        "--digest-days DAYS",
        "Days between digests that would list only near-certain spam. Default: 7.",
        AMOUNT,
    ),
    flag(
        "--drain/--no-drain",
        "Move near-certain spam on to Junk, two weeks after a digest listed it. Default: no.",
    ),
    flag(
        "--second-opinion/--no-second-opinion",
        "Take wanted mail out of Junk, if it was delivered there. Default: yes.",
    ),
    flag(
        "--move-read/--no-move-read",
        "Also move new mail that is first seen already read. Default: no.",
    ),
    flag("--learn-only", "Learn from the folders, and move nothing."),
    value(
        "--inbox FOLDER",
        "A folder where new mail arrives. Repeat it for several, the main one first.",
        multiple=True,
    ),
    value("--junk FOLDER", "The Junk folder, if it is not found."),
    value("--ignore GLOB", "Leave these folders out.", multiple=True),
    value("--spam-folder GLOB", "Learn spam from these too.", multiple=True),
    value(
        "--password-command COMMAND",
        "Prints the password. Default: $NBSPAM_PASSWORD, else a prompt.",
    ),
    value(
        "--notify-command COMMAND",
        "Is given a line on standard input when sorting has stopped and needs you.",
    ),
    flag("--oauth", "The password is an OAuth access token."),
    value("--ca-file FILE", "Trust the certificates in this PEM file."),
    value("--suspect-cutoff P", "Scores from P up are suspects. Default: 0.5.", SHARE),
    value("--spam-cutoff P", "Scores from P up go to Junk. Default: the model's.", SHARE),
    value("--trust ADDRESS", "Never move mail from it, or from @DOMAIN.", multiple=True),
    value(
        "--settle HOURS",
        "Learn read or moved mail once it has stayed this long. Default: 72.",
        AMOUNT,
    ),
    value(
        "--newest N", "On the first run, learn this many of each label. Default: 10,000.", FROM_1
    ),
    flag("--debug", "Log the exchange with the server, without secrets, addresses or mail."),
    options.config,
    options.model,
    options.jobs,
)


def check(given: Mapping[str, Any]) -> None:
    """Raise `UsageError` if these options make no sense together."""
    for clash in _CLASHES:
        if all(given.get(name) for name in clash):
            first, second = (name.replace("_", "-") for name in clash)
            raise UsageError(f"--{first} and --{second} do not go together", "choose one")
    if "since" in given and not given.get("undo"):
        raise UsageError("--since says how far back --undo goes", "give both")
    if given.get("suspect_cutoff", 0) > given.get("spam_cutoff", 1):
        raise UsageError("--suspect-cutoff is above --spam-cutoff", "it must be the lower")
    for name, setting in given.items():
        if isinstance(setting, float) and math.isnan(setting):
            raise UsageError(f"--{name.replace('_', '-')} takes a number", "see --help")


def check_drain(given: Mapping[str, Any], account: Account) -> None:
    """Raise `UsageError` if --drain was `given` for an account where it could do nothing."""
    if given.get("drain") and not account.options.get("digest"):
        raise UsageError("--drain moves only what a digest has listed", "give --digest too")


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", text.lower()):
        for unit, seconds in _SECONDS.items():
            if unit.startswith(match[2]):
                return float(match[1]) * seconds
    raise click.BadParameter("write it as 30m, 2h, 3d or 1w.")


@click.command()
@click.argument("which", required=False, metavar="[ACCOUNT|MAILDIR|imaps://USER@HOST[:PORT]]")
@flag("--watch", "Stay on, and sort mail as it arrives.")
@flag("--dry-run", "Show what would happen, and change nothing.")
@flag("--sweep", "Also judge old and read mail in the inbox, unless it is answered or flagged.")
@flag("--undo", "Put back what the last run to move anything moved.")
@value("--since TIME", "With --undo: all moves of the last 2h, say.", callback=_seconds)
@account_options
@options.json_or_csv
def sort(which: str | None, watch: bool, config: str | None, **other_options: Any) -> int:
    """Learn from a mailbox's folders, and move new spam out of the inbox.

    With no argument, it sorts every account that `nbspam setup` has saved. The first run trains a
    model. After that, file mail as you always do: put missed spam in Junk, and take wanted mail
    out. No message is ever deleted, altered or marked as read.

    \b
    Example:
      nbspam sort --watch
      nbspam sort --sweep --dry-run
      nbspam sort home --undo --since 2h
      nbspam sort ~/Maildir --suspects Suspects --dry-run
    """
    given = options.on_command_line(other_options)
    modes = {"watch": watch, "csv": render.form() == "csv"}
    check(given | modes)
    if given.get("undo"):
        given["learn_only"] = False  # This overrides the settings file.
    accounts = _accounts(which, config)
    if watch and len(accounts) > 1:
        given["jobs"] = 1  # Each account has a thread, and forking among threads can hang.

    def read_account(account: Account) -> Account:
        if account.name:
            account = settings_file.load(config).account(account.name)
        check({**account.options, **given, **modes})
        check_drain(given, account.overridden(given))
        return account.overridden(given)

    screen = Screen(render.form(), is_timed=watch, is_shared=len(accounts) > 1)
    jobs = [sort_jobs.Job(partial(read_account, account), screen) for account in accounts]
    codes = sort_jobs.watch_all(jobs, screen) if watch else [job.attempt(job.once) for job in jobs]
    screen.finish()
    return next((code for code in codes if code), 0)


def _accounts(which: str | None, path: str | None) -> list[Account]:
    """Return the accounts to sort: all the saved ones, one by its name, or one by its address.

    A mailbox that is given by its address takes settings from a file only if `--config` names it.
    """
    if which is None:
        config = settings_file.load(path)
        if not config.accounts:
            raise UsageError(
                f"there is no account in {config.path}",
                "run nbspam setup, or give a Maildir or imaps://USER@HOST",
            )
        return list(config.accounts.values())
    if settings_file.NAME.fullmatch(which):
        try:
            config = settings_file.load(path)
            if config.accounts:
                return [config.account(which)]
        except NbspamError:
            if not os.path.isdir(which):
                raise
    return [Account("", which, settings_file.load(path).shared if path else {})]
