"""Messages from a folder of any kind, and from the folders below it."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, unreadable
from nbspam.sources import files, foreign, listing, maildir
from nbspam.sources.scan import DELETED, NOT_MAIL, UNLABELLED, Item, Scan

_REMOVED_BY_MH = re.compile(r"[,#]+[0-9]+")
_BACKUP_BY_MH = re.compile(r"[0-9]+(?:~|\.orig)")


class Walk(NamedTuple):
    """A way down through folders. It leaves out whatever has its real path in `visited`."""

    label: str
    scan: Scan
    visited: set[str]

    def mail_under(self, folder: str) -> Iterator[Item]:
        """Every message, in the order of the names."""
        real_folder = os.path.realpath(folder)
        self.visited.add(real_folder)
        if boxes := _maildir_boxes(folder):
            with self.scan.reading(boxes, self.label):
                yield from maildir.mail_in(boxes, self.label, self.scan)
            return
        is_mh = listing.is_mh(folder)
        with self.scan.reading([folder], self.label):
            for entry in sorted(_entries(folder), key=listing.natural_order):
                try:
                    yield from self._mail_at(entry, real_folder, is_mh)
                except NbspamError as error:
                    self.scan.fail(error)
                except OSError as error:
                    self.scan.fail(unreadable(entry.path, error))

    def _mail_at(self, entry: listing.DirEntry, real_folder: str, is_mh: bool) -> Iterator[Item]:
        if entry.is_dir():
            if not is_mh and os.path.realpath(entry.path) not in self.visited:
                yield from self.mail_under(entry.path)
        elif is_deleted(entry.name):
            self.scan.skip(DELETED, entry.path)
        elif not entry.is_file():
            entry.stat()  # a broken link is mail that cannot be read
            self.scan.skip(NOT_MAIL, entry.path)
        elif is_mh and entry.name.isdigit():
            yield Item(entry.path, self.label, files.message_in(entry.path))
        elif is_mh or _BACKUP_BY_MH.fullmatch(entry.name) or files.is_named_as_table(entry.path):
            self.scan.skip(NOT_MAIL, entry.path)
        elif f"{real_folder}{os.sep}{entry.name}" not in self.visited:
            yield from files.mail_in(entry.path, self.label, self.scan, named=False)


def is_deleted(name: str) -> bool:
    """Whether Maildir or MH would take a file of this name for deleted mail."""
    return maildir.is_deleted(name) or _REMOVED_BY_MH.fullmatch(name) is not None


def labelled_mail_under(folder: str, scan: Scan, meanings: labels.Meanings) -> Iterator[Item]:
    """The messages of a folder that has a subfolder for each label."""
    entries = sorted(_entries(folder), key=listing.natural_order)
    subfolders = [entry for entry in entries if entry.is_dir() or not os.path.exists(entry)]
    if not subfolders or _maildir_boxes(folder) or folder.rstrip(os.sep).endswith(".mbox"):
        raise BadDataError(
            f"{folder} has no subfolder for each label", "give it as --ham or --spam instead"
        )
    for entry in entries:
        if entry.is_file() and foreign.has_headers(files.start_of(entry.path)):
            scan.skip(UNLABELLED, entry.path)
    synonyms = meanings.synonyms((entry.name for entry in subfolders), folder)
    for entry in subfolders:
        label = labels.checked(entry.name, entry.path)
        walk = Walk(synonyms.get(label, label), scan, {os.path.realpath(folder)})
        yield from walk.mail_under(entry.path)


def files_under(folder: str) -> Iterator[list[str]]:
    """For a folder and each below it, the files whose names do not show that they are no mail."""
    entries = _entries(folder)
    mail = (it for it in entries if not (is_deleted(it.name) or foreign.has_state_name(it.name)))
    yield [entry.path for entry in mail if entry.is_file()]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(entry.path)


def _maildir_boxes(folder: str) -> list[str]:
    if listing.is_maildir(folder):
        return maildir.boxes_of(folder)
    return [folder] if listing.is_maildir_box(folder) else []


def _entries(folder: str) -> list[listing.DirEntry]:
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
