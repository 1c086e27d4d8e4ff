"""The site's model and the users' layers, in memory as their files now stand."""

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

CACHE_BYTES = 32 << 20
# What a cached layer takes in memory beyond its file's size, even if it is empty.
_ENTRY_BYTES = 2048
# Needs everything that is loaded on first use, so that no client waits for that.
_WARM_UP = "Content-Type: text/html\n\n<p>café".encode()
# Preparing a model takes far longer than loading it, so it waits until changes have stopped.
_SECONDS_BEFORE_PREPARING = 2.0
_SECONDS_BEFORE_RETRYING = 1.0


class FileVersion(NamedTuple):
    """Differs whenever a file has been replaced or written."""

    inode: int
    size: int
    modified: int
    changed: int


def file_version(path: str) -> FileVersion | None:
    """A file's version, or None if it is missing. Whoever opens it reports other failures."""
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError:
        return FileVersion(0, 0, 0, 0)
    return FileVersion(found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class SiteModel:
    """The site's model, which is loaded again when its file changes. Safe in many threads."""

    def __init__(
        self, path: str, load: Callable[[], Classifier], note: Callable[[str], None]
    ) -> None:
        self.path = path
        self._load = load
        self._note = note
        self._lock = threading.Lock()
        self._version = file_version(path)  # when loading was last tried
        self._failure = ""  # why that did not work
        self._retry_at = self._prepare_at = inf
        self._classifier = load()
        self._classifier.classify(_WARM_UP)
        self._prepare()

    def current(self) -> Classifier:
        """The model in the file, or the last one that could be loaded."""
        with self._lock:
            version = file_version(self.path)
            if version != self._version:
                self._version, self._failure = version, ""
                self._reload()
            elif time.monotonic() >= self._retry_at:
                self._reload()
            return self._classifier

    def tend(self) -> None:
        """Between requests: load a changed model, and prepare one that has stopped changing."""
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
            self._failure, self._retry_at = failure, time.monotonic() + _SECONDS_BEFORE_RETRYING
        else:
            self._classifier, self._retry_at = classifier, inf
            self._prepare_at = time.monotonic() + _SECONDS_BEFORE_PREPARING

    def _prepare(self) -> None:
        self._prepare_at = inf
        with suppress(MemoryError):  # it works unprepared too, only more slowly
            self._classifier.expect_many()


class UserCorrectionsCache:
    """The layers last used, up to a total size. Safe to use from many threads."""

    def __init__(self, note: Callable[[str], None], max_bytes: int = CACHE_BYTES) -> None:
        self._note = note
        self._max_bytes = max_bytes
        self._bytes = 0
        self._lock = threading.Lock()
        self._entries: OrderedDict[str, tuple[FileVersion, user_corrections.UserCorrections]] = (
            OrderedDict()
        )

    def get(self, folder: str, user: str) -> user_corrections.UserCorrections | None:
        """A user's layer, or None if they have none that can be read."""
        path = user_corrections.layer_path(folder, user)
        version = file_version(path)
        with self._lock:
            cached_version, layer = self._drop(path) if path in self._entries else (None, None)
            if version is None:
                return None
            if not layer or version != cached_version:
                try:
                    layer = user_corrections.load(path, user)
                except NbspamError as error:
                    self._note(f"giving the site's verdict, because {error}")
                    return None
            self._entries[path] = version, layer
            self._bytes += version.size + _ENTRY_BYTES
            while self._bytes > self._max_bytes:
                self._drop(next(iter(self._entries)))
            return layer

    def _drop(self, path: str) -> tuple[FileVersion, user_corrections.UserCorrections]:
        version, layer = self._entries.pop(path)
        self._bytes -= version.size + _ENTRY_BYTES
        return version, layer
