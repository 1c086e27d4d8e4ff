"""How each account's last run went, and whether a watcher is alive.

These are small files of their own, since a run can fail before it has opened any journal.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2s
from typing import NamedTuple

from nbspam.accounts import xdg_folder
from nbspam.accounts.config import Account
from nbspam.errors import CannotWriteError
from nbspam.store import writing

# A watcher may run every few seconds, and that should not keep a disk awake.
_SECONDS_BETWEEN_SUCCESSES = 60


class Latest(NamedTuple):
    """Times are in seconds since 1970. An error is kept when later runs succeed."""

    run: float | None = None
    success: float | None = None
    failure: float | None = None
    error: str | None = None

    @property
    def has_failed(self) -> bool:
        """Whether the last run did."""
        return self.run != self.success


class Runs:
    """One mailbox's record, with one model."""

    def __init__(self, account: Account) -> None:
        key = os.fsencode(f"{account.mailbox}\0{os.path.abspath(account.model)}")
        stem = os.path.join(folder(), blake2s(key, digest_size=8).hexdigest())
        self._path, self._lock = f"{stem}.json", f"{stem}.watch"
        # A mailbox that is only ever given by its address leaves no file.
        self._is_kept = bool(account.name) or os.path.exists(self._path)

    def latest(self) -> Latest:
        """A record that is missing or damaged is as good as none."""
        with suppress(OSError, ValueError, TypeError), open(self._path, "rb") as file:
            *times, error = json.load(file)
            run, success, failure = (None if each is None else float(each) for each in times)
            return Latest(run, success, failure, error and str(error))
        return Latest()

    def start(self) -> None:
        """Make the file, so that runs by address count too."""
        self._save(self.latest())

    def succeeded(self) -> None:
        """Note a run that ended well."""
        latest, now = self.latest(), time.time()
        if latest.has_failed or not 0 <= now - (latest.run or 0) < _SECONDS_BETWEEN_SUCCESSES:
            self._save(latest._replace(run=now, success=now))

    def failed(self, error: str) -> None:
        """Note a run that did not."""
        now = time.time()
        self._save(self.latest()._replace(run=now, failure=now, error=error))

    def _save(self, latest: Latest) -> None:
        # Sorting matters more than its record, and `status` will say that runs are overdue.
        if self._is_kept:
            with suppress(CannotWriteError), writing.replacing(self._path) as write:
                write(json.dumps(latest).encode())

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Hold a lock, which the system frees however the watcher ends."""
        with ExitStack() as stack:
            if self._is_kept:
                with suppress(OSError):
                    os.makedirs(folder(), mode=0o700, exist_ok=True)
                    fcntl.flock(stack.enter_context(open(self._lock, "ab")), fcntl.LOCK_SH)
            yield

    def is_watched(self) -> bool:
        """Whether some process holds that lock."""
        try:
            with open(self._lock, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def remove(self) -> None:
        """Delete the record, and the folder with the last."""
        with suppress(OSError):
            writing.remove(self._path, self._lock)
            os.rmdir(folder())


def folder() -> str:
    """Where the records are."""
    return os.path.join(xdg_folder("XDG_STATE_HOME", "~/.local/state"), "nbspam")
