"""Keep the site's model and the users' corrections in memory, and reload them when they change."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from nbspam.api.classifier import Classifier
from nbspam.errors import NbspamError, explained
from nbspam.store import user_corrections
from nbspam.store.user_corrections import UserCorrections

CACHE_BYTES = 32 << 20
# The memory that one user's cached corrections take, beyond the size of their file.
_OVERHEAD_BYTES = 2048
# Classifying this message imports all that is loaded on first use, so that no client waits for it.
_WARM_UP = "Content-Type: text/html\n\n<p>café".encode()
# Building a model's lookup tables takes far longer than loading it, so that waits until the file
# has stopped changing.
_SECONDS_BEFORE_PREPARING = 2.0
_SECONDS_BEFORE_RETRYING = 1.0


class FileVersion(NamedTuple):
    """The parts of a file's status that change whenever it is replaced or written."""

    inode: int
    size: int
    modified: int
    changed: int


def file_version(path: str) -> FileVersion | None:
    """Return a file's version, or None if it is missing. Other errors show when it is opened."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError:
        return FileVersion(0, 0, 0, 0)
    return FileVersion(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class SiteModel:
    """The site's model, which is loaded again when its file changes. It is thread-safe.

    If `until_created` is given, it stands in for the model for as long as there is no file.
    """

    def __init__(
        self,
        path: str,
        load: Callable[[], Classifier],
        note: Callable[[str], None],
        until_created: Classifier | None = None,
    ) -> None:
        self.path = path
        self._load = load
        self._note = note
        self._lock = threading.Lock()
        self._version = file_version(path)  # The version that was last loaded, or tried.
        self._failure = ""  # Why it could not be loaded.
        self._retry_at = inf
        self._prepare_at = inf
        self._classifier = until_created if until_created and not self._version else load()
        self._classifier.classify(_WARM_UP)
        self._prepare()

    def current(self) -> Classifier:
        """Return the model in the file, or else the last one that could be loaded."""
        with self._lock:
            version = file_version(self.path)
            if version != self._version:
                self._version, self._failure = version, ""
                self._reload()
            elif time.monotonic() >= self._retry_at:
                self._reload()
            return self._classifier

    def refresh(self) -> None:
        """Load a changed model, and build the lookup tables of one that has stopped changing."""
        self.current()
        with self._lock:
            if time.monotonic() >= self._prepare_at:
                self._prepare()

    def _reload(self) -> None:
        try:
            classifier = self._load()
            classifier.classify(_WARM_UP)
        except Exception as error:
            if (failure := str(explained(error))) != self._failure:
                self._note(f"keeping the old model: {failure}")
            self._failure = failure
            self._retry_at = time.monotonic() + _SECONDS_BEFORE_RETRYING
        else:
            self._classifier = classifier
            self._retry_at = inf
            self._prepare_at = time.monotonic() + _SECONDS_BEFORE_PREPARING

    def _prepare(self) -> None:
        self._prepare_at = inf
        with suppress(MemoryError):  # The model also works without its tables, only more slowly.
            self._classifier.expect_many()


class _Cached(NamedTuple):
    version: FileVersion
    corrections: UserCorrections


class UserCorrectionsCache:
    """The most recently used corrections, up to a total size. It is thread-safe."""

    def __init__(self, note: Callable[[str], None], max_bytes: int = CACHE_BYTES) -> None:
        self._note = note
        self._max_bytes = max_bytes
        self._bytes = 0
        self._lock = threading.Lock()
        self._by_path: OrderedDict[str, _Cached] = OrderedDict()  # Least recently used first.

    def get(self, folder: str, user: str) -> UserCorrections | None:
        """Return a user's corrections, or None if they have none that can be read."""
        path = user_corrections.layer_path(folder, user)
        version = file_version(path)
        with self._lock:
            cached = self._remove(path) if path in self._by_path else None
            if version is None:
                return None
            if cached is None or cached.version != version:
                try:
                    cached = _Cached(version, user_corrections.load(path, user))
                except NbspamError as error:
                    self._note(f"giving the site's verdict, because {error}")
                    return None
            self._by_path[path] = cached
            self._bytes += version.size + _OVERHEAD_BYTES
            while self._bytes > self._max_bytes:
                self._remove(next(iter(self._by_path)))
            return cached.corrections

    def _remove(self, path: str) -> _Cached:
        cached = self._by_path.pop(path)
        self._bytes -= cached.version.size + _OVERHEAD_BYTES
        return cached
