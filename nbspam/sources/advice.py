"""Notice inputs that would train a poor model: mail left out, and junk taken as ham."""

import io
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from nbspam.errors import NbspamError
from nbspam.mail import folder_names, mbox
from nbspam.sources import files, listing, maildir
from nbspam.sources.scan import Scan

_NOT_HAM = folder_names.JUNK | folder_names.TRASH
_NOT_MISSED = folder_names.TRASH | folder_names.SENT | folder_names.DRAFTS
_ENDINGS = re.compile(r"(?i)(?:\.(?:mbox|mbx|sbd|gz|bz2|xz|zst|lz4))+$")
# Unread mail is worth a warning from this many messages, and this share of what was read.
_MUCH_MESSAGES = 10
_MUCH_SHARE = 0.25
_NAMES_SHOWN = 3
_MBOX_SAMPLE_BYTES = 4 << 20


def warnings(scan: Scan) -> list[str]:
    """Signs that the inputs are not the ones to train on. This lists the folders nearby."""
    return [*_on_unread_mail(scan.paths, scan.mailboxes, scan.messages), *_on_junk_as_ham(scan)]


def _on_junk_as_ham(scan: Scan) -> Iterator[str]:
    named = (path for path in scan.ham_mailboxes if _is_named(path, _NOT_HAM))
    if suspects := list(dict.fromkeys(map(_without_box, named))):
        yield (
            f"the ham includes {_some(suspects)}, where the name suggests spam or deleted mail; "
            "leave that out, or give it as --spam"
        )
    if scan.gmail_spam_as_ham:
        yield (
            f"{scan.gmail_spam_as_ham:,} of the ham had Gmail's label Spam; "
            "export that label by itself, and give it as --spam"
        )


def _on_unread_mail(paths: list[str], read: Collection[str], messages: int) -> Iterator[str]:
    """A warning if much mail lies in or beside `paths`, outside the mailboxes that were `read`."""
    real_read = set(map(os.path.realpath, read))
    # Files that were picked from a folder one by one leave the rest out on purpose.
    parents = {
        listing.parent_of(_without_box(path)) or os.curdir
        for path in paths
        if path in read or os.path.isdir(path)
    }
    folders = [*map(_without_box, filter(os.path.isdir, read)), *filter(_is_store, parents)]
    visited: set[str] = set()
    found = [path for folder in sorted(folders) for path in _unread(folder, real_read, visited)]
    unread = {path: _messages_in(path) for path in found if not _is_named(path, _NOT_MISSED)}
    total = sum(unread.values())
    if total >= max(_MUCH_MESSAGES, _MUCH_SHARE * messages):
        largest = sorted(filter(unread.get, unread), key=lambda path: -unread[path])
        shown = (_without_box(path) if _is_whole(path, unread) else path for path in largest)
        yield (
            f"{messages:,} messages were read, but {total:,} beside them were not, in "
            f"{_some(list(dict.fromkeys(shown)))}; "
            "give each folder that should be learned as --ham or --spam"
        )


def _is_store(folder: str) -> bool:
    """Whether a folder is a mail program's own. What lies in any other is no part of the input."""
    names = (_ENDINGS.sub("", entry.name).strip(".").lower() for entry in _inside(folder))
    return "inbox" in names or _holds_mailboxes(folder)


def _holds_mailboxes(folder: str) -> bool:
    is_nest = folder.endswith(".sbd") or ".mbox" + os.sep in folder + os.sep  # Thunderbird, Apple
    return is_nest or listing.is_maildir(folder) or listing.is_mh(folder)


def _unread(folder: str, real_read: set[str], visited: set[str]) -> Iterator[str]:
    """The folders of messages and the mbox files, from `folder` down, that were not read."""
    real_folder = os.path.realpath(folder)
    if real_folder in visited:
        return
    visited.add(real_folder)
    was_read = real_folder in real_read
    is_mailbox = listing.is_mh(folder) or os.path.basename(folder) == "Messages"
    if is_mailbox and not was_read:
        yield folder
    for entry in _inside(folder):
        with suppress(OSError, NbspamError):
            if not entry.is_dir():
                if was_read or is_mailbox or not files.is_mbox(entry.path):
                    continue
            elif not listing.is_maildir_box(entry.path):
                if _holds_mailboxes(entry.path) and not _is_named(entry.path, _NOT_MISSED):
                    yield from _unread(entry.path, real_read, visited)
                continue
            if os.path.realpath(entry.path) not in real_read:
                yield os.path.normpath(entry.path)


def _inside(folder: str) -> list[listing.DirEntry]:
    """A folder's entries, with the hidden ones, as the folders of Maildir++ are."""
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []


def _messages_in(mailbox: str) -> int:
    """How many live messages a mailbox has. For a large mbox, an estimate from its start."""
    try:
        if os.path.isdir(mailbox):
            names = [entry.name for entry in listing.entries(mailbox) if entry.is_file()]
            return sum(not maildir.is_deleted(name) for name in names)
        with open(mailbox, "rb") as file:
            sample = file.read(_MBOX_SAMPLE_BYTES)
        live = sum(not mbox.is_deleted(raw) for raw in mbox.split(io.BytesIO(sample)))
        return live and live * os.path.getsize(mailbox) // len(sample)
    except (OSError, NbspamError):
        return 0


def _without_box(path: str) -> str:
    """The Maildir, for its `cur` or `new`."""
    return os.path.normpath(listing.parent_of(path)) if listing.is_maildir_box(path) else path


def _is_whole(box: str, unread: Collection[str]) -> bool:
    """Whether no part of this box's Maildir was read."""
    return all(os.path.normpath(path) in unread for path in maildir.boxes_of(_without_box(box)))


def _is_named(path: str, names: frozenset[str]) -> bool:
    """Whether a folder has one of these names at any level, as `.INBOX.Junk` has two."""
    name = _ENDINGS.sub("", os.path.basename(_without_box(os.path.abspath(path))))
    parts = folder_names.decoded(name).split(".")
    return any(folder_names.plain(part) in names for part in parts)


def _some(paths: list[str]) -> str:
    more = len(paths) - _NAMES_SHOWN
    return ", ".join(paths[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
