"""Warn about inputs that would train a poor model: mail that is left out, and junk given as ham."""

import io
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from nbspam.errors import NbspamError
from nbspam.mail import folder_names, mbox
from nbspam.sources import files, listing, maildir
from nbspam.sources.scan import Scan

_NAMES_OF_UNWANTED_MAIL = folder_names.JUNK | folder_names.TRASH
# Users leave these folders out on purpose, so it is not worth a warning if they were not read.
_NAMES_NOT_TRAINED_ON = folder_names.TRASH | folder_names.SENT | folder_names.DRAFTS
_MAILBOX_SUFFIXES = re.compile(r"(?i)(?:\.(?:mbox|mbx|sbd|gz|bz2|xz|zst|lz4))+$")
# Omitted mail gets a warning if it reaches both this number and this share of the mail read.
_MIN_OMITTED_MESSAGES = 10
_MIN_OMITTED_SHARE = 0.25
_PATHS_SHOWN = 3
_MBOX_SAMPLE_BYTES = 4 << 20


def warnings(scan: Scan) -> list[str]:
    """Return a warning for each sign that the inputs of a finished scan were badly chosen.

    This lists the folders around the inputs, to find mail that the user may have overlooked.
    """
    return [*_omitted_mail_warnings(scan), *_junk_as_ham_warnings(scan)]


def _junk_as_ham_warnings(scan: Scan) -> Iterator[str]:
    junk_folders = [
        _mailbox_of(path) for path in scan.ham_mailboxes if _is_named(path, _NAMES_OF_UNWANTED_MAIL)
    ]
    if junk_folders:
        yield (
            f"the ham includes {_short_list(junk_folders)}, where the name suggests spam or "
            "deleted mail; leave that out, or give it as --spam"
        )
    if scan.gmail_spam_as_ham:
        yield (
            f"{scan.gmail_spam_as_ham:,} of the ham had Gmail's label Spam; "
            "export that label by itself, and give it as --spam"
        )


def _omitted_mail_warnings(scan: Scan) -> Iterator[str]:
    """Warn if there is much mail in or beside the inputs that was not read."""
    omitted = _count_omitted_mail(scan)
    total = sum(omitted.values())
    if total < max(_MIN_OMITTED_MESSAGES, _MIN_OMITTED_SHARE * scan.messages):
        return
    largest_first = sorted(omitted, key=lambda path: -omitted[path])
    shown = [
        _mailbox_of(path) if _is_wholly_omitted(path, omitted) else path
        for path in largest_first
        if omitted[path]
    ]
    yield (
        f"{scan.messages:,} messages were read, but {total:,} beside them were not, in "
        f"{_short_list(shown)}; give each folder that should be learned as --ham or --spam"
    )


def _count_omitted_mail(scan: Scan) -> dict[str, int]:
    """Return the number of messages in each nearby mailbox that was not read."""
    # Single message files are ignored, as a user who picks files leaves the rest out on purpose.
    parents = {
        listing.parent_of(_mailbox_of(path)) or os.curdir
        for path in scan.paths
        if path in scan.mailboxes or os.path.isdir(path)
    }
    folders = [_mailbox_of(path) for path in scan.mailboxes if os.path.isdir(path)]
    folders += [parent for parent in parents if _is_mail_store(parent)]

    real_paths_read = {os.path.realpath(path) for path in scan.mailboxes}
    visited: set[str] = set()
    return {
        mailbox: _count_messages(mailbox)
        for folder in sorted(folders)
        for mailbox in _omitted_mailboxes(folder, real_paths_read, visited)
        if not _is_named(mailbox, _NAMES_NOT_TRAINED_ON)
    }


def _is_mail_store(folder: str) -> bool:
    """Return whether a folder belongs to a mail program, so that its other mailboxes matter."""
    names = (_MAILBOX_SUFFIXES.sub("", entry.name).strip(".") for entry in _all_entries(folder))
    return any(name.lower() == "inbox" for name in names) or _holds_mailboxes(folder)


def _holds_mailboxes(folder: str) -> bool:
    is_thunderbird_folder = folder.endswith(".sbd")
    is_apple_mail_folder = ".mbox" + os.sep in folder + os.sep
    return (
        is_thunderbird_folder
        or is_apple_mail_folder
        or listing.is_maildir(folder)
        or listing.is_mh(folder)
    )


def _omitted_mailboxes(folder: str, real_paths_read: set[str], visited: set[str]) -> Iterator[str]:
    """Yield each mbox file and folder of messages, from `folder` down, that was not read."""
    real_folder = os.path.realpath(folder)
    if real_folder in visited:
        return
    visited.add(real_folder)
    was_read = real_folder in real_paths_read
    holds_message_files = listing.is_mh(folder) or os.path.basename(folder) == "Messages"
    if holds_message_files and not was_read:
        yield folder
    for entry in _all_entries(folder):
        with suppress(OSError, NbspamError):
            if entry.is_dir():
                is_mailbox = listing.is_maildir_box(entry.path)
                if (
                    not is_mailbox
                    and _holds_mailboxes(entry.path)
                    and not _is_named(entry.path, _NAMES_NOT_TRAINED_ON)
                ):
                    yield from _omitted_mailboxes(entry.path, real_paths_read, visited)
            else:
                is_mailbox = not was_read and not holds_message_files and files.is_mbox(entry.path)
            if is_mailbox and os.path.realpath(entry.path) not in real_paths_read:
                yield os.path.normpath(entry.path)


def _all_entries(folder: str) -> list[listing.DirEntry]:
    """List a folder by name. Hidden entries are included, as Maildir++ folders start with a dot."""
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []


def _count_messages(mailbox: str) -> int:
    """Count the messages that are not deleted. For a large mbox, estimate them from its start."""
    try:
        if os.path.isdir(mailbox):
            names = [entry.name for entry in listing.entries(mailbox) if entry.is_file()]
            return sum(not maildir.is_deleted(name) for name in names)
        with open(mailbox, "rb") as file:
            sample = file.read(_MBOX_SAMPLE_BYTES)
        in_sample = sum(not mbox.is_deleted(raw) for raw in mbox.split(io.BytesIO(sample)))
        return in_sample * os.path.getsize(mailbox) // len(sample) if sample else 0
    except (OSError, NbspamError):
        return 0


def _mailbox_of(path: str) -> str:
    """Return the Maildir if `path` is its `cur` or `new`, and otherwise `path` itself."""
    return os.path.normpath(listing.parent_of(path)) if listing.is_maildir_box(path) else path


def _is_wholly_omitted(path: str, omitted: Collection[str]) -> bool:
    """Return whether both `cur` and `new` were omitted, in the Maildir that `path` belongs to."""
    return all(os.path.normpath(box) in omitted for box in maildir.boxes_of(_mailbox_of(path)))


def _is_named(path: str, names: frozenset[str]) -> bool:
    """Return whether any level of a mailbox's name is in `names`. `.INBOX.Junk` has two levels."""
    name = _MAILBOX_SUFFIXES.sub("", os.path.basename(_mailbox_of(os.path.abspath(path))))
    levels = folder_names.decoded(name).split(".")
    return any(folder_names.plain(level) in names for level in levels)


def _short_list(paths: list[str]) -> str:
    """Name the first few distinct paths, and count the rest."""
    distinct = list(dict.fromkeys(paths))
    shown = ", ".join(distinct[:_PATHS_SHOWN])
    more = len(distinct) - _PATHS_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
