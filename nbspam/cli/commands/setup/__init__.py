"""`nbspam setup`. Its steps are in the modules beside this one."""

import os
import shlex
from typing import Any

import click

from nbspam.accounts import config as settings_file
from nbspam.accounts.config import Account, Config
from nbspam.accounts.runs import Runs
from nbspam.cli import dialogue, options
from nbspam.cli.commands.setup import keeping, preview, questions
from nbspam.cli.commands.sort import account_options, check, check_drain
from nbspam.cli.login import Login
from nbspam.cli.options import flag, value
from nbspam.cli.output import render, terminal
from nbspam.errors import UsageError

_PATHS = {"model", "ca_file"}


@click.command()
@click.argument("which", required=False, metavar="[EMAIL|MAILDIR|imaps://USER@HOST|ACCOUNT]")
@value("--name NAME", "What to call the account. Default: from its address.")
@value("--host HOST[:PORT]", "The IMAP server of an email address.")
@account_options
@flag("--no-suspects", "Leave doubtful mail in the inbox.")
@flag("--service/--no-service", "Install a service that keeps it running, or not.", default=None)
@flag("-y --yes", "Ask nothing: take the usual answers, but install no service.")
@flag("--remove", "Take an account out, and the service with the last.")
@flag("--dry-run", "Show what a run would do, and save nothing.")
@options.json
def setup(
    which: str | None,
    name: str | None,
    host: str | None,
    no_suspects: bool,
    service: bool | None,
    yes: bool,  # The module `dialogue` reads this option.
    remove: bool,
    config: str | None,
    dry_run: bool,
    **other_options: Any,
) -> None:
    """Add a mailbox, and keep it sorted. Start here.

    It asks a few questions, shows what a first run would do, and saves the account with any
    of sort's options. It moves no mail itself, and installs nothing unasked. Run it again to add
    or change an account.

    \b
    Example:
      nbspam setup
      nbspam setup ~/Maildir --suspects Suspects --yes
      nbspam setup --remove home
    """
    given = options.on_command_line(other_options)
    if no_suspects and given.setdefault("suspects", ""):
        raise UsageError("--suspects and --no-suspects do not go together", "choose one")
    for key in given.keys() & _PATHS:
        given[key] = given[key] and os.path.abspath(os.path.expanduser(given[key]))
    settings = settings_file.load(config, may_be_new=not remove)
    if remove:
        fields = keeping.remove(settings, questions.saved(settings, which or name))
    else:
        old = questions.account(settings, which, name, host)
        fields = _set_up(settings, old, given, service, dry_run)
    render.show(
        {"config": settings.path, **fields}, lambda _: None
    )  # The text has been printed already.


def _set_up(
    settings: Config,
    old: Account,
    given: dict[str, Any],
    service: bool | None,
    dry_run: bool,
) -> dict[str, Any]:
    """Preview an account, ask what is left to ask, and save it. Return the fields for --json."""
    is_new, login = old.name not in settings.accounts, Login()
    check(old.overridden(given).options)
    account = questions.with_password(old.overridden(given), given)
    if service:
        keeping.check_passwords({**settings.accounts, account.name: account}.values())
    is_undecided = "suspects" not in given and (dialogue.may_ask() or is_new)
    if is_undecided:  # The preview is to show what that folder would get.
        account = account._replace(options={"suspects": "Suspects", **account.options})
    account, shown = preview.show(account, login, is_undecided and dialogue.may_ask())
    fields = {"account": account.name, "address": account.address, **shown}
    if dry_run:
        _mention_old_spam(shown["old_spam"], f"sort {shlex.quote(account.address)} --sweep")
        return {"action": "tried", **fields}
    if is_undecided:
        account = questions.with_suspects(account)
    account = preview.make_suspects(account, login)
    if "digest" not in given:
        account = questions.with_digest(account)
    if "drain" not in given:
        account = questions.with_drain(account)
    check_drain(given, account)

    settings_file.save(settings.path, account.name, _changes(old, account, settings))
    Runs(account).expect_no_watcher()
    dialogue.say("", f"Saved as {account.name} in {terminal.short_path(settings.path)}.")
    service_fields = keeping.offer(settings_file.load(settings.path), service)
    sweep = f"sort {account.name}{keeping.config_option(settings)} --sweep"
    _mention_old_spam(shown["old_spam"], sweep)
    return {
        "action": "added" if is_new else "changed",
        **fields,
        "suspects": account.options.get("suspects") or None,
        **service_fields,
    }


def _mention_old_spam(count: int, command: str) -> None:
    if count:
        dialogue.explain(
            "",
            f"The trial also found {count:,} old or already read spam in your inbox, which a usual "
            "run leaves alone. To see them, and then without --dry-run to clean them out:",
        )
        dialogue.say(f"  nbspam {command} --dry-run")


def _changes(old: Account, new: Account, settings: Config) -> dict[str, Any]:
    """Return the settings that have changed, as the file spells them."""
    saved = settings.accounts.get(new.name)
    is_same = saved and saved.address == new.address
    changes: dict[str, Any] = {} if is_same else {"address": terminal.short_path(new.address)}
    for name, setting in new.options.items():
        written = list(setting) if isinstance(setting, tuple) else setting
        if name == "debug" or written == old.options.get(name, ""):  # --debug is for one run.
            continue
        changes[name.replace("_", "-")] = (
            terminal.short_path(setting) if name in _PATHS else written
        )
    return changes
