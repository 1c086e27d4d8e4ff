"""Install the service that keeps the accounts sorted, or remove an account and the service."""

import glob
import os
import shlex
from collections.abc import Iterable
from typing import Any

from nbspam.accounts import config as settings_file
from nbspam.accounts import services
from nbspam.accounts.config import Account, Config
from nbspam.accounts.runs import Runs
from nbspam.accounts.services import SortService
from nbspam.cli import dialogue
from nbspam.cli.output import terminal
from nbspam.errors import UnavailableError, UsageError
from nbspam.store import reading, writing


def check_passwords(accounts: Iterable[Account]) -> None:
    """Raise `UsageError` unless every account can log in unattended, as a service must."""
    for account in accounts:
        if account.lacks_password_command:
            raise UsageError(
                f"a service cannot ask for the password of {account.name}",
                "give that account a --password-command",
            )


def config_option(config: Config) -> str:
    """Return what must be added to a command for it to use this settings file."""
    is_default = config.path == settings_file.default_path()
    return "" if is_default else f" --config {shlex.quote(config.path)}"


def offer(config: Config, wanted: bool | None) -> dict[str, Any]:
    """Install the service if it is `wanted`, or else say how to do without it.

    With None, the user is asked. Returns the fields for --json.
    """
    service = services.for_this_machine(config.path)
    flag = config_option(config)
    cron_line = services.cron_line(config.path)
    try:
        check_passwords(config.accounts.values())
    except UsageError as error:
        dialogue.explain(f"Note that {error}.")
        wanted, cron_line = False, ""
    if service and wanted is None and dialogue.may_ask() and not service.is_installed():
        dialogue.explain(
            "",
            f"A background service (a {service.kind}) can sort mail as it arrives, now and at "
            "every login.",
        )
        wanted = dialogue.confirm("Install and start it?", "--service or --no-service", False)
    dialogue.say("")
    if service and wanted:
        _install(service)
    else:
        _tell_watchers(config, service)
    is_installed = bool(service and service.is_installed())
    if cron_line and not is_installed:
        dialogue.say("To sort every five minutes, add this line with crontab -e:")
        dialogue.say(f"  {cron_line}")
        if service:
            dialogue.say("Or run setup again with --service, to sort mail as it arrives.")
        dialogue.say("")
    hints = {
        "sort": "sort now; with --watch, stay on",
        "status": "see whether it is running",
        "review": "see what it moved, and why",
    }
    if is_installed:
        del hints["sort"]
    rows = [(f"  nbspam {name}{flag}", hint) for name, hint in hints.items()]
    dialogue.say("From here on:", *terminal.aligned(rows, "<"))
    dialogue.say("To teach it, put missed spam in Junk, and take wanted mail out.")
    return {
        "service": service.path if service and is_installed else None,
        "cron": None if is_installed else cron_line or None,
    }


def _install(service: SortService) -> None:
    path = terminal.short_path(service.path)
    try:
        service.install()
    except UnavailableError as error:
        raise UnavailableError(f"{path} is written, but is not running: {error}") from error
    dialogue.say(f"Installed and started {path}.", *(f"  {hint}" for hint in service.hints), "")


def _tell_watchers(config: Config, service: SortService | None) -> None:
    """Restart the service, since a watcher that is working does not read the settings again."""
    if service and service.is_installed():
        try:
            service.reload()
            dialogue.say("The service has started again, with the new settings.")
        except UnavailableError as error:
            dialogue.explain(f"The service still has the old settings: {error}.")
    elif any(Runs(account).is_watched() for account in config.accounts.values()):
        dialogue.say("A watcher is running with the old settings: stop it, or start it again.")


def remove(config: Config, account: Account) -> dict[str, Any]:
    """Remove an account, and the service if no account is left. Return the fields for --json."""
    settings_file.remove(config.path, account.name)
    dialogue.say(f"Removed {account.name}. Its mail and folders are as they were.")
    others = [other for other in config.accounts.values() if other is not account]
    service = services.for_this_machine(config.path)
    removed = None
    if service and service.is_installed() and not others:
        try:
            service.uninstall()
        except UnavailableError as error:
            dialogue.explain(f"The service may still be running: {error}.")
        removed = service.path
        dialogue.say(f"Removed the service, {terminal.short_path(removed)}.")
    else:
        _tell_watchers(config, service)
    Runs(account).remove()
    left = [config.path, *_files_of(account.model)]
    if others:
        names = ", ".join(other.name for other in others)
        dialogue.say(f"These files are left, and {names} may still need them:")
    else:
        dialogue.say("These files are left. Delete them, and any cron line, to leave nothing:")
    dialogue.say(*(f"  {terminal.short_path(path)}" for path in left))
    return {"action": "removed", "account": account.name, "removed_service": removed, "left": left}


def _files_of(model: str) -> list[str]:
    """Return the paths of a model, its journal, their backups, and hidden locks and drafts."""
    folder, stem = os.path.split(glob.escape(reading.journal_path(model).removesuffix(".journal")))
    names = ["{}.journal*", "{}.before-*", ".{}.journal.*"]
    patterns = [glob.escape(model), glob.escape(writing.draft_path(model))]
    patterns += [os.path.join(folder, name.format(stem)) for name in names]
    return [path for pattern in patterns for path in sorted(glob.glob(pattern))]
