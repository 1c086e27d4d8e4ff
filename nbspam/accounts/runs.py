"""The record of each account's recent runs, and whether a watcher or a server is alive.

A record is a small file of its own, because a run can fail before it has opened any journal. The
alarm, the pause after a refused password and `status` all depend on it, so it has to work on a full
disk too: see `Runs._mark_unsaved`.

A live process is known by a lock, which the system frees when the process ends.
"""

import fcntl
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from hashlib import blake2s, pbkdf2_hmac
from typing import Any, NamedTuple, get_type_hints

from nbspam.accounts.config import Account
from nbspam.errors import CannotWriteError
from nbspam.store import reading, writing
from nbspam.util.times import HOUR

# A watcher may run every few seconds, and saving each success would keep a disk awake.
_SECONDS_BETWEEN_SUCCESSES = 60
# The pause before a refused password is tried again doubles each time, within these bounds.
_SHORTEST_LOGIN_PAUSE = 300
_LONGEST_LOGIN_PAUSE = 2 * HOUR
# The alarm is raised after this long: if only the user can help, and for any other failure.
_ALARM_DELAY_IF_USER_NEEDED = HOUR
_ALARM_DELAY = 24 * HOUR
# After this many runs with no terminal and no watcher, cron has taken the watcher's place.
_RUNS_THAT_REPLACE_A_WATCHER = 10
_ARRIVALS_KEPT = 100
_ARRIVALS_NEEDED = 20
_MAX_RECORD_BYTES = 4096
_UNSAVED_ERROR = "cannot save the record of its runs; check free space and permissions"
_slow_hash = lru_cache(pbkdf2_hmac)


class RunRecord(NamedTuple):
    """An account's record of runs. Times are in seconds since 1970.

    The file is a list of these fields, so add new ones at the end.
    """

    # When it last ran, succeeded and failed.
    run: float | None = None
    success: float | None = None
    failure: float | None = None
    error: str | None = None  # The last failure's message. It is kept when later runs succeed.
    # A success resets these five fields.
    failing_since: float | None = None
    needs_user_since: float | None = None
    has_alarmed: bool = False
    refused_at: float | None = None  # Set if the last run failed at the login.
    refused_secret: str = ""  # See `Runs.checksum`.
    # How often cron has run since a watcher died. It is None unless a watcher should be running.
    runs_since_watcher: int | None = None
    # A count of roughly the last hundred new messages, and of those that had been read already.
    arrived: int = 0
    arrived_read: int | float = 0

    @property
    def has_failed(self) -> bool:
        """Whether the last run failed."""
        return self.run != self.success

    @property
    def is_mostly_read(self) -> bool:
        """Whether most new mail has been read by the time that `sort` sees it."""
        return self.arrived >= _ARRIVALS_NEEDED and self.arrived_read > self.arrived / 2

    def is_alarm_due(self) -> bool:
        """Return whether the account has failed for too long, and no alarm has been raised yet."""
        delays = [
            (self.needs_user_since, _ALARM_DELAY_IF_USER_NEEDED),
            (self.failing_since, _ALARM_DELAY),
        ]
        is_overdue = any(since and time.time() - since >= delay for since, delay in delays)
        return is_overdue and not self.has_alarmed

    def next_login(self, checksum: str) -> float | None:
        """Return when the secret with this checksum may be tried again, or None if it may now."""
        if not (self.refused_at and self.needs_user_since and checksum == self.refused_secret):
            return None
        so_far = self.refused_at - self.needs_user_since
        due = self.refused_at + min(max(so_far, _SHORTEST_LOGIN_PAUSE), _LONGEST_LOGIN_PAUSE)
        return due if self.refused_at <= time.time() < due else None


