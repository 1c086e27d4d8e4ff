"""A Maildir++, or a tree of Maildirs as mbsync and offlineimap keep. A move is one rename."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from nbspam.errors import MissingInputError, NbspamError, unreadable, unwritable
from nbspam.mail.headers import MAX_HEADER_BYTES
from nbspam.mailboxes import (
    KEYWORDS,
    MAX_FETCH_BYTES,
    OWN_MARKS,
    BadFolderError,
    Folder,
    LeftBehindError,
    Listed,
    Listing,
    Marks,
    Unreadable,
    combined,
    keywords,
    layouts,
)
from nbspam.mailboxes.urls import address_of
from nbspam.sources.files import message_in
from nbspam.sources.listing import BOXES
from nbspam.sources.maildir import split_name
from nbspam.store import writing

_SIZE_FIELD = re.compile(r",[SW]=[0-9]+")
_TRASHED = "T"  # The flag of a message that is marked as deleted.
_FLAGS = {"S": Marks.READ, "F": Marks.READ, "R": Marks.READ | Marks.ANSWERED}
# Some file systems have times this coarse, so two changes within it can have the same time.
_TIME_RESOLUTION_NS = 2 * 10**9
_POLL_SECONDS = 2


class Maildir:
    """A `Mailbox` on disk. A key is a file's name without its flags."""

    def __init__(self, root: str) -> None:
        self.address = address_of(root)
        self.user = ""
        self._root = root
        self._paths: dict[Folder, str] = {}
        self._files: dict[Folder, dict[str, str]] = {}  # Each key's "cur/NAME", as last listed.

    def folders(self) -> list[Folder]:
        try:
            self._paths = layouts.folders_in(self.address)
        except OSError as error:
            raise unreadable(error.filename or self._root, error) from error
        if not self._paths:
            raise MissingInputError(
                f"there is no Maildir in {self._root}",
                "name the folder that holds cur and new, or an account as imaps://USER@HOST",
            )
        return list(self._paths)

    def create(self, name: str) -> Folder:
        self.folders()
        try:
            path = layouts.create(self.address, self._paths, name)
        except OSError as error:
            raise unwritable(error.filename or self._root, error) from error
        return next(folder for folder in self.folders() if self._paths[folder] == path)

    def stamp(self, folder: Folder) -> str | None:
        self._files.pop(folder, None)
        now = time.time_ns()
        times = self._change_times(folder)
        return str(times) if now - max(times) > _TIME_RESOLUTION_NS else None

    def _change_times(self, folder: Folder) -> list[int]:
        times = [0]
        with self._reading(folder):
            for box in BOXES:
                with suppress(FileNotFoundError):
                    times.append(os.stat(os.path.join(self._paths[folder], box)).st_ctime_ns)
            os.stat(self._paths[folder])  # A folder that was just renamed must not look empty.
        return times

    @contextmanager
    def _reading(self, folder: Folder) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = unreadable(error.filename or self._paths[folder], error)
            bad_folder = BadFolderError(reason.cause, folder, reason.remedy)
            if isinstance(error, PermissionError):  # Trying again will not help.
                bad_folder.exit_code = reason.exit_code
            raise bad_folder from error

    def listing(self, folder: Folder) -> Listing:
        files: dict[str, str] = {}
        # A file that is renamed while its folder is being read may be missed.
        for _ in range(3):
            before = self._change_times(folder)
            with self._reading(folder):
                files |= self._list(folder)
                names = keywords.read(self._paths[folder])
            if self._change_times(folder) == before:
                break
        self._files[folder] = files
        meanings = _FLAGS | {
            letter: KEYWORDS[name.lower()]
            for letter, name in names.items()
            if name.lower() in KEYWORDS
        }

        @cache
        def marks_of(flags: str) -> int:
            return combined(mark for flag in flags for mark in meanings.get(flag, ()))

        flags = {key: name[len(key) + len("cur/:2,") :] for key, name in files.items()}
        marks = {key: marks_of(text) for key, text in flags.items() if _TRASHED not in text}
        deleted = flags.keys() - marks.keys()
        deleted_read = {key for key in deleted if marks_of(flags[key]) & Marks.READ}
        return Listing(validity="", marks=marks, deleted_read=deleted_read)

    def _list(self, folder: Folder) -> dict[str, str]:
        files = {}
        for box in BOXES:
            path = os.path.join(self._paths[folder], box)
            try:
                with os.scandir(path) as entries:
                    names = [entry.name for entry in entries if entry.is_file()]
            except FileNotFoundError:
                continue
            for name in names:
                if not name.startswith("."):
                    key, separator, _ = name.partition(":2,")
                    files[key if separator else split_name(name)[0]] = f"{box}/{name}"
        return files

    def _path(self, folder: Folder, key: str) -> str:
        if folder not in self._files:
            self.listing(folder)
        return os.path.join(self._paths[folder], self._files[folder].get(key, f"cur/{key}"))

    def describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        for key in keys:
            with self._reading(folder), suppress(FileNotFoundError):
                file = os.stat(self._path(folder, key))
                sent_to = next((place for place, mark in OWN_MARKS.items() if mark in key), None)
                yield Listed(key, file.st_mtime, file.st_ctime, file.st_size, sent_to)

    def fetch(
        self, folder: Folder, keys: Sequence[str], head_only: bool = False
    ) -> Iterator[tuple[str, bytes | Unreadable]]:
        limit = MAX_HEADER_BYTES if head_only else MAX_FETCH_BYTES
        if not all(os.path.exists(self._path(folder, key)) for key in keys):
            self.listing(folder)  # A change of flags renames a file.
        for key in keys:
            path = self._path(folder, key)
            try:
                yield key, message_in(path)[:limit]
            except NbspamError as error:
                if os.path.exists(path):
                    yield key, Unreadable(str(error))

    def flagged(self, folder: Folder) -> set[str]:
        with self._reading(folder):
            return {key for key, name in self._list(folder).items() if "F" in split_name(name)[2]}

    def move(
        self, folder: Folder, keys: Sequence[str], target: Folder, place: str, if_unread: bool
    ) -> None:
        source, destination = self._paths[folder], self._paths[target]
        self._change_times(target)  # This raises if the target folder has gone.
        left_behind = {}
        try:
            for key in keys:
                # The name holds the flags, so the rename fails if the user has just changed them.
                path = self._path(folder, key)
                box, name = path.split(os.sep)[-2:]
                flags = split_name(name)[2]
                if _TRASHED in flags or (if_unread and not _FLAGS.keys().isdisjoint(flags)):
                    continue
                if os.path.islink(path) and not os.path.isabs(os.readlink(path)):
                    left_behind[key] = "it is a relative link, which a move would break"
                    continue
                new_flags = keywords.translated(flags, source, destination)
                if new_flags is None:
                    left_behind[key] = (
                        "it would lose a keyword, since that folder has used all the 26 that a "
                        "Maildir allows; take the keyword off, or move it in your mail program"
                    )
                    continue
                _make_box(destination, box)
                with suppress(FileNotFoundError):
                    new_name = _new_name(name, new_flags, place)
                    os.rename(path, os.path.join(destination, box, new_name))
            for path in (destination, source):
                for box in BOXES:
                    writing.sync(os.path.join(path, box))
        except OSError as error:
            raise unwritable(destination, error) from error
        if left_behind:
            raise LeftBehindError(left_behind)

    def append(self, folder: Folder, raw: bytes) -> None:
        path, name = self._paths[folder], _new_name("", "", "digest")
        draft = os.path.join(path, "tmp", name)
        try:
            _make_box(path, "tmp")
            _make_box(path, "new")
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(raw.replace(b"\r\n", b"\n"))
                file.flush()
                os.fsync(file.fileno())
            layouts.inherit(draft, 0o666)
            os.rename(draft, os.path.join(path, "new", name))
        except OSError as error:
            with suppress(OSError):
                os.unlink(draft)
            raise unwritable(path, error) from error
        writing.sync(os.path.join(path, "new"))

    def wait(self, inbox: Folder, *busy: Folder) -> None:
        time.sleep(_POLL_SECONDS)

    def check_can_move(self) -> None:
        """Does nothing: a rename is always safe."""

    def finish_move(self, folder: Folder, key: str, target: Folder, copy_key: str) -> None:
        """Does nothing: a rename is never half done, so the copy is someone else's."""

    def close(self) -> None:
        """Does nothing: no file is held open."""


def _new_name(name: str, flags: str, place: str) -> str:
    """Return a unique file name that has the mark of `place`, the sizes in `name`, and `flags`.

    The rest of the old name is dropped, because a UID from another folder would confuse mbsync.
    """
    key, separator, _ = split_name(name)
    sizes = "".join(_SIZE_FIELD.findall(key))
    return f"{time.time():.0f}.R{os.urandom(12).hex()}.{OWN_MARKS[place]}{sizes}{separator}{flags}"


def _make_box(folder: str, box: str) -> None:
    """Make cur, new or tmp if it is missing, as it may be in a Maildir restored from an archive."""
    with suppress(FileExistsError):
        os.mkdir(os.path.join(folder, box), 0o700)
