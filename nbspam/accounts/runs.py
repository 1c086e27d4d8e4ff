"""How each account's runs have gone lately, and whether a watcher or a server is alive.

These are small files of their own, since a run can fail before it has opened any journal. A live
process is known by a lock, which the system frees when it ends.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from hashlib import blake2s, pbkdf2_hmac
from typing import Any, NamedTuple, get_type_hints

from nbspam.accounts.config import Account
from nbspam.errors import CannotWriteError
from nbspam.store import writing
from nbspam.store.reading import xdg_folder
from nbspam.util.times import HOUR

# A watcher may run every few seconds, and that should not keep a disk awake.
_SECONDS_BETWEEN_SUCCESSES = 60
# A refused password waits for as long again as it has been refused, within these bounds.
_SHORTEST_LOGIN_PAUSE, _LONGEST_LOGIN_PAUSE = 300, 2 * HOUR
# After this many runs with no terminal and no watcher, cron has taken the watcher's place.
_RUNS_THAT_REPLACE_A_WATCHER = 10
_ARRIVALS_KEPT, _ARRIVALS_NEEDED = 100, 20
_slow_hash = lru_cache(pbkdf2_hmac)


class RunRecord(NamedTuple):
    """An account's record of runs. Times are in seconds since 1970.

    The file is a list of these fields, so add new ones at the end.
    """

    run: float | None = None
    success: float | None = None
    failure: float | None = None
    error: str | None = None  # kept when later runs succeed
    # Since the last success.
    failing_since: float | None = None
    needs_user_since: float | None = None
    has_alarmed: bool = False
    refused_at: float | None = None  # if the last run failed at the login
    refused_secret: str = ""  # see `Runs.checksum`
    # None unless a watcher should be running.
    runs_since_watcher: int | None = None
    # About the last hundred new messages, and how many of those were first seen already read.
    arrived: int = 0
    arrived_read: int | float = 0

    @property
    def has_failed(self) -> bool:
        return self.run != self.success

    @property
    def is_mostly_read(self) -> bool:
        """Whether most new mail has been read by the time that `sort` sees it."""
        return self.arrived >= _ARRIVALS_NEEDED and self.arrived_read > self.arrived / 2

    def is_alarm_due(self) -> bool:
        """Whether it has needed the user for an hour, or failed for a day, and not yet said so."""
        limits = [(self.needs_user_since, HOUR), (self.failing_since, 24 * HOUR)]
        is_overdue = any(since and time.time() - since >= limit for since, limit in limits)
        return is_overdue and not self.has_alarmed

    def next_login(self, checksum: str) -> float | None:
        """When a secret may be tried again, if it was refused and that time has yet to come."""
        if not (self.refused_at and self.needs_user_since and checksum == self.refused_secret):
            return None
        so_far = self.refused_at - self.needs_user_since
        due = self.refused_at + min(max(so_far, _SHORTEST_LOGIN_PAUSE), _LONGEST_LOGIN_PAUSE)
        return due if self.refused_at <= time.time() < due else None


class Runs:
    """The record of one mailbox, as sorted with one model."""

    def __init__(self, account: Account) -> None:
        self._key = f"{account.mailbox}\0{os.path.abspath(account.model)}"
        self._path = _state_file(self._key, ".json")
        self._lock = _state_file(self._key, ".watch")
        # A mailbox that is only ever given by its address leaves no file while all goes well.
        self._is_kept = bool(account.name) or os.path.exists(self._path)

    def latest(self) -> RunRecord:
        """A record that is missing or damaged is as good as none."""
        with suppress(OSError, ValueError, TypeError), open(self._path, "rb") as file:
            latest = RunRecord(*json.load(file))
            if all(map(isinstance, latest, get_type_hints(RunRecord).values())):
                return latest
        return RunRecord()

    def change(self, **fields: Any) -> RunRecord:
        """Save new values for some fields of the record."""
        latest = self.latest()._replace(**fields)
        # Sorting matters more than its record, and `status` will say that runs are overdue.
        if self._is_kept:
            with suppress(CannotWriteError), writing.locked(self._path) as draft:
                draft.save(json.dumps(latest).encode())
        return latest

    def succeeded(self, arrived: int, arrived_read: float, is_scheduled: bool) -> None:
        """Note a run that ended well. `is_scheduled` means by cron: no watcher, and no terminal."""
        old, now = self.latest(), time.time()
        is_recent = 0 <= now - (old.run or 0) < _SECONDS_BETWEEN_SUCCESSES
        if is_recent and not (old.has_failed or arrived):
            return
        if (runs := old.runs_since_watcher) is not None and is_scheduled and not self.is_watched():
            runs = runs + 1 if runs + 1 < _RUNS_THAT_REPLACE_A_WATCHER else None
        arrived, arrived_read = old.arrived + arrived, old.arrived_read + arrived_read
        if arrived > _ARRIVALS_KEPT:
            arrived, arrived_read = _ARRIVALS_KEPT, arrived_read / arrived * _ARRIVALS_KEPT
        counts = {"runs_since_watcher": runs, "arrived": arrived, "arrived_read": arrived_read}
        self.change(**RunRecord(now, now, old.failure, old.error)._asdict() | counts)

    def failed(self, error: str, needs_user: bool, refused_secret: str = "") -> RunRecord:
        """Note a run that failed. If the server refused a secret, give its `checksum`."""
        old, now = self.latest(), time.time()
        self._is_kept = True
        needs_user_since = old.needs_user_since or (now if needs_user else None)
        return self.change(
            run=now,
            failure=now,
            error=error,
            # The clock may have been ahead at an earlier failure.
            failing_since=min(old.failing_since or now, now),
            needs_user_since=needs_user_since and min(needs_user_since, now),
            refused_at=now if refused_secret else None,
            refused_secret=refused_secret,
        )

    def checksum(self, secret: str) -> str:
        """Two bytes of a slow hash: enough to notice a new password, too few to confirm a guess."""
        return _slow_hash("sha256", os.fsencode(secret), os.fsencode(self._key), 100_000, 2).hex()

    def watching(self) -> AbstractContextManager[None]:
        """Note that a watcher is alive during a block, and that one should be from now on."""
        self.change(runs_since_watcher=0)
        return held(self._lock) if self._is_kept else nullcontext()

    def expect_no_watcher(self) -> None:
        """The user has stopped the watcher on purpose, or has set the account up afresh."""
        self.change(runs_since_watcher=None)

    def is_watched(self) -> bool:
        return is_held(self._lock)

    def remove(self) -> None:
        """Delete the record, and the folder with the last."""
        with suppress(OSError):
            writing.remove(self._path, self._lock)
            os.rmdir(os.path.dirname(self._path))


def _state_file(key: str, suffix: str) -> str:
    """The path of a file in the user's state folder, which is named by a hash of `key`."""
    folder = os.path.join(xdg_folder("XDG_STATE_HOME", "~/.local/state"), "nbspam")
    return os.path.join(folder, blake2s(os.fsencode(key), digest_size=8).hexdigest() + suffix)


def server_lock(model: str) -> str:
    """The lock that this user's servers of a model hold."""
    return _state_file(os.path.realpath(model), ".serve")


@contextmanager
def held(lock: str) -> Iterator[None]:
    """Hold a lock, which others may share. The work goes on even if its file cannot be made."""
    with ExitStack() as stack:
        with suppress(OSError):
            os.makedirs(os.path.dirname(lock), mode=0o700, exist_ok=True)
            fcntl.flock(stack.enter_context(open(lock, "ab")), fcntl.LOCK_SH)
        yield


def is_held(lock: str) -> bool:
    """Whether some process holds a lock."""
    try:
        with open(lock, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
