"""An IMAP account. Only UID EXPUNGE is ever used: EXPUNGE and CLOSE destroy other people's mail."""

import imaplib
import math
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from imapclient import IMAPClient
from imapclient.datetime_util import parse_to_datetime

from nbspam.errors import TryAgainError
from nbspam.mail.message import MAX_HEADER_BYTES
from nbspam.mailboxes import (
    JUNK_KEYWORDS,
    MAX_FETCH_BYTES,
    NOT_JUNK_KEYWORDS,
    BadFolderError,
    CannotMoveError,
    Folder,
    Listed,
    Listing,
    RefusedError,
    Unreadable,
    levels_of,
)
from nbspam.mailboxes.connection import PASSING_REFUSAL, translated
from nbspam.mailboxes.urls import Account

_UIDS_PER_COMMAND = 500  # keeps a line under the 8 KB that every server takes
_UNREAD = ["UNSEEN", "UNANSWERED", "UNFLAGGED", "UNDELETED"]
# IDLE hears of the inbox alone, so the other folders are looked at this often.
_POLL_SECONDS = 20
_FIRST_IDLE_SECONDS = 1


class Imap:
    """See `Mailbox`. Keys are UIDs."""

    def __init__(self, account: Account, log_in: Callable[[], IMAPClient]) -> None:
        self.address = account.address
        self.user = account.user
        self._log_in = log_in
        self._client = log_in()
        self._account = account
        self._open: tuple[Folder, bool] | None = None  # and whether it is writable
        self._status: dict[Folder, dict[bytes, Any]] = {}  # as of each folder's last mark
        self._validity: dict[Folder, int] = {}

    def folders(self) -> list[Folder]:
        with self._talking():
            listed = self._client.list_folders()
            others: tuple[str, ...] = ()
            if self._can("NAMESPACE"):
                _, other_users, shared = self._client.namespace()
                others = tuple(name for name, _ in (*(other_users or ()), *(shared or ())) if name)
        found = []
        for flags, separator, name in listed:
            uses = {flag.decode(errors="replace").lstrip("\\").lower() for flag in flags}
            if name.upper() == "INBOX":
                uses.add("inbox")
            if name.startswith(others):
                uses = uses - {"junk"} | {"shared"}
            if not uses & {"noselect", "nonexistent"}:
                path = name.split(separator.decode()) if separator else [name]
                uses -= {"marked", "unmarked", "haschildren", "hasnochildren"}
                found.append(Folder(name, tuple(path), frozenset(uses)))
        return found

    def create(self, name: str) -> Folder:
        with self._talking():
            prefix, separator = "", self._client.list_folders("", "INBOX")[0][1].decode()
            if self._can("NAMESPACE"):
                prefix, separator = self._client.namespace().personal[0]
            name = prefix + separator.join(levels_of(name)).removeprefix(prefix)
            if not self._client.folder_exists(name):
                self._client.create_folder(name)
            self._client.subscribe_folder(name)
        return next(folder for folder in self.folders() if folder.name == name)

    def mark(self, folder: Folder) -> str | None:
        return self.stamp(folder)

    def stamp(self, folder: Folder) -> str | None:
        with self._talking(folder):
            # STATUS may be out of date for the folder that is open.
            if self._open and self._can("UNSELECT"):
                self._open = None
                self._client.unselect_folder()
            is_open = self._open and self._open[0] == folder
            items = ["UIDVALIDITY", "UIDNEXT", "MESSAGES"]
            items += ["HIGHESTMODSEQ"] * self._can("CONDSTORE")
            status = self._status[folder] = self._client.folder_status(folder.name, items)
            self._validity[folder] = status[b"UIDVALIDITY"]
            values = [status.get(item.encode()) for item in items]
            if is_open:
                return None
            if not status.get(b"HIGHESTMODSEQ"):  # nothing else shows a change of flags
                values.append(
                    zlib.crc32(repr(list(map(sorted, self.listing(folder)[1:-1]))).encode())
                )
            return " ".join(map(str, values))

    def listing(self, folder: Folder) -> Listing:
        with self._talking(folder):
            self._open = None
            self._validity.pop(folder, None)
            opened = self._select(folder)
            keywords = {flag.decode().lower() for flag in opened.get(b"FLAGS", ())}

            def found(*criteria: str) -> set[str]:
                return set(map(str, self._search(criteria)))

            junk, not_junk = (
                set[str]().union(*(found("UNDELETED", "KEYWORD", each) for each in kind & keywords))
                for kind in (JUNK_KEYWORDS, NOT_JUNK_KEYWORDS)
            )
            keys = found("UNDELETED")
            return Listing(
                str(self._validity[folder]),
                keys,
                found(*_UNREAD),
                found("UNDELETED", "ANSWERED"),
                junk - not_junk,
                not_junk - junk,
                found("DELETED", "OR", "SEEN", "OR", "ANSWERED", "FLAGGED"),
                min(map(int, keys)) if len(keys) >= 1000 else 0,
            )

    def describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        for uids in _batches(keys):
            with self._talking(folder):
                items = ["INTERNALDATE", "RFC822.SIZE"] + ["SAVEDATE"] * self._can("SAVEDATE")
                replies = self._fetch(folder, uids, items)
            now = time.time()
            for uid, reply in replies.items():
                arrived, saved = reply.get(b"INTERNALDATE"), reply.get(b"SAVEDATE")
                if not arrived:
                    continue
                # SAVEDATE is rounded down to a second.
                placed = parse_to_datetime(saved, False).timestamp() + 1 if saved else math.inf
                yield Listed(
                    str(uid),
                    arrived.timestamp(),
                    min(placed, now),
                    reply.get(b"RFC822.SIZE") or 0,
                )

    def fetch(
        self, folder: Folder, keys: Sequence[str], head_only: bool = False
    ) -> Iterator[tuple[str, bytes | Unreadable]]:
        section, limit = ("HEADER", MAX_HEADER_BYTES) if head_only else ("", MAX_FETCH_BYTES)
        for uids in _batches(keys):
            with self._talking(folder):
                items = ["RFC822.SIZE", f"BODY.PEEK[{section}]<0.{limit}>"]
                replies = self._fetch(folder, uids, items)
                bodies = {
                    uid: body or b""
                    for uid, reply in replies.items()
                    for item, body in reply.items()
                    if item.startswith(b"BODY[") and (body or reply.get(b"RFC822.SIZE") == 0)
                }
                # A message that has just gone may come back empty too.
                empty = [uid for uid in replies if uid not in bodies]
                self._select(folder)
                refused = self._among(empty, ["ALL"])
            yield from ((str(uid), Unreadable("the server gives nothing of it")) for uid in refused)
            yield from ((str(uid), body) for uid, body in bodies.items())

    def _fetch(self, folder: Folder, uids: list[int], items: list[str]) -> dict[int, Any]:
        """One bad message must not hold up the rest for ever. Its reply is empty."""
        for _ in range(2 if len(uids) == 1 else 1):  # the first failure may have been chance
            self._select(folder)
            try:
                return dict(self._client.fetch(uids, items))
            except imaplib.IMAP4.abort as error:
                if "socket error" in str(error):
                    raise
                # Dovecot says goodbye when it cannot read a file.
                self.close()
                self._client, self._open = self._log_in(), None
            except imaplib.IMAP4.error as error:
                if PASSING_REFUSAL.search(str(error)):
                    raise
        if len(uids) == 1:
            return {uids[0]: {}}
        half = len(uids) // 2
        return self._fetch(folder, uids[:half], items) | self._fetch(folder, uids[half:], items)

    def check_can_move(self) -> None:
        with self._talking():
            if not (self._can("MOVE") or self._can("UIDPLUS")):
                raise RefusedError(
                    f"{self._account.host} offers neither MOVE nor UIDPLUS, so no move is safe; "
                    "use --learn-only, or sort a Maildir that mbsync keeps"
                )

    def move(self, folder: Folder, keys: Sequence[str], target: Folder, if_unread: bool) -> None:
        self.check_can_move()
        wanted = _UNREAD if if_unread else ["UNDELETED"]
        for batch in _batches(keys):
            with self._talking(folder):
                self._select(folder, writable=True)
                # The user may have been at them since the listing.
                if not (uids := self._among(batch, wanted)):
                    continue
                if self._can("MOVE"):
                    self._client.move(uids, target.name)
                else:
                    self._client.copy(uids, target.name)
                    self._remove(folder, uids)

    def finish_move(self, folder: Folder, key: str, target: Folder, copy_key: str) -> None:
        uid, copy_uid = int(key), int(copy_key)
        with self._talking(folder):
            self._select(folder)
            flags = self._client.get_flags([uid]).get(uid)
            if flags is None or not self._can("UIDPLUS"):
                return
            self._select(target, writable=True)
            if not self._among([copy_uid], ["UNDELETED"]):
                return
            # The user may have read or flagged the original in the meantime.
            if flags := [flag for flag in flags if flag.lower() not in (rb"\deleted", rb"\recent")]:
                self._client.add_flags([copy_uid], flags, silent=True)
            self._select(folder, writable=True)
            self._remove(folder, [uid])

    def _remove(self, folder: Folder, uids: list[int]) -> None:
        self._client.add_flags(uids, [rb"\Deleted"], silent=True)
        self._client.uid_expunge(uids)
        if left := self._among(uids, ["ALL"]):
            text = f"mail cannot be taken out of {folder.name}; use --learn-only"
            raise CannotMoveError(text, folder, list(map(str, left)))

    def wait(self, inbox: Folder, junk: Folder | None = None) -> None:
        with self._talking(inbox):
            if not self._can("IDLE"):
                time.sleep(_POLL_SECONDS)
                return
            self._open = None
            opened = self._select(inbox)
            if opened.get(b"UIDNEXT", 0) > self._status[inbox][b"UIDNEXT"]:
                return
            # News that comes with the server's first answer is only seen once IDLE is ended.
            for seconds in (_FIRST_IDLE_SECONDS, _POLL_SECONDS):
                self._client.idle()
                news = self._client.idle_check(seconds)
                if news + self._client.idle_done()[1]:
                    return

    def close(self) -> None:
        # After a failure the server may never answer.
        with suppress(OSError, imaplib.IMAP4.error):
            self._client.socket().settimeout(2)
            self._client.logout()
        with suppress(OSError):
            self._client.shutdown()

    def _can(self, capability: str) -> bool:
        return bool(self._client.has_capability(capability))

    def _search(self, criteria: Sequence[str]) -> list[int]:
        return list(self._client.search(criteria))

    def _among(self, uids: list[int], criteria: Sequence[str]) -> list[int]:
        return self._search(["UID", ",".join(map(str, uids)), *criteria]) if uids else []

    def _select(self, folder: Folder, writable: bool = False) -> dict[bytes, Any]:
        """Open a folder, and make sure that its UIDs still mean what they did."""
        if self._open == (folder, writable):
            return {}
        self._open = None
        opened: dict[bytes, Any] = self._client.select_folder(folder.name, readonly=not writable)
        if self._validity.setdefault(folder, opened[b"UIDVALIDITY"]) != opened[b"UIDVALIDITY"]:
            raise TryAgainError(f"the server has just renumbered {folder.name}; try again")
        self._open = folder, writable
        return opened

    @contextmanager
    def _talking(self, folder: Folder | None = None) -> Iterator[None]:
        with translated(self._account):
            try:
                yield
            except imaplib.IMAP4.abort:
                raise
            except imaplib.IMAP4.error as error:
                if not folder:
                    raise
                raise BadFolderError(
                    f"{self._account.host} refused a request about {folder.name}: {error}; "
                    "try again, and if it lasts, check the quota or --ignore the folder",
                    folder,
                ) from error


def _batches(keys: Sequence[str]) -> Iterator[list[int]]:
    for start in range(0, len(keys), _UIDS_PER_COMMAND):
        yield list(map(int, keys[start : start + _UIDS_PER_COMMAND]))
