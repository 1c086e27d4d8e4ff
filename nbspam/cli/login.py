"""Open an account's mailbox, with a password that is typed once or that a command prints."""

import os
import time
from collections.abc import Callable

from nbspam import mailboxes
from nbspam.accounts.config import Account
from nbspam.accounts.runs import Runs
from nbspam.cli import dialogue
from nbspam.errors import UsageError
from nbspam.mailboxes import opening


class LoginPausedError(mailboxes.LoginRefusedError):
    """The server refused this same password a short while ago, so it was not sent again."""


class Login:
    """Remembers a typed password from one connection to the next."""

    def __init__(self) -> None:
        self.typed = self.last_sent = ""

    def open(
        self, account: Account, note: Callable[[str], None], runs: Runs | None = None
    ) -> mailboxes.Mailbox:
        """Connect. With `runs`, a password that was just refused waits: many lock an account."""
        options = account.options

        def secret() -> str:
            found = self._secret(account)
            # Tokens change by themselves, so a new one is no sign that anything was mended.
            is_token = options.get("oauth")
            self.last_sent = f"token from {options.get('password_command')}" if is_token else found
            if runs:
                self._check_pause(runs)
            return found

        ca_file = os.path.expanduser(options.get("ca_file") or "") or None
        debug = note if options.get("debug") else None
        return opening.open_mailbox(
            account.address, secret, options.get("oauth", False), ca_file, debug
        )

    def _check_pause(self, runs: Runs) -> None:
        latest = runs.latest()
        if latest.refused_at and (due := latest.next_login(runs.checksum(self.last_sent))):
            when = time.strftime("%H:%M", time.localtime(due))
            pause = f"until {when} it is tried again only if it changes, or on a terminal"
            raise LoginPausedError(str(latest.error), pause)

    def _secret(self, account: Account) -> str:
        """The password or token. Its command runs for each connection, since tokens expire."""
        if account.lacks_password_command:
            return self.typed_secret(account)
        from nbspam.accounts import commands

        return commands.password_from(account.options["password_command"], dialogue.has_terminal())

    def typed_secret(self, account: Account) -> str:
        """The password in the environment, or else the one that the user types when first asked."""
        self.typed = self.typed or os.environ.get("NBSPAM_PASSWORD") or _ask(account)
        return self.typed


def _ask(account: Account) -> str:
    import getpass

    what = "Access token" if account.options.get("oauth") else "Password"
    whose = f" for {account.name}" if account.name else ""
    try:
        if dialogue.has_terminal():
            return getpass.getpass(f"{what}{whose}: ")
    except EOFError:
        pass
    raise UsageError("there is no password", "give --password-command, or set $NBSPAM_PASSWORD")
