"""`nbspam setup`."""

import os
from typing import Any

import click

from nbspam.accounts import config as settings_file
from nbspam.accounts.config import Account, Config
from nbspam.accounts.runs import Runs
from nbspam.cli import options, output, render, sort_options
from nbspam.cli.logging_in import Login
from nbspam.cli.setting_up import keeping, preview, questions
from nbspam.cli.setting_up.questions import Dialogue
from nbspam.errors import UsageError

_PATHS = {"model", "ca_file"}


@click.command("setup")
@click.argument("which", required=False, metavar="[EMAIL|MAILDIR|imaps://USER@HOST|ACCOUNT]")
@click.option("--name", metavar="NAME", help="What to call the account. Default: from its address.")
@click.option("--host", metavar="HOST[:PORT]", help="The IMAP server of an email address.")
@sort_options.of_an_account
@click.option("--no-suspects", is_flag=True, help="Leave doubtful mail in the inbox.")
@click.option(
    "--service/--no-service", default=None, help="Install a service that keeps it running, or not."
)
@click.option(
    "-y", "--yes", is_flag=True, help="Ask nothing: take the usual answers, but install no service."
)
@click.option("--remove", is_flag=True, help="Take an account out, and the service with the last.")
@click.option("--dry-run", is_flag=True, help="Show what a run would do, and save nothing.")
@options.text_or_json
def command(
    which: str | None,
    name: str | None,
    host: str | None,
    no_suspects: bool,
    service: bool | None,
    yes: bool,
    remove: bool,
    config: str | None,
    dry_run: bool,
    form: render.Form,
    **all_: Any,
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
    given = options.on_command_line(all_)
    if no_suspects and given.setdefault("suspects", ""):
        raise UsageError("--suspects and --no-suspects do not go together", "choose one")
    for key in given.keys() & _PATHS:
        given[key] = given[key] and os.path.abspath(os.path.expanduser(given[key]))
    settings = settings_file.load(config, may_be_new=not remove)
    dialogue = Dialogue(may_ask=not yes, as_json=form == "json")
    if remove:
        fields = keeping.remove(
            dialogue, settings, questions.saved(dialogue, settings, which or name)
        )
    else:
        old = questions.account(dialogue, settings, which, name, host)
        fields = _set_up(dialogue, settings, old, given, service, dry_run)
    render.show({"config": settings.path, **fields}, form, lambda _: None)  # all has been said


def _set_up(
    dialogue: Dialogue,
    settings: Config,
    old: Account,
    given: dict[str, Any],
    service: bool | None,
    dry_run: bool,
) -> dict[str, Any]:
    is_new, login = old.name not in settings.accounts, Login()
    sort_options.check(old.overridden(given).options)
    account = questions.with_password(dialogue, old.overridden(given), given)
    if service:
        keeping.check_passwords({**settings.accounts, account.name: account}.values())
    is_open = "suspects" not in given and (dialogue.may_ask or is_new)
    if is_open:  # so that the preview shows what the folder would get
        account = account._replace(options={"suspects": "Suspects", **account.options})
    account, shown = preview.show(dialogue, account, login)
    fields = {"account": account.name, "address": account.address, **shown}
    if dry_run:
        return {"action": "tried", **fields}
    if is_open:
        account = questions.with_suspects(dialogue, account)
    account = preview.make_suspects(dialogue, account, login)
    if "digest" not in given:
        account = questions.with_digest(dialogue, account)

    settings_file.save(settings.path, account.name, _changes(old, account, settings))
    Runs(account).expect_no_watcher()
    dialogue.say()
    dialogue.say(f"Saved as {account.name} in {output.short_path(settings.path)}.")
    return {
        "action": "added" if is_new else "changed",
        **fields,
        "suspects": account.options.get("suspects") or None,
        **keeping.offer(dialogue, settings_file.load(settings.path), service),
    }


def _changes(old: Account, new: Account, settings: Config) -> dict[str, Any]:
    """The keys to write, as the file spells them."""
    saved = settings.accounts.get(new.name)
    is_same = saved and saved.address == new.address
    changes: dict[str, Any] = {} if is_same else {"address": output.short_path(new.address)}
    for name, value in new.options.items():
        written = list(value) if isinstance(value, tuple) else value
        if written != old.options.get(name, "") and name != "debug":  # that is for this run
            changes[name.replace("_", "-")] = (
                output.short_path(value) if name in _PATHS else written
            )
    return changes
