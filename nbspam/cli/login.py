"""Open an account's mailbox, with a password that the user types once or a command prints."""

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
    """Opens mailboxes, and remembers a typed password from one connection to the next."""

    def __init__(self) -> None:
        self.typed = ""
        self.last_sent = ""  # The last password sent, or the name of the command that gave a token.

    def open(
        self, account: Account, note: Callable[[str], None], runs: Runs | None = None
    ) -> mailboxes.Mailbox:
        """Connect to an account's mailbox. With --debug, `note` is given the log.

        An unattended run passes the account's `runs`. It then raises `LoginPausedError` rather than
        send a password that was just refused, since many providers lock an account for that.
        """
        options = account.options

        def secret() -> str:
            password = self._secret(account)
            # Tokens change by themselves, so a new one is no sign that anything was fixed.
            is_token = options.get("oauth")
            self.last_sent = (
                f"token from {options.get('password_command')}" if is_token else password
            )
            if runs:
                if os.path.exists(account.model):  # A failed first run must leave no folder behind.
                    runs.check_can_save()
                self._check_pause(runs)
            return password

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
        """Return the password or token. Its command runs each time, since tokens expire."""
        if account.lacks_password_command:
            return self.typed_secret(account)
        from nbspam.accounts import commands

        return commands.password_from(account.options["password_command"], dialogue.has_terminal())

    def typed_secret(self, account: Account) -> str:
        """Return the password from the environment, or else ask the user for it once."""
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
