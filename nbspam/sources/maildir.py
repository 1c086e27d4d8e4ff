"""Messages from a Maildir, which a mail program may be changing meanwhile."""

import os
import re
from collections.abc import Iterator

from nbspam.errors import MissingInputError, NbspamError
from nbspam.mail import mbox
from nbspam.sources import files, listing
from nbspam.sources.scan import DELETED, DIGEST, GONE, NOT_MAIL, Item, Scan

# Where a file system forbids the colon, another character stands before the flags.
_NAME = re.compile("(.*?)(?:(:2,|[;!_\uf022\uf03a]2,(?=[A-Za-z]*$))(.*))?", re.DOTALL)
_ADDED_FIELDS = re.compile(r",[A-Z0-9]+=\w*")  # by servers and sync programs
# The digest from `sort` lists the subjects of spam. Its name tells, since a header could be forged.
_OWN_DIGEST = ".nbspam-digest"
_MAX_RENAMES = 5


class GoneError(MissingInputError):
    """A message was expunged, or moved to another folder, after it was listed."""


def split_name(name: str) -> tuple[str, str, str]:
    """A file's name as a key that stays, the mark before its flags, and the flags."""
    found = _NAME.fullmatch(name)
    assert found
    return found[1], found[2] or "", found[3] or ""


def is_deleted(name: str) -> bool:
    """Whether a file's name has the flag T, for trashed."""
    return "T" in name and "T" in split_name(name.removesuffix(".gz"))[2]


def boxes_of(folder: str) -> list[str]:
    """The folders that hold a Maildir's own messages."""
    return [path for box in listing.BOXES if os.path.isdir(path := os.path.join(folder, box))]


def mail_in(boxes: list[str], label: str, scan: Scan) -> Iterator[Item]:
    """The messages in a Maildir's `cur`, `new` or both, in the order of their names."""
    listed: dict[str, listing.DirEntry] = {}
    for box in boxes:
        try:
            listed.update((entry.path, entry) for entry in listing.entries(box))
        except NbspamError as error:
            scan.fail(error)
    follower = _Follower()
    for entry in sorted(listed.values(), key=listing.natural_order):
        if is_deleted(entry.name):
            scan.skip(DELETED, entry.path)
            continue
        if _OWN_DIGEST in entry.name:
            scan.skip(DIGEST, entry.path)
            continue
        try:
            path, raw = follower.read(entry.path)
        except GoneError:
            scan.skip(GONE, entry.path)
        except files.NotAFileError:
            scan.skip(NOT_MAIL, entry.path)
        except NbspamError as error:
            scan.fail(error)
        else:
            if path != entry.path and path in listed:
                continue  # it moved during the listing, which has both of its names
            if is_deleted(path.rpartition(os.sep)[2]) or _is_deleted_by_thunderbird(path, raw):
                scan.skip(DELETED, path)
            else:
                yield Item(path, label, raw)


def _is_deleted_by_thunderbird(path: str, raw: bytes) -> bool:
    """Whether a file is deleted by its content: Thunderbird's .eml files hold their own state."""
    return path.endswith(".eml") and mbox.is_deleted(b"\n" + raw)


def _key(name: str) -> str:
    """What stays of a file's name when it is renamed."""
    return _ADDED_FIELDS.sub("", split_name(name)[0])


class _Follower:
    """Finds renamed messages. It keeps its listing, as "mark all as read" renames every one."""

    def __init__(self) -> None:
        self._paths: dict[str, str] | None = None

    def read(self, path: str) -> tuple[str, bytes]:
        for _ in range(_MAX_RENAMES):
            try:
                return path, files.message_in(path)
            except MissingInputError as error:
                if not isinstance(error.__cause__, FileNotFoundError) or os.path.islink(path):
                    raise
            path = self._renamed(path)
        return path, files.message_in(path)

    def _renamed(self, path: str) -> str:
        box, name = os.path.split(path)
        key = _key(name)
        if self._paths is None or self._paths.get(key) == path:
            boxes = boxes_of(listing.parent_of(box))
            # Twice, since a listing can miss a file that is renamed while it is made.
            found = (entry for box in boxes * 2 for entry in listing.entries(box))
            self._paths = {_key(entry.name): entry.path for entry in found}
        if key not in self._paths:
            raise GoneError(f"{path} has been moved or deleted")
        return self._paths[key]
