"""Sort some accounts, once or without end. One's failure stops no other."""

import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from nbspam import mailboxes
from nbspam.accounts.config import Account
from nbspam.accounts.runs import Runs
from nbspam.cli import asking, failure
from nbspam.cli.sort_display import Display, Screen
from nbspam.errors import CannotWriteError, MissingInputError, TryAgainError, UsageError
from nbspam.sorting import run
from nbspam.sorting.outcome import Settings, Tally

# A laptop may start offline, behind a hotel's login page, or before its disk is there. Nothing
# would start such an account again while the others keep the process alive.
_PASSING_FOR_A_PROVEN_ACCOUNT = (
    mailboxes.UnknownHostError,
    mailboxes.InsecureError,
    MissingInputError,
    CannotWriteError,
)
_RETRY_SECONDS = 60


class Job:
    """One account's part. Making it checks the options, and connects nowhere."""

    def __init__(self, account: Account, screen: Screen) -> None:
        self._account = account
        self._runs = Runs(account)
        self.settings = settings_of(account)
        self._display = Display(self.settings, screen, account)
        self._is_recorded = not (self.settings.dry_run or self.settings.undo)
        self._stays_on = self._has_worked = False
        self._typed_secret = functools.cache(self._ask_for_secret)

    def connect(self) -> mailboxes.Mailbox:
        """Open the mailbox."""
        options = self._account.options
        return mailboxes.open_mailbox(
            self._account.address,
            self._secret,
            options.get("oauth", False),
            os.path.expanduser(options.get("ca_file") or "") or None,
            self._display.note if options.get("debug") else None,
        )

    def once(self) -> Tally:
        """One run."""
        with closing(self.connect()) as mailbox:
            tally = run.sort(mailbox, self._account.model, self.settings, self._display)
        self._finish(tally)
        return tally

    def get_ready_to_watch(self) -> None:
        """Ask for any password now, while only one account has the terminal."""
        account = self._account
        if mailboxes.is_url(account.address) and not account.options.get("password_command"):
            self._typed_secret()

    def watch(self) -> None:
        """Runs until a fault that only the user can put right."""
        from nbspam.sorting.watch import watch

        account, display = self._account, self._display
        self._stays_on, self._has_worked = True, self._runs.latest().success is not None
        with self._runs.watching():
            display.note(f"Watching {account.address} for new mail.")
            while True:
                try:
                    for tally in watch(
                        self.connect, account.model, self.settings, display, self._pause
                    ):
                        self._finish(tally)
                        display.is_watched = False
                except _PASSING_FOR_A_PROVEN_ACCOUNT as error:
                    if not (account.name and self._runs.latest().success):
                        raise
                    self._pause(error, _RETRY_SECONDS)
                    time.sleep(_RETRY_SECONDS)

    def attempt(self, step: Callable[["Job"], object]) -> int:
        """The exit code of one of the methods above."""
        try:
            step(self)
        except BrokenPipeError:
            raise
        except Exception as error:
            self._record(error)
            if not (self._display.prefix() or self._account.options.get("debug")):
                raise
            return self._display.failed(error)
        return 0

    def _finish(self, tally: Tally) -> None:
        if self._is_recorded:
            self._runs.succeeded()
        self._display.finish(tally)

    def _pause(self, error: Exception, seconds: float) -> None:
        self._record(error)
        cause = str(error).rsplit("; ", 1)[0]
        self._display.note(f"{cause}; trying again in {seconds:g} s.")

    def _record(self, error: Exception) -> None:
        if self._is_recorded:
            self._runs.failed(failure.describe(error)[0])

    def _secret(self) -> str:
        """A command is run for each connection, since a token lasts about an hour."""
        if not (command := self._account.options.get("password_command")):
            return self._typed_secret()
        import subprocess

        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, check=False)
        secret = os.fsdecode(done.stdout).partition("\n")[0].removesuffix("\r")
        if done.returncode or not secret:
            # One that has worked may fail for a while, as when a keychain is still locked.
            may_pass = self._stays_on and self._has_worked
            kind = TryAgainError if may_pass else mailboxes.LoginRefusedError
            cause = f"exited with {done.returncode}" if done.returncode else "printed nothing"
            raise kind(f"the --password-command {cause}; try it by itself")
        self._has_worked = True
        return secret

    def _ask_for_secret(self) -> str:
        import getpass

        if secret := os.environ.get("NBSPAM_PASSWORD"):
            return secret
        what = "Access token" if self._account.options.get("oauth") else "Password"
        whose = f" for {self._account.name}" if self._account.name else ""
        try:
            if asking.has_terminal():
                return getpass.getpass(f"{what}{whose}: ")
        except EOFError:
            pass
        raise UsageError("there is no password; give --password-command, or set $NBSPAM_PASSWORD")


def settings_of(account: Account) -> Settings:
    """Those of its options that are about sorting."""
    chosen = {name: account.options[name] for name in Settings._fields if name in account.options}
    settings = Settings(**{name: value for name, value in chosen.items() if value != ""})
    return settings._replace(trust=list(map(_trusted_address, settings.trust)))


def _trusted_address(text: str) -> str:
    address = text.rpartition("<")[2].strip("> ").lower()
    if "@" not in address or {*address} & {*", *"}:
        raise UsageError(f"cannot trust {text!r}; give one address, or a domain as @example.org")
    return address


def each_once(jobs: Sequence[Job]) -> int:
    """The exit code is that of the first failure."""
    return _first([job.attempt(Job.once) for job in jobs])


def watch_all(jobs: Sequence[Job], screen: Screen) -> int:
    """Likewise, once every account has failed. Several take a thread each."""
    codes = [job.attempt(Job.get_ready_to_watch) for job in jobs]
    ready = [job for job, code in zip(jobs, codes, strict=True) if not code]
    if len(ready) == 1:
        return _first([*codes, ready[0].attempt(Job.watch)])
    from queue import SimpleQueue

    endings: SimpleQueue[int | BaseException] = SimpleQueue()

    def watch(job: Job) -> None:
        try:
            endings.put(job.attempt(Job.watch))
        except BaseException as error:
            endings.put(error)

    # A signal ends the threads wherever they are. That is safe, as any kill of `sort` is.
    try:
        for job in ready:
            job.settings = job.settings._replace(jobs=1)  # forking among threads can hang
            threading.Thread(target=watch, args=[job], daemon=True).start()
        for _ in ready:
            if isinstance(ending := endings.get(), BaseException):
                raise ending
            codes.append(ending)
    finally:
        screen.shut()
    return _first(codes)


def _first(codes: Sequence[int]) -> int:
    return next(filter(None, codes), 0)