class Runs:
    """Reads and updates the `RunRecord` of one mailbox, as sorted with one model."""

    def __init__(self, account: Account) -> None:
        self._key = f"{account.mailbox}\0{os.path.abspath(account.model)}"
        self._lock = _state_file(self._key, ".watch")
        self._model = account.model
        self._is_dry_run = bool(account.options.get("dry_run"))
        # The record is in the state folder or, if that cannot be written, beside the model.
        usual_path = _state_file(self._key, ".json")
        self._paths = [usual_path, reading.hidden_path(self._model, os.path.basename(usual_path))]
        # A mailbox that is only ever given by its address leaves no file while all goes well.
        self._is_kept = bool(account.name) or any(os.path.exists(path) for path in self._paths)
        self._unsaved: RunRecord | None = None  # The record, for as long as it cannot be saved.

    def latest(self) -> RunRecord:
        """Return the record. One that is missing or damaged counts as empty."""
        if self._unsaved:
            return self._unsaved
        with suppress(OSError, ValueError, TypeError):
            path = max(filter(os.path.exists, self._paths), key=os.path.getctime)
            status = os.stat(path)
            if status.st_size == 0:
                return _from_empty_file(status)
            with open(path, "rb") as file:
                record = RunRecord(*json.load(file))
            types = get_type_hints(RunRecord)
            if all(isinstance(value, types[name]) for name, value in record._asdict().items()):
                return record
        return RunRecord()

    def for_status(self) -> RunRecord:
        """Return the record, as a failure if no run could update it, as on a read-only disk."""
        record = self.latest()
        folders = [os.path.dirname(path) for path in self._paths]
        if record.run is None or any(os.access(folder, os.W_OK) for folder in folders):
            return record
        now = time.time()
        return record._replace(run=now, failure=now, error=_UNSAVED_ERROR, needs_user_since=now)

    def change(self, **fields: Any) -> RunRecord:
        """Set some fields of the record, and return it. A failure to save it is not raised."""
        return self._save(self.latest()._replace(**fields))

    def _save(self, record: RunRecord) -> RunRecord:
        if not self._is_kept:
            return record
        for path in self._paths:
            with suppress(CannotWriteError), self._locked(path) as draft:
                draft.save(json.dumps(record).encode())
                self._unsaved = None
                return record
        if record.has_failed:
            # Whatever the run failed at, only the user can make room on the disk.
            record = record._replace(needs_user_since=record.needs_user_since or time.time())
        if not self._mark_unsaved(record) and record.has_failed:
            # The next run will know nothing of this failure, so the alarm cannot wait for it.
            record = record._replace(needs_user_since=time.time() - _ALARM_DELAY_IF_USER_NEEDED)
        self._unsaved = record
        return record

    def _locked(self, path: str) -> AbstractContextManager[writing.Draft]:
        is_beside_model = path != self._paths[0]
        return writing.locked(path, like=self._model if is_beside_model else None)

    def _mark_unsaved(self, record: RunRecord) -> bool:
        """Store what the alarm needs without using any disk space. Return whether that worked.

        The file is emptied. Its modification time says since when the user has been needed, and
        its owner's execute bit says that the alarm has been raised.
        """
        since = record.needs_user_since or time.time()
        for path in self._paths:
            with suppress(OSError):
                with open(path, "wb") as file:
                    os.fchmod(file.fileno(), 0o700 if record.has_alarmed else 0o600)
                    os.utime(file.fileno(), (since, since))
                return True
        return False

    def check_can_save(self) -> None:
        """Raise `CannotWriteError` if a refused password could not be recorded.

        An unattended run calls this before it logs in. Otherwise every run would send the refused
        password again, which locks many accounts. Nothing is lost by stopping here, since the
        journal beside the model could not be written either.
        """
        if self._is_dry_run:
            return
        for path in reversed(self._paths):
            try:
                with self._locked(path) as draft:
                    draft.write(bytes(_MAX_RECORD_BYTES))
                return
            except CannotWriteError as error:
                failure = error
        raise failure

    def succeeded(self, arrived: int, arrived_read: float, is_scheduled: bool) -> None:
        """Record a successful run.

        It saw `arrived` new messages, of which `arrived_read` had been read already. `is_scheduled`
        says that it had no terminal, as under cron.
        """
        old = self.latest()
        now = time.time()
        is_recent = 0 <= now - (old.run or 0) < _SECONDS_BETWEEN_SUCCESSES
        if is_recent and not (old.has_failed or arrived):
            return
        runs_since_watcher = old.runs_since_watcher
        if runs_since_watcher is not None and is_scheduled and not self.is_watched():
            runs_since_watcher += 1
            if runs_since_watcher >= _RUNS_THAT_REPLACE_A_WATCHER:
                runs_since_watcher = None
        arrived += old.arrived
        arrived_read += old.arrived_read
        if arrived > _ARRIVALS_KEPT:
            arrived_read = arrived_read / arrived * _ARRIVALS_KEPT
            arrived = _ARRIVALS_KEPT
        self._save(
            RunRecord(
                run=now,
                success=now,
                failure=old.failure,
                error=old.error,
                runs_since_watcher=runs_since_watcher,
                arrived=arrived,
                arrived_read=arrived_read,
            )
        )

    def failed(self, error: str, needs_user: bool, refused_secret: str = "") -> RunRecord:
        """Record a failed run. If the server refused a secret, pass that secret's `checksum`."""
        old = self.latest()
        now = time.time()
        self._is_kept = True
        # `min` guards against a clock that was ahead at an earlier failure.
        needs_user_since = None
        if needs_user or old.needs_user_since:
            needs_user_since = min(old.needs_user_since or now, now)
        return self.change(
            run=now,
            failure=now,
            error=error,
            failing_since=min(old.failing_since or now, now),
            needs_user_since=needs_user_since,
            refused_at=now if refused_secret else None,
            refused_secret=refused_secret,
        )

    def checksum(self, secret: str) -> str:
        """Return two bytes of a slow hash of a secret.

        That is enough to notice a new password, and too little to confirm a guess at it.
        """
        return _slow_hash("sha256", os.fsencode(secret), os.fsencode(self._key), 100_000, 2).hex()

    def watching(self) -> AbstractContextManager[None]:
        """Mark a watcher as alive within a `with` block, and as expected from now on."""
        self.change(runs_since_watcher=0)
        return held(self._lock) if self._is_kept else nullcontext()

    def expect_no_watcher(self) -> None:
        """Record that the user stopped the watcher on purpose, or set the account up again."""
        self.change(runs_since_watcher=None)

    def is_watched(self) -> bool:
        """Return whether a watcher is running."""
        return is_held(self._lock)

    def remove(self) -> None:
        """Delete the record, and the state folder too if that leaves it empty."""
        with suppress(OSError):
            writing.remove(*self._paths, self._lock)
            os.rmdir(os.path.dirname(self._lock))


