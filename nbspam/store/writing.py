"""Save a file so that there is one writer at a time, and readers see the old file or the new.

A file's next version is written to a draft beside it, and that draft is also the writers' lock.
The system frees a lock when its holder dies, and the next writer removes the draft, so stale files
cannot pile up.

Every file that is made beside a model takes that model's owner. Otherwise one command run as root
would leave files that the owner's later commands cannot open.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from nbspam.errors import CannotWriteError, TryAgainError, unwritable
from nbspam.model.model import Model
from nbspam.store import model_file, reading

MAX_WAIT_SECONDS = 300
_POLL_SECONDS = 0.02
# Another user's new lock cannot be opened until its maker has set its owner and mode.
_SECONDS_TO_SET_OWNER = 1.0


class Draft:
    """A file's next version. Saving has two steps, so that a journal can be committed between."""

    def __init__(self, name: str, target: str, path: str, descriptor: int) -> None:
        self._name = name  # the file as the user named it, for errors
        self._target = target  # the same file, with symbolic links resolved
        self._path = path  # of the draft itself
        self._descriptor = descriptor

    def write(self, content: Model | bytes, with_joblib: bool = False) -> None:
        """Put the new content on the disk, where no reader sees it yet.

        `with_joblib` is as for `model_file.dump`. Raises CannotWriteError, as on a full disk.
        """
        try:
            with open(self._descriptor, "wb", closefd=False) as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    model_file.dump(content, file, with_joblib=with_joblib)
            os.fsync(self._descriptor)
        except OSError as error:
            raise unwritable(self._name, error) from error

    def publish(self, backup: str | None = None) -> None:
        """Rename the draft over the file, which frees the lock. Keep the old file as `backup`."""
        if backup:
            keep(self._target, backup)
        try:
            os.rename(self._path, self._target)
        except OSError as error:
            raise unwritable(self._name, error) from error
        sync(os.path.dirname(self._target))

    def save(self, content: bytes) -> None:
        """Write and publish in one step, for a file that has no journal."""
        self.write(content)
        self.publish()


@contextmanager
def locked(path: str, like: str | None = None) -> Iterator[Draft]:
    """Hold a file's lock until its draft is published or the block ends.

    The new version keeps the mode of the old. It takes the owner of the file or folder `like`, or
    by default keeps that of the old too.

    >>> with locked("notes.txt") as draft:
    ...     draft.save(b"whole, or not at all")
    """
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise CannotWriteError(f"{path} is not a file that you may write", "name another with -m")
    draft, busy = draft_path(target), f"another writer is holding {path}"
    with lock(draft, busy, name=path, like=like or target) as descriptor:
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(os.stat(target).st_mode))
        yield Draft(path, target, draft, descriptor)


def locked_model(path: str) -> AbstractContextManager[Draft]:
    """Hold a model's lock. A model that was lost and is made again takes its journal's owner."""
    return locked(path, like=reading.model_or_journal(path))


def job_lock(
    model_path: str, job: str, busy: str, wait: float | None = None
) -> AbstractContextManager[int]:
    """Hold a lock beside a model, so that one process at a time does `job` with that model."""
    path = reading.hidden_path(model_path, job)
    return lock(path, busy, wait, like=reading.model_or_journal(model_path))


@contextmanager
def lock(
    path: str, busy: str, wait: float | None = None, name: str = "", like: str | None = None
) -> Iterator[int]:
    """Make an empty file at `path`, and hold it until it is renamed or the block ends.

    The block gets the file's descriptor. The file is shared as `like` is: see `share_like`.
    Raises TryAgainError with the cause `busy` if another process holds the lock for longer than
    `wait` seconds, and CannotWriteError, which names `name`, if the file cannot be made or opened.
    """
    deadline = time.monotonic() + (MAX_WAIT_SECONDS if wait is None else wait)
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), mode=0o700, exist_ok=True)
        while (descriptor := _try_lock(path, like)) is None:
            if time.monotonic() >= deadline:
                raise TryAgainError(busy, "try again")
            time.sleep(_POLL_SECONDS)
    except OSError as error:
        raise unwritable(name or path, error) from error
    try:
        yield descriptor
    finally:
        if _is_at(path, descriptor):
            os.unlink(path)
        os.close(descriptor)


def _try_lock(path: str, like: str | None) -> int | None:
    """Return the descriptor of a new, locked file, or None if another process is in the way."""
    try:
        descriptor, is_new = _create_new(path, like), True
    except FileExistsError:
        try:
            descriptor, is_new = _open_lock(path), False
        except FileNotFoundError:  # its holder has just renamed or removed it
            return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not _is_at(path, descriptor):  # the last holder renamed or removed what we opened
            return None
        if is_new:
            return os.dup(descriptor)
        os.unlink(path)  # its holder died
    except BlockingIOError:
        return None
    finally:
        os.close(descriptor)
    return _try_lock(path, like)


def _open_lock(path: str) -> int:
    """Open a lock that exists. One that we may not open is an error, since it may never go away."""
    deadline = time.monotonic() + _SECONDS_TO_SET_OWNER
    while True:
        try:
            return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        except PermissionError as error:
            if time.monotonic() >= deadline:
                raise CannotWriteError(
                    f"you may not open the lock {path}",
                    "remove it, unless another user's nbspam is running",
                ) from error
        time.sleep(_POLL_SECONDS)


def _is_at(path: str, descriptor: int) -> bool:
    """Return whether `path` still names the file that is open as `descriptor`."""
    try:
        return os.path.samestat(os.lstat(path), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def draft_path(path: str) -> str:
    """Return where a file's next version is written.

    >>> draft_path("mail/model.joblib")
    'mail/.model.joblib.draft'
    """
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.draft")


def create(path: str, like: str | None = None) -> None:
    """Make an empty file unless there is one, shared as `like` is. Raises CannotWriteError."""
    try:
        try:
            os.close(_create_new(path, like))
        except FileExistsError:  # it may be a symbolic link, whose target keeps the usual owner
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError as error:
        raise unwritable(path, error) from error


def _create_new(path: str, like: str | None) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    if like:
        share_like(descriptor, like)
    return descriptor


def keep(path: str, backup: str) -> None:
    """Keep a file that is about to be replaced, under the name `backup`."""
    try:
        remove(backup)
        try:
            os.link(os.path.realpath(path), backup)
        except OSError:  # not every file system has hard links
            import shutil  # here, because it is slow to import and seldom needed

            create(backup, like=path)
            shutil.copy(path, backup)
    except OSError as error:
        raise unwritable(backup, error) from error


def remove(*paths: str) -> None:
    """Remove those of the files that exist."""
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(path)


def share_like(file: str | int, like: str) -> None:
    """Give a private file the owner and group of `like`, as far as the system allows.

    If `like` is a file that its group may write, the group gets the use of this file too.
    """
    with suppress(OSError):
        original = os.stat(like)
        give_owner(file, original)
        is_shared = stat.S_ISREG(original.st_mode) and original.st_mode & stat.S_IWGRP
        if is_shared and os.stat(file).st_gid == original.st_gid:
            os.chmod(file, 0o660)


def give_owner(file: str | int, like: os.stat_result) -> None:
    """Give a file the group and owner of another, as far as the system allows this user."""
    for owner, group in ((-1, like.st_gid), (like.st_uid, -1)):
        with suppress(OSError):
            os.chown(file, owner, group)


def sync(folder: str) -> None:
    """Make a rename survive a power cut. Some file systems cannot, which is no reason to fail."""
    with suppress(OSError):
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
