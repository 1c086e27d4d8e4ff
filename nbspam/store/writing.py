"""Save a model: one writer at a time, and the old file or the new whatever happens.

The draft beside the model is also the lock. The system frees a lock when its holder dies, and
the next writer clears the draft away, so nothing stale can pile up.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nbspam.errors import CannotWriteError, TryAgainError, unwritable
from nbspam.model.model import Model
from nbspam.store import model_file as model_format

MAX_WAIT_SECONDS = 300
_POLL_SECONDS = 0.02


class Draft:
    """A file's next version. Saving has two steps, so that a journal can be committed between."""

    def __init__(self, name: str, target: str, path: str, descriptor: int) -> None:
        self._name, self._target, self._path, self._descriptor = name, target, path, descriptor

    def write(self, content: Model | bytes) -> None:
        """Put the new content on the disk, where no reader sees it yet."""
        try:
            with open(self._descriptor, "wb", closefd=False) as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    model_format.dump(content, file)
            os.fsync(self._descriptor)
        except OSError as error:
            raise unwritable(self._name, error) from error

    def publish(self, backup: str | None = None) -> None:
        """Swap the draft in, and keep the old file as `backup`. This lets the next writer start."""
        if backup:
            keep(self._target, backup)
        try:
            os.rename(self._path, self._target)
        except OSError as error:
            raise unwritable(self._name, error) from error
        sync(os.path.dirname(self._target))

    def save(self, content: bytes) -> None:
        """Write and publish, for a file that has no journal."""
        self.write(content)
        self.publish()


@contextmanager
def locked(path: str) -> Iterator[Draft]:
    """Hold the writers' lock, until the draft is published or the block ends."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise CannotWriteError(f"{path} is not a file that you may write", "name another with -m")
    draft = draft_path(target)
    with lock(draft, f"another writer is holding {path}", name=path) as descriptor:
        with suppress(OSError):
            give_owner(descriptor, old := os.stat(target))
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        yield Draft(path, target, draft, descriptor)


@contextmanager
def lock(path: str, busy: str, wait: float | None = None, name: str = "") -> Iterator[int]:
    """Hold a new, empty file at `path`, which no one else can until it is renamed or removed.

    `busy` is the error if that takes longer than `wait`. Other errors name the file `name`.
    """
    deadline = time.monotonic() + (MAX_WAIT_SECONDS if wait is None else wait)
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), mode=0o700, exist_ok=True)
        while (descriptor := _try_lock(path)) is None:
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


def draft_path(path: str) -> str:
    """Where a file's next version is written."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.draft")


def create(path: str) -> None:
    """Make an empty, private file, unless there is one."""
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError as error:
        raise unwritable(path, error) from error


def keep(path: str, backup: str) -> None:
    """Give a file that is about to be replaced a second name."""
    try:
        remove(backup)
        try:
            os.link(os.path.realpath(path), backup)
        except OSError:  # not every file system has links
            import shutil

            create(backup)
            shutil.copy(path, backup)
    except OSError as error:
        raise unwritable(backup, error) from error


def remove(*paths: str) -> None:
    """Remove files, as far as they are there."""
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _try_lock(path: str) -> int | None:
    try:
        descriptor, is_new = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), True
    except FileExistsError:
        try:
            descriptor, is_new = os.open(path, os.O_RDWR | os.O_NOFOLLOW), False
        except (FileNotFoundError, PermissionError):  # just renamed, or another user's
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
    return _try_lock(path)


def _is_at(path: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.lstat(path), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def give_owner(file: str | int, like: os.stat_result) -> None:
    """Give a file another's group and owner, as far as the system lets this user."""
    for owner, group in ((-1, like.st_gid), (like.st_uid, -1)):
        with suppress(OSError):
            os.chown(file, owner, group)


def sync(folder: str) -> None:
    """Make a rename last. Some file systems cannot sync a folder, which is no reason to fail."""
    with suppress(OSError):
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