def _from_empty_file(status: os.stat_result) -> RunRecord:
    """Read what `Runs._mark_unsaved` has stored."""
    return RunRecord(
        run=status.st_ctime,
        failure=status.st_ctime,
        error=_UNSAVED_ERROR,
        failing_since=status.st_mtime,
        needs_user_since=status.st_mtime,
        has_alarmed=bool(status.st_mode & stat.S_IXUSR),
    )


def _state_file(key: str, suffix: str) -> str:
    """Return the path of a file in the user's state folder, which is named by a hash of `key`."""
    folder = os.path.join(reading.xdg_folder("XDG_STATE_HOME", "~/.local/state"), "nbspam")
    return os.path.join(folder, blake2s(os.fsencode(key), digest_size=8).hexdigest() + suffix)


def server_lock(model: str) -> str:
    """Return the path of the lock that this user's servers of a model hold."""
    return _state_file(os.path.realpath(model), ".serve")


@contextmanager
def held(lock: str) -> Iterator[None]:
    """Hold a shared lock. If its file cannot be made, the block runs without it."""
    with ExitStack() as stack:
        with suppress(OSError):
            os.makedirs(os.path.dirname(lock), mode=0o700, exist_ok=True)
            fcntl.flock(stack.enter_context(open(lock, "ab")), fcntl.LOCK_SH)
        yield


def is_held(lock: str) -> bool:
    """Return whether some process holds a lock."""
    try:
        with open(lock, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
