"""`nbspam sort`."""

import os
import re
from functools import partial
from typing import Any

import click

from nbspam.accounts import config as settings_file
from nbspam.accounts.config import Account
from nbspam.cli import options, render, sort_jobs, sort_options
from nbspam.cli.sort_display import Screen
from nbspam.errors import NbspamError, UsageError

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", text.lower()):
        for unit, seconds in _SECONDS.items():
            if unit.startswith(found[2]):
                return float(found[1]) * seconds
    raise click.BadParameter("write it as 30m, 2h, 3d or 1w.")


@click.command("sort")
@click.argument("which", required=False, metavar="[ACCOUNT|MAILDIR|imaps://USER@HOST[:PORT]]")
@click.option("--watch", is_flag=True, help="Stay on, and sort mail as it arrives.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
@click.option("--undo", is_flag=True, help="Put back what the last run to move anything moved.")
@click.option(
    "--since", metavar="TIME", callback=_seconds, help="With --undo: all moves of the last 2h, say."
)
@sort_options.of_an_account
@options.text_json_or_csv
def command(
    which: str | None, watch: bool, config: str | None, form: render.Form, **all_: Any
) -> int:
    """Learn from a mailbox's folders, and move new spam out of the inbox.

    With no argument, it sorts every account that `nbspam setup` has saved. The first run trains a
    model. After that, file mail as you always do: put missed spam in Junk, and take wanted mail
    out. No message is ever deleted, altered or marked as read.

    \b
    Example:
      nbspam sort --watch
      nbspam sort home --undo --since 2h
      nbspam sort ~/Maildir --suspects Suspects --dry-run
    """
    given, modes = options.on_command_line(all_), {"watch": watch, "csv": form == "csv"}
    sort_options.check(given | modes)
    if given.get("undo"):
        given["learn_only"] = False  # whatever the file says
    accounts = _accounts(which, config)
    if watch and len(accounts) > 1:
        given["jobs"] = 1  # each account has a thread, and forking among threads can hang

    def read_account(first_read: Account) -> Account:
        name = first_read.name
        account = (settings_file.load(config).account(name) if name else first_read).overridden(
            given
        )
        sort_options.check({**account.options, **modes})
        return account

    screen = Screen(form == "json", form == "csv", is_timed=watch, is_shared=len(accounts) > 1)
    jobs = [sort_jobs.Job(partial(read_account, each), screen) for each in accounts]
    if watch:
        return sort_jobs.watch_all(jobs, screen)
    code = sort_jobs.each_once(jobs)
    screen.finish()
    return code


def _accounts(which: str | None, path: str | None) -> list[Account]:
    """An address gets no settings but those of a file that `--config` names."""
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
