"""Messages from a folder of any kind, and from the folders below it."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, unreadable
from nbspam.sources import files, foreign, listing, maildir
from nbspam.sources.item import Item
from nbspam.sources.log import DELETED, NOT_MAIL, UNLABELLED, ReadLog

_REMOVED_BY_MH = re.compile(r"[,#]+[0-9]+")
_BACKUP_BY_MH = re.compile(r"[0-9]+(?:~|\.orig)")
_FILES_LOOKED_INTO = 5


class Walk(NamedTuple):
    """A way down through folders. It leaves out whatever has its real path in `visited`."""

    label: str
    log: ReadLog
    learning: bool
    visited: set[str]

    def mail_under(self, folder: str) -> Iterator[Item]:
        """Every message, in the order of the names. What cannot be read comes as an error."""
        real_folder = os.path.realpath(folder)
        self.visited.add(real_folder)
        try:
            if boxes := _maildir_boxes(folder):
                with self.log.reading(boxes, self.label):
                    yield from maildir.mail_in(boxes, self.label, self.log)
                return
            entries = _entries(folder)
        except NbspamError as error:
            yield Item(folder, self.label, error)
            return
        is_mh = listing.is_mh(folder)
        with self.log.reading([folder], self.label):
            for entry in sorted(entries, key=listing.natural_order):
                try:
                    yield from self._mail_at(entry, real_folder, is_mh)
                except NbspamError as error:
                    yield Item(entry.path, self.label, error)
                except OSError as error:
                    yield Item(entry.path, self.label, unreadable(entry.path, error))

    def _mail_at(self, entry: listing.Entry, real_folder: str, is_mh: bool) -> Iterator[Item]:
        if entry.is_dir():
            if not is_mh and os.path.realpath(entry.path) not in self.visited:
                yield from self.mail_under(entry.path)
        elif is_deleted(entry.name):
            self.log.skip(DELETED, entry.path)
        elif not entry.is_file():
            entry.stat()  # a broken link is mail that cannot be read
            self.log.skip(NOT_MAIL, entry.path)
        elif is_mh and entry.name.isdigit():
            yield Item(entry.path, self.label, files.message_in(entry.path))
        elif is_mh or _BACKUP_BY_MH.fullmatch(entry.name) or files.is_named_as_table(entry.path):
            self.log.skip(NOT_MAIL, entry.path)
        elif f"{real_folder}{os.sep}{entry.name}" not in self.visited:
            yield from files.mail_in(entry.path, self.label, self.log, self.learning, named=False)


def is_deleted(name: str) -> bool:
    """Whether Maildir or MH would take a file of this name for deleted mail."""
    return maildir.is_deleted(name) or _REMOVED_BY_MH.fullmatch(name) is not None


def labelled_mail_under(folder: str, log: ReadLog, meanings: labels.Meanings) -> Iterator[Item]:
    """A subfolder for each label."""
    entries = sorted(_entries(folder), key=listing.natural_order)
    subfolders = [entry for entry in entries if entry.is_dir() or not os.path.exists(entry)]
    if not subfolders or _maildir_boxes(folder) or folder.rstrip(os.sep).endswith(".mbox"):
        raise BadDataError(
            f"{folder} has no subfolder for each label", "give it as --ham or --spam instead"
        )
    for entry in entries:
        if entry.is_file() and foreign.has_headers(files.start_of(entry.path)):
            log.skip(UNLABELLED, entry.path)
    synonyms = meanings.synonyms((entry.name for entry in subfolders), folder)
    for entry in subfolders:
        label = labels.checked(entry.name, entry.path)
        walk = Walk(synonyms.get(label, label), log, True, {os.path.realpath(folder)})
        yield from walk.mail_under(entry.path)


def counts_under(folder: str, visited: set[str], has_labels: bool = False) -> Iterator[int | None]:
    """About how many messages a walk would find in each folder; None where there is an mbox."""
    visited.add(os.path.realpath(folder))
    if boxes := _maildir_boxes(folder):
        yield sum(not is_deleted(entry.name) for box in boxes for entry in listing.entries(box))
        return
    entries = _entries(folder)
    paths = [
        entry.path
        for entry in entries
        if entry.is_file() and not (is_deleted(entry.name) or foreign.has_state_name(entry.name))
    ]
    if not has_labels:  # beside the labels' folders, files are skipped
        if listing.is_mh(folder):
            yield sum(os.path.basename(path).isdigit() for path in paths)
            return
        yield None if any(map(files.may_hold_several, paths[:_FILES_LOOKED_INTO])) else len(paths)
    for entry in entries:
        if entry.is_dir() and os.path.realpath(entry.path) not in visited:
            yield from counts_under(entry.path, visited)


def _maildir_boxes(folder: str) -> list[str]:
    if listing.is_maildir(folder):
        return maildir.boxes_of(folder)
    return [folder] if listing.is_maildir_box(folder) else []


def _entries(folder: str) -> list[listing.Entry]:
    """A folder's entries, less the folders in which mail programs keep what is not mail."""
    entries = listing.entries(folder)
    names = {entry.name for entry in entries}
    if "dbox-Mails" in names or "dbox-Mails" in os.path.abspath(folder).split(os.sep):
        raise foreign.dbox_refusal(folder)
    of_apple_mail = {"MailData", *(["Attachments"] if "Messages" in names else [])}
    return [
        entry
        for entry in entries
        if entry.name not in of_apple_mail and not entry.name.endswith(".mozmsgs")
    ]
