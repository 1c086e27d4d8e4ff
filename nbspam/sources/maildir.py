"""Read the messages in a Maildir, while a mail program may be renaming or deleting them."""

import os
import re
from collections.abc import Iterator

from nbspam.errors import MissingInputError, NbspamError
from nbspam.mail import mbox
from nbspam.sources import files, listing
from nbspam.sources.scan import DELETED, DIGEST, GONE, NOT_MAIL, Item, Scan

# Where a file system forbids the colon, another character stands before the flags.
_NAME = re.compile("(.*?)(?:(:2,|[;!_\uf022\uf03a]2,(?=[A-Za-z]*$))(.*))?", re.DOTALL)
_ADDED_FIELDS = re.compile(r",[A-Z0-9]+=\w*")  # Servers and sync programs add these to names.
# The digest that `sort` writes lists the subjects of spam, so it must not be learned. It is known
# by its file name, because a spammer could forge a header.
_OWN_DIGEST = ".nbspam-digest"
_MAX_RENAMES = 5


class GoneError(MissingInputError):
    """A message was expunged, or moved to another folder, after it was listed."""


def split_name(name: str) -> tuple[str, str, str]:
    """Split a file's name into its unique part, the separator before the flags, and the flags.

    >>> split_name("1767607200.M1P1.host:2,ST")
    ('1767607200.M1P1.host', ':2,', 'ST')
    """
    match = _NAME.fullmatch(name)
    assert match  # The pattern matches any text.
    return match[1], match[2] or "", match[3] or ""


def is_deleted(name: str) -> bool:
    """Return whether a file's name has the flag T, for trashed."""
    return "T" in name and "T" in split_name(name.removesuffix(".gz"))[2]


def boxes_of(folder: str) -> list[str]:
    """Return the paths of a Maildir's `new` and `cur` folders, where they exist."""
    paths = [os.path.join(folder, box) for box in listing.BOXES]
    return [path for path in paths if os.path.isdir(path)]


def mail_in(boxes: list[str], label: str, scan: Scan) -> Iterator[Item]:
    """Yield the messages in a Maildir's `cur`, `new` or both, in the order of their names."""
    listed: dict[str, listing.DirEntry] = {}
    for box in boxes:
        try:
            listed.update((entry.path, entry) for entry in listing.entries(box))
        except NbspamError as error:
            scan.fail(error)
    follower = _RenameFollower()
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
                continue  # It moved during the listing, so it will be read under its other name.
            if is_deleted(path.rpartition(os.sep)[2]) or _is_deleted_by_thunderbird(path, raw):
                scan.skip(DELETED, path)
            else:
                yield Item(path, label, raw)


def _is_deleted_by_thunderbird(path: str, raw: bytes) -> bool:
    """Return whether a header marks the message as deleted, as in Thunderbird's .eml files."""
    return path.endswith(".eml") and mbox.is_deleted(b"\n" + raw)


def _stable_name(name: str) -> str:
    """Return the part of a file's name that does not change when it is renamed."""
    return _ADDED_FIELDS.sub("", split_name(name)[0])


class _RenameFollower:
    """Reads messages that may have been renamed since they were listed.

    It reuses its own listing of the Maildir, because "mark all as read" renames every message.
    """

    def __init__(self) -> None:
        self._paths: dict[str, str] | None = None

    def read(self, path: str) -> tuple[str, bytes]:
        """Return a message's current path and content. Raises `GoneError` if it has left."""
        for _ in range(_MAX_RENAMES):
            try:
                return path, files.message_in(path)
            except MissingInputError as error:
                if not isinstance(error.__cause__, FileNotFoundError) or os.path.islink(path):
                    raise
            path = self._find_new_path(path)
        return path, files.message_in(path)

    def _find_new_path(self, path: str) -> str:
        box, name = os.path.split(path)
        key = _stable_name(name)
        if self._paths is None or self._paths.get(key) == path:
            boxes = boxes_of(listing.parent_of(box))
            # List twice, because one listing can miss a file that is renamed meanwhile.
            entries = (entry for box in boxes * 2 for entry in listing.entries(box))
            self._paths = {_stable_name(entry.name): entry.path for entry in entries}
        if key not in self._paths:
            raise GoneError(f"{path} has been moved or deleted")
        return self._paths[key]
