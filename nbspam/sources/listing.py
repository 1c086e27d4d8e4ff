"""List a folder, and tell what kind it is."""

import os
import re

from nbspam.errors import MissingInputError, unreadable

DirEntry = os.DirEntry[str]

# A message only ever goes from new to cur, so listing them in this order misses none.
BOXES = ("new", "cur")
_DIGITS = re.compile(r"([0-9]+)")


def entries(folder: str) -> list[DirEntry]:
    """What is in a folder and not hidden, in no order."""
    try:
        with os.scandir(folder) as found:
            return [entry for entry in found if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise unreadable(folder, error) from error


def natural_order(entry: DirEntry) -> str:
    """A sort key that puts 9 before 10. For most folders that is the order of arrival."""
    parts = _DIGITS.split(entry.name)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return "".join(parts) + entry.name


def is_maildir(folder: str) -> bool:
    """Whether a folder is a Maildir. Archives drop empty folders, so some may be missing."""
    if _has_folder(folder, "cur"):
        return True
    try:
        return _has_folder(folder, "new") and (
            _has_folder(folder, "tmp") or len(entries(folder)) == 1
        )
    except MissingInputError:
        return False


def is_maildir_box(folder: str) -> bool:
    """Whether this is the `cur` or `new` of a Maildir."""
    parent, name = os.path.split(os.path.abspath(folder))
    return name in BOXES and is_maildir(parent)


def is_mh(folder: str) -> bool:
    """Whether MH keeps its state here. If not, numbered files are read as any others are."""
    return os.path.exists(os.path.join(folder, ".mh_sequences"))


def parent_of(path: str) -> str:
    """The folder above, spelled as `path` is where that is possible."""
    parent, name = os.path.split(path.rstrip(os.sep))
    return os.path.join(path, os.pardir) if name in ("", os.curdir, os.pardir) else parent


def _has_folder(folder: str, name: str) -> bool:
    return os.path.isdir(os.path.join(folder, name))
