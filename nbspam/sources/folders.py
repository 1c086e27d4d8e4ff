"""Read the messages in a folder of any kind, and in the folders below it."""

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
    """A recursive walk that gives one label to every message it finds.

    It skips any file or folder whose real path is in `visited`, and adds each folder it enters.
    """

    label: str
    scan: Scan
    visited: set[str]

    def mail_under(self, folder: str) -> Iterator[Item]:
        """Yield every message in and below `folder`, in the natural order of their names."""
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
            entry.stat()  # This raises for a broken link, which may be mail that is missing.
            self.scan.skip(NOT_MAIL, entry.path)
        elif is_mh and entry.name.isdigit():
            yield Item(entry.path, self.label, files.message_in(entry.path))
        elif is_mh or _BACKUP_BY_MH.fullmatch(entry.name) or files.is_named_as_table(entry.path):
            self.scan.skip(NOT_MAIL, entry.path)
        elif f"{real_folder}{os.sep}{entry.name}" not in self.visited:
            yield from files.mail_found_in(entry.path, self.label, self.scan)


def is_deleted(name: str) -> bool:
    """Return whether a file's name marks it as deleted, in a Maildir or an MH folder."""
    return maildir.is_deleted(name) or _REMOVED_BY_MH.fullmatch(name) is not None


def labelled_mail_under(folder: str, scan: Scan, meanings: labels.Meanings) -> Iterator[Item]:
    """Yield the messages under `folder`, each labelled with the name of its subfolder.

    Raises `BadDataError` if the folder is a single mailbox, or has no subfolders.
    """
    entries = sorted(_entries(folder), key=listing.natural_order)
    # A broken link counts as a subfolder, so that reading it reports the missing mail.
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
    """Yield a list for `folder` and each folder below it: the files whose names could be mail's."""
    entries = _entries(folder)
    yield [
        entry.path
        for entry in entries
        if entry.is_file()
        and not is_deleted(entry.name)
        and not foreign.has_program_file_name(entry.name)
    ]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(entry.path)


def _maildir_boxes(folder: str) -> list[str]:
    """Return the `new` and `cur` folders that `folder` stands for, if it is part of a Maildir."""
    if listing.is_maildir(folder):
        return maildir.boxes_of(folder)
    return [folder] if listing.is_maildir_box(folder) else []


def _entries(folder: str) -> list[listing.DirEntry]:
    """List a folder, without the subfolders in which mail programs keep their other data."""
    entries = listing.entries(folder)
    names = {entry.name for entry in entries}
    if "dbox-Mails" in names or "dbox-Mails" in os.path.abspath(folder).split(os.sep):
        raise foreign.dbox_refusal(folder)
    apple_mail_data = {"MailData", "Attachments"} if "Messages" in names else {"MailData"}
    return [
        entry
        for entry in entries
        if entry.name not in apple_mail_data and not entry.name.endswith(".mozmsgs")
    ]
