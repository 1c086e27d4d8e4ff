"""List a folder, and tell what kind of mailbox it is."""

import os
import re

from nbspam.errors import MissingInputError, unreadable

DirEntry = os.DirEntry[str]

# The "boxes" of a Maildir are the two folders that hold its messages. A message only ever moves
# from new to cur, so listing them in this order misses none.
BOXES = ("new", "cur")
_DIGITS = re.compile(r"([0-9]+)")


def entries(folder: str) -> list[DirEntry]:
    """List a folder without its hidden entries, in no order, or raise `MissingInputError`."""
    try:
        with os.scandir(folder) as listed:
            return [entry for entry in listed if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise unreadable(folder, error) from error


def natural_order(entry: DirEntry) -> str:
    """Return a sort key that puts 9 before 10. In most folders that is the order of arrival."""
    parts = _DIGITS.split(entry.name)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return "".join(parts) + entry.name


def is_maildir(folder: str) -> bool:
    """Return whether a folder is a Maildir, even if an archive has dropped its empty subfolders."""
    if _has_folder(folder, "cur"):
        return True
    try:
        return _has_folder(folder, "new") and (
            _has_folder(folder, "tmp") or len(entries(folder)) == 1
        )
    except MissingInputError:
        return False


def is_maildir_box(folder: str) -> bool:
    """Return whether `folder` is the `cur` or `new` of a Maildir."""
    parent, name = os.path.split(os.path.abspath(folder))
    return name in BOXES and is_maildir(parent)


def is_mh(folder: str) -> bool:
    """Return whether a folder has the `.mh_sequences` file that marks an MH mailbox."""
    return os.path.exists(os.path.join(folder, ".mh_sequences"))


def parent_of(path: str) -> str:
    """Return the folder above `path`, without making a relative path absolute.

    >>> parent_of("Mail/Inbox/"), parent_of("..")
    ('Mail', '../..')
    """
    parent, name = os.path.split(path.rstrip(os.sep))
    return os.path.join(path, os.pardir) if name in ("", os.curdir, os.pardir) else parent


def _has_folder(folder: str, name: str) -> bool:
    return os.path.isdir(os.path.join(folder, name))
