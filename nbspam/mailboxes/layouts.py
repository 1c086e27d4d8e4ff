"""Find and create folders on disk: in a Maildir++, or in mbsync's or offlineimap's tree."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from nbspam.mail import folder_names
from nbspam.mailboxes import Folder, levels_of
from nbspam.sources.listing import BOXES
from nbspam.store import writing


def folders_in(root: str) -> dict[Folder, str]:
    """Return each folder under `root`, with its path."""
    return dict(_folders_under(root, (), set()))


def _folders_under(
    path: str, above: tuple[str, ...], visited: set[str]
) -> Iterator[tuple[Folder, str]]:
    visited.add(os.path.realpath(path))
    try:
        with os.scandir(path) as entries:
            names = sorted(entry.name for entry in entries if os.path.isdir(entry))
    except OSError as error:
        if not above or isinstance(error, FileNotFoundError):
            raise
        # An unreadable directory may hold mail. List it, so that it is reported as a bad folder
        # and its mail is not taken for deleted.
        names = ["cur"]
    is_maildir = "cur" in names or {"new", "tmp"} <= set(names)
    if is_maildir and above:
        shown = [folder_names.decoded(name.removeprefix(".")) for name in above]
        # A dot divides a Maildir++ or offlineimap name, and may be just a dot in mbsync's.
        parts = tuple(part for name in shown for part in name.split("."))
        yield Folder("/".join(shown), parts), path
    elif is_maildir:
        # Some programs make an empty cur and new at the top of a tree that has its inbox below.
        if "inbox" not in map(str.lower, names):
            yield Folder("INBOX", ("INBOX",), frozenset(["inbox"])), path
        elif any(os.listdir(os.path.join(path, box)) for box in BOXES if box in names):
            yield Folder(".", ("INBOX",)), path
    for name in names:
        below = os.path.join(path, name)
        if (is_maildir and name in (*BOXES, "tmp")) or os.path.realpath(below) in visited:
            continue
        # A hidden directory that is not a Maildir holds some program's index.
        if name != "lost+found" and (name[0] != "." or _may_hold_boxes(below)):
            with suppress(FileNotFoundError):
                yield from _folders_under(below, (*above, name), visited)


def _may_hold_boxes(path: str) -> bool:
    is_unreadable = not os.access(path, os.X_OK)
    return is_unreadable or any(os.path.isdir(os.path.join(path, box)) for box in BOXES)


def create(root: str, folders: dict[Folder, str], name: str) -> str:
    """Create a folder in the same layout as the existing `folders`, and return its path."""
    from imapclient import imap_utf7  # Imported here, because it slows down a cold start.

    others = [os.path.relpath(path, root) for path in folders.values()]
    others = [other for other in others if other.upper() not in (".", "INBOX")]
    levels = levels_of(name)
    if all(other.isascii() for other in others):
        levels = [imap_utf7.encode(level).decode() for level in levels]
    is_plus_plus = root in folders.values() and all(other[0] == "." for other in others)
    separator = "." if is_plus_plus else _tree_separator(root, others)
    prefix = "." if is_plus_plus else ""
    # Some servers keep every folder inside the inbox, and so does a synced copy of such a server.
    inside_inbox = f"{prefix}INBOX{separator}"
    if others and all(other.startswith(inside_inbox) for other in others):
        prefix = inside_inbox
    relative = prefix + separator.join(levels).removeprefix(prefix.lstrip("."))
    path = os.path.join(root, relative)
    for box in ("tmp", "new", "cur"):
        _make_directory(os.path.join(path, box))
    if is_plus_plus:
        _add_line(os.path.join(path, "maildirfolder"))
        _subscribe(root, relative[1:])
    return path


def _tree_separator(root: str, others: list[str]) -> str:
    if any("/." in other for other in others):
        return "/."  # mbsync's Legacy style
    is_mbsync = any(os.path.exists(os.path.join(root, other, ".uidvalidity")) for other in others)
    return "/" if is_mbsync or any("/" in other for other in others) else "."


def _subscribe(root: str, name: str) -> None:
    """Add a folder to the server's subscriptions, since mail programs show no others."""
    courier = os.path.join(root, "courierimapsubscribed")
    dovecot = os.path.join(root, "subscriptions")
    if os.path.exists(courier):
        _add_line(courier, f"INBOX.{name}")
        return
    with suppress(FileNotFoundError), open(dovecot, "rb") as file:
        if file.readline() == b"V\t2\n":  # Version 2 of the file separates levels by tabs.
            name = name.replace(".", "\t")
    _add_line(dovecot, name)


def _add_line(path: str, text: str = "") -> None:
    """Add a line to a file unless it is there, making the file if need be."""
    is_new = not os.path.exists(path)
    with open(path, "a+b") as file:
        file.seek(0)
        old, line = file.read(), os.fsencode(text)
        if line and line not in old.splitlines():
            needs_newline = old and not old.endswith(b"\n")
            file.write(b"\n" + line + b"\n" if needs_newline else line + b"\n")
    if is_new:
        inherit(path, 0o666)


def _make_directory(path: str) -> None:
    if not os.path.isdir(path):
        _make_directory(os.path.dirname(path))
        os.mkdir(path, 0o700)
        inherit(path, 0o7777)


def inherit(path: str, mask: int) -> None:
    """Give a new file its folder's owner and mode, so that the mail server can use it."""
    parent = os.stat(os.path.dirname(path))
    writing.give_owner(path, parent)
    with suppress(PermissionError):
        os.chmod(path, stat.S_IMODE(parent.st_mode) & mask)
