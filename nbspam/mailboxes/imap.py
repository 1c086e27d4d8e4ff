"""An IMAP account. Only UID EXPUNGE is ever used: EXPUNGE and CLOSE destroy other people's mail."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from imapclient.datetime_util import parse_to_datetime

from nbspam.errors import UnavailableError
from nbspam.mail.headers import MAX_HEADER_BYTES
from nbspam.mailboxes import (
    MAX_FETCH_BYTES,
    OWN_MARKS,
    PROTON_PARENT,
    CannotMoveError,
    Folder,
    Listed,
    Listing,
    Marks,
    SlowDownError,
    Unreadable,
    combined,
    levels_of,
)
from nbspam.mailboxes.connection import Wire
from nbspam.mailboxes.fetching import Fetched, Fetcher
from nbspam.mailboxes.polling import UNREAD, Poller, marks_in
from nbspam.mailboxes.replies import Asked, Fault, ImapRefusal
from nbspam.mailboxes.session import Session
from nbspam.mailboxes.urls import ImapUrl
from nbspam.util.grouping import groups

_UIDS_PER_COMMAND = 500  # keeps a line under the 8 KB that every server takes
# Yahoo shows only the newest 10,000 of a folder, or the newest 1,000, and may not say so.
_SMALLEST_WINDOW = 1000
_DELETED = rb"\Deleted"


class Imap:
    """A `Mailbox` on a server. Its keys are UIDs."""

    def __init__(self, url: ImapUrl, log_in: Callable[[], Wire]) -> None:
        self.address = url.address
        self.user = url.user
        self._host = url.host
        self._session = Session(url, log_in)
        self._poller = Poller(self._session, self._list_folders)
        self._fetchers: dict[str, Fetcher] = {}  # of this run

    def folders(self) -> list[Folder]:
        return self._poller.folders()

    @functools.cached_property
    def _prefixes(self) -> tuple[str, tuple[str, ...]]:
        """What the names of the user's own folders start with, and those of other people's."""
        if not self._session.can("NAMESPACE"):
            return "", ()
        own, other_users, shared = self._session.client.namespace()
        others = tuple(name for name, _ in (*(other_users or ()), *(shared or ())) if name)
        return own[0][0] if own else "", others

    def _list_folders(self) -> list[Folder]:
        found = []
        with self._session.talking():
            for uses, separator, name in self._session.list_folders():
                if name.upper() == "INBOX":
                    uses.add("inbox")
                if name.startswith(self._prefixes[1]):
                    uses = uses - {"junk"} | {"shared"}
                if not uses & {"noselect", "nonexistent"}:
                    path = name.split(separator) if separator else [name]
                    uses -= {"marked", "unmarked", "haschildren", "hasnochildren"}
                    found.append(Folder(name, tuple(path), frozenset(uses)))
            if not found:
                raise ValueError("no answer to LIST")
        return list(dict.fromkeys(found))

    def create(self, name: str) -> Folder:
        session, levels = self._session, levels_of(name)
        self._poller.forget()
        with session.talking():
            separator = next((each for _, each, _ in session.list_folders("INBOX")), "") or "/"
            prefixes = [self._prefixes[0]]
            if any(session.list_folders(PROTON_PARENT)):
                prefixes.append(PROTON_PARENT + separator)
            names = [prefix + separator.join(levels).removeprefix(prefix) for prefix in prefixes]
            folder = self._first_allowed(names)
            with self._unless_forbidden():
                session.client.subscribe_folder(folder.name)
        return folder

    def _first_allowed(self, names: list[str]) -> Folder:
        """Make a folder by the first of these names that the server will have."""
        for name in names:
            try:
                with self._session.asking(Asked.CHANGE):
                    if not self._find(name):
                        self._session.client.create_folder(name)
            except ImapRefusal as refusal:
                if refusal.fault == Fault.WAIT:
                    raise
                cause = f"{self._host} will not make the folder {name} ({refusal})"
                continue
            if folder := self._find(name):
                return folder
            raise ValueError(f"it does not list the new folder {name}")
        raise UnavailableError(cause, "choose another name, or make it in your mail program")

    def _find(self, name: str) -> Folder | None:
        """The folder of this name, in any letter case, which many servers ignore."""
        alike = [each for each in self.folders() if each.name.casefold() == name.casefold()]
        return min(alike, key=lambda each: each.name != name, default=None)

    @contextmanager
    def _unless_forbidden(self) -> Iterator[None]:
        try:
            with self._session.asking(Asked.CHANGE):
                yield
        except ImapRefusal as refusal:
            if refusal.fault == Fault.WAIT:
                raise

    def stamp(self, folder: Folder) -> str | None:
        return self._poller.stamp(folder)

    def listing(self, folder: Folder) -> Listing:
        if self._poller.is_quiet:
            return self._poller.remembered(("listing", folder), lambda: self._listing(folder))
        return self._listing(folder)

    def _listing(self, folder: Folder) -> Listing:
        session = self._session
        with session.talking(folder):
            session.validity.pop(folder, None)
            exists = session.select(folder, afresh=True)[b"EXISTS"]
            # All come first, so that one which arrives meanwhile is not taken for unmarked.
            shown = session.search("ALL") if exists else set()
            unread, deleted, marked = marks_in(session, folder)
            if session.has_news:  # and one that has left meanwhile is in no later search either
                shown &= session.search("ALL")
            elif exists and not shown:
                raise ValueError("no answer to SEARCH")
        counted = max(exists, self._poller.counts.get(folder, {}).get("MESSAGES", 0))
        may_be_window = len(shown) >= _SMALLEST_WINDOW or counted > len(shown)
        live = shown - deleted
        marks = dict.fromkeys(live, int(Marks.READ)) | dict.fromkeys(live & unread, 0)
        for uid in live & set().union(*marked.values()):
            marks[uid] = combined([marks[uid], *(mark for mark in marked if uid in marked[mark])])
        return Listing(
            str(session.validity[folder]),
            {str(uid): each for uid, each in marks.items()},
            deleted_read=set(map(str, deleted - unread)),
            oldest_shown=min(shown, default=0) if may_be_window else 0,
        )

    def describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        if self._poller.is_quiet:  # these are the ones that had no date last time
            question = ("dates", folder, *keys)
            return iter(self._poller.remembered(question, lambda: [*self._describe(folder, keys)]))
        return self._describe(folder, keys)

    def _describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        item = "FLAGS INTERNALDATE" + " SAVEDATE" * self._session.can("SAVEDATE")
        for uid, reply in self._fetch(folder, keys, item, _is_dated):
            if reply:
                saved = reply.get(b"SAVEDATE")
                # SAVEDATE is rounded down to a second.
                placed = parse_to_datetime(saved, False).timestamp() + 1 if saved else math.inf
                arrived = reply[b"INTERNALDATE"].timestamp()
                flags = [
                    flag.lower() for flag in reply.get(b"FLAGS", ()) if isinstance(flag, bytes)
                ]
                sent_to = next(
                    (at for at, mark in OWN_MARKS.items() if mark.encode() in flags), None
                )
                placed, size = min(placed, time.time()), reply[b"RFC822.SIZE"]
                yield Listed(str(uid), arrived, placed, size, sent_to)

    def fetch(
        self, folder: Folder, keys: Sequence[str], head_only: bool = False
    ) -> Iterator[tuple[str, bytes | Unreadable]]:
        section, limit = ("HEADER", MAX_HEADER_BYTES) if head_only else ("", MAX_FETCH_BYTES)
        for uid, reply in self._fetch(folder, keys, f"BODY.PEEK[{section}]<0.{limit}>", _has_body):
            yield str(uid), _body(reply) if reply else Unreadable("the server gives nothing of it")

    def _fetch(
        self, folder: Folder, keys: Sequence[str], item: str, is_whole: Callable[[Fetched], bool]
    ) -> Iterator[tuple[int, Fetched | None]]:
        fresh = Fetcher(self._session, ["RFC822.SIZE", item], is_whole, self._poller.counts)
        for uids in _batches(keys):
            yield from self._fetchers.setdefault(item, fresh).fetch(folder, uids)

    def check_can_move(self) -> None:
        if not (self._session.can("MOVE") or self._session.can("UIDPLUS")):
            raise UnavailableError(
                f"{self._host} offers neither MOVE nor UIDPLUS, so no move is safe",
                "use --learn-only, or sort a Maildir that mbsync keeps",
            )

    def move(
        self, folder: Folder, keys: Sequence[str], target: Folder, place: str, if_unread: bool
    ) -> None:
        session = self._session
        self.check_can_move()
        self._poller.forget()
        for batch in _batches(keys):
            with session.talking(folder):
                if not self._may_remove_from(folder):
                    raise self._cannot_delete(folder, "nothing was moved")
                # The user may have been at them since the listing.
                if not (uids := session.among(batch, "UNDELETED", *UNREAD * if_unread)):
                    continue
                self._mark(folder, uids, place)
            with session.talking(target):
                transfer = session.client.move if session.can("MOVE") else session.client.copy
                transfer(uids, target.name)
            with session.talking(folder):
                if not session.can("MOVE"):
                    self._remove(uids)
                self._check_gone(folder, uids, target)

    def _mark(self, folder: Folder, uids: list[int], place: str) -> None:
        """Mark messages with the place that they are about to go to, so that none arrives bare."""
        session = self._session
        if self._keeps_mark(folder, place):
            others = [mark for other, mark in OWN_MARKS.items() if other != place]
            with suppress(ImapRefusal), session.asking(Asked.CHANGE):  # a move matters more
                session.client.remove_flags(uids, others, silent=True)
                session.client.add_flags(uids, [OWN_MARKS[place]], silent=True)

    def _keeps_mark(self, folder: Folder, place: str) -> bool:
        lasting = self._session.select(folder, writable=True).get(b"PERMANENTFLAGS", [rb"\*"])
        return not {rb"\*", OWN_MARKS[place].encode()}.isdisjoint(lasting)

    def append(self, folder: Folder, raw: bytes) -> None:
        self._poller.forget()
        with self._session.talking(folder):
            marks = [OWN_MARKS["digest"]] if self._keeps_mark(folder, "digest") else []
            self._session.client.append(folder.name, raw, marks)

    def finish_move(self, folder: Folder, key: str, target: Folder, copy_key: str) -> None:
        session, uid, copy_uid = self._session, int(key), int(copy_key)
        self._poller.forget()
        with session.talking(folder):
            session.select(folder, afresh=True)
            if not session.among([uid]):
                return
            flags = session.client.get_flags([uid]).get(uid)
            if flags is None:
                raise ValueError("no answer to FETCH")
        with session.talking(target):
            session.select(target, writable=True)
            if not session.among([copy_uid], "UNDELETED"):
                return
            # The user may have read or flagged the original in the meantime.
            if kept := [flag for flag in flags if flag.lower() not in (rb"\deleted", rb"\recent")]:
                with self._unless_forbidden():
                    session.client.add_flags([copy_uid], kept, silent=True)
        with session.talking(folder):
            if session.can("UIDPLUS") and self._may_remove_from(folder):
                self._remove([uid])
            self._check_gone(folder, [uid], target)

    def _may_remove_from(self, folder: Folder) -> bool:
        """Open a folder for writing. False if the server says that mail cannot leave it."""
        session = self._session
        opened = session.select(folder, writable=True)
        lasting = [flag.lower() for flag in opened.get(b"PERMANENTFLAGS", [_DELETED])]
        if b"READ-ONLY" in opened or not (session.can("MOVE") or _DELETED.lower() in lasting):
            return False
        if not session.can("ACL"):
            return True
        # To mark as deleted and to expunge, or on an older server one right for both.
        return session.rights(folder) & set("ted") in ({"d"}, set("te"), set("ted"))

    def _remove(self, uids: list[int]) -> None:
        """Expunge messages from the open folder. If that is forbidden, leave them as they were."""
        client = self._session.client
        unmarked = self._session.among(uids, "UNDELETED")
        try:
            with self._unless_forbidden():
                client.add_flags(uids, [_DELETED], silent=True)
                client.uid_expunge(uids)
        except ImapRefusal as refusal:
            cause = f"{self._host} will not delete the original of a move ({refusal})"
            raise SlowDownError(cause, refusal.seconds) from None
        with self._unless_forbidden():
            client.remove_flags(self._session.among(unmarked, "DELETED"), [_DELETED], silent=True)

    def _check_gone(self, folder: Folder, uids: list[int], target: Folder) -> None:
        if self._session.among(uids):
            self._session.select(folder, afresh=True)  # what we see of it may be out of date
            if self._session.among(uids):
                raise self._cannot_delete(folder, f"what was copied to {target.name} is in both")

    def _cannot_delete(self, folder: Folder, outcome: str) -> CannotMoveError:
        return CannotMoveError(
            f"{self._host} does not let you delete from {folder.name}, so {outcome}",
            "ask for that right, or use --learn-only",
        )

    def wait(self, inbox: Folder, *busy: Folder) -> None:
        self._fetchers.clear()
        self._poller.wait(inbox, busy)

    def close(self) -> None:
        self._session.close()


def _is_dated(reply: Fetched) -> bool:
    return bool(reply.get(b"INTERNALDATE")) and isinstance(reply.get(b"RFC822.SIZE"), int)


def _body(reply: Fetched) -> bytes:
    return next((body or b"" for item, body in reply.items() if item.startswith(b"BODY[")), b"")


def _has_body(reply: Fetched) -> bool:
    """Whether a reply holds its message. One that has just gone may come back empty."""
    return bool(_body(reply)) or reply.get(b"RFC822.SIZE") == 0


def _batches(keys: Sequence[str]) -> Iterator[list[int]]:
    return groups(map(int, keys), lambda _: 0, most_members=_UIDS_PER_COMMAND)
