"""Sort some accounts, once or without end. The failure of one account does not stop the others."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from queue import SimpleQueue

from nbspam import mailboxes
from nbspam.accounts.config import Account
from nbspam.accounts.runs import Runs
from nbspam.cli import dialogue
from nbspam.cli.login import Login, LoginPausedError
from nbspam.cli.output.sort_display import Display, Screen
from nbspam.errors import NbspamError, TryAgainError, explained
from nbspam.mailboxes import LoginRefusedError
from nbspam.model import sender_rules
from nbspam.sorting import run
from nbspam.sorting.outcome import Settings, Tally
from nbspam.sorting.watch import Watcher
from nbspam.util.times import local_time
from nbspam.util.wording import printable

# The exit codes of faults that may pass by themselves. A laptop that is offline knows no host, and
# one behind a hotel's login page meets a wrong certificate.
_MAY_PASS = (os.EX_TEMPFAIL, os.EX_NOHOST, os.EX_PROTOCOL, os.EX_IOERR, os.EX_SOFTWARE)


class Job:
    """The sorting of one account. Creating a job checks its options, and does not connect.

    `read_account` is called again after each fault of a watcher, in case the user has fixed it.
    """

    def __init__(self, read_account: Callable[[], Account], screen: Screen) -> None:
        self._read_account, self._screen = read_account, screen
        self._login = Login()
        self._use(read_account())

    def _use(self, account: Account) -> None:
        self._settings = settings_of(account)
        self._account, self.runs = account, Runs(account)
        self._display = Display(self._settings, self._screen, account)
        self._is_recorded = not (self._settings.dry_run or self._settings.undo)

    def _connect(self, is_attended: bool) -> closing[mailboxes.Mailbox]:
        runs = None if is_attended else self.runs
        return closing(self._login.open(self._account, self._display.note, runs))

    def once(self) -> None:
        """Connect, and make one run."""
        with self._connect(dialogue.has_terminal()) as mailbox:
            tally = run.sort(mailbox, self._account.model, self._settings, self._display)
        self._finish(tally)

    def get_ready_to_watch(self) -> None:
        """Ask for any password now, while only one account has the terminal."""
        if self._account.lacks_password_command:
            self._login.typed_secret(self._account)

    def watch(self) -> None:
        """Sort without end. Only an error in the first run that cannot go away is raised."""
        watcher, is_attended = Watcher(), dialogue.has_terminal()
        while True:
            account = self._account
            with self.runs.watching():
                self._display.note(f"Watching {account.address} for new mail.")
                while self._account == account:
                    self._watch_until_a_fault(watcher, is_attended)
                    is_attended = False
                    with suppress(NbspamError):  # The settings file may be half edited.
                        if (latest := self._read_account()) != account:
                            self._use(latest)

    def _watch_until_a_fault(self, watcher: Watcher, is_attended: bool) -> None:
        account, display = self._account, self._display
        try:
            with self._connect(is_attended) as mailbox:
                for tally in watcher.runs(mailbox, account.model, self._settings, display):
                    self._finish(tally)
                    display.is_watched = False
        except BrokenPipeError:
            raise
        except Exception as error:
            if not (watcher.has_worked or self._may_go_away(error, is_attended)):
                raise
            self._record(error)
            seconds = watcher.pause_after(error)
            if not isinstance(error, LoginPausedError):
                text = error.cause if isinstance(error, TryAgainError) else explained(error)
                display.note(f"{text}; trying again in {seconds:g} s.")
        # We sleep outside the handler, because the exception holds all the failed run's memory.
        time.sleep(seconds)

    def _may_go_away(self, error: Exception, is_attended: bool) -> bool:
        """Whether a fault could go away while the watcher stays on."""
        is_typed = is_attended and self._account.lacks_password_command
        if is_typed and isinstance(error, LoginRefusedError):
            return False
        return bool(self._account.name) or isinstance(error, TryAgainError)

    def attempt(self, step: Callable[[], None]) -> int:
        """Call `once`, `get_ready_to_watch` or `watch`, and return an exit code."""
        try:
            step()
        except BrokenPipeError:
            raise
        except Exception as error:
            self._record(error)
            if not (self._display.prefix() or self._account.options.get("debug")):
                raise
            self._display.note(str(explained(error)))
            return explained(error).exit_code
        return 0

    def _finish(self, tally: Tally) -> None:
        if self._is_recorded:
            self.runs.succeeded(tally.arrived, tally.arrived_read, not dialogue.has_terminal())
        self._display.finish(tally)

    def _record(self, error: Exception) -> None:
        """Record a failure, and raise the alarm if that is due."""
        if not self._is_recorded:
            return
        explanation = explained(error)
        if not isinstance(error, LoginPausedError):
            refused = ""
            if isinstance(error, LoginRefusedError):
                refused = self.runs.checksum(self._login.last_sent)
            self.runs.failed(str(explanation), explanation.exit_code not in _MAY_PASS, refused)
        if (latest := self.runs.latest()).is_alarm_due():
            from nbspam.accounts import commands  # It imports subprocess, which is slow.

            since = local_time(latest.failing_since)
            name = self._account.name or self._account.address
            alarm = printable(f"nbspam has not sorted {name} since {since}: {latest.error}")
            try:
                if commands.raise_alarm(alarm, self._account.options.get("notify_command")):
                    self.runs.change(has_alarmed=True)
            except commands.CommandError as trouble:
                self._display.note(f"The alarm was not raised: {trouble}.")


def settings_of(account: Account) -> Settings:
    """Return those options of an account that are about sorting."""
    chosen = {name: account.options[name] for name in Settings._fields if name in account.options}
    settings = Settings(**{name: value for name, value in chosen.items() if value != ""})
    return settings._replace(trust=[sender_rules.parse(text) for text in settings.trust])


def watch_all(jobs: Sequence[Job], screen: Screen) -> list[int]:
    """Watch the accounts. If every watcher ends, return their exit codes."""
    codes = [job.attempt(job.get_ready_to_watch) for job in jobs]
    ready = [job for job, code in zip(jobs, codes, strict=True) if not code]
    try:
        if len(ready) == 1:
            codes.append(ready[0].attempt(ready[0].watch))
        else:
            codes += _in_threads(ready, screen)
    except KeyboardInterrupt:
        for job in ready:
            job.runs.expect_no_watcher()
        raise
    return codes


def _in_threads(jobs: Sequence[Job], screen: Screen) -> list[int]:
    endings: SimpleQueue[int | BaseException] = SimpleQueue()

    def watch(job: Job) -> None:
        try:
            endings.put(job.attempt(job.watch))
        except BaseException as error:
            endings.put(error)

    # A signal ends the threads wherever they are. That is safe, as any kill of `sort` is.
    codes = []
    try:
        for job in jobs:
            threading.Thread(target=watch, args=[job], daemon=True).start()
        for _ in jobs:
            if isinstance(ending := endings.get(), BaseException):
                raise ending
            codes.append(ending)
    finally:
        screen.shut()
    return codes
