"""An IMAP account as a `Mailbox`.

The original of a move is removed only by UID EXPUNGE. A plain EXPUNGE or CLOSE would also destroy
messages that other programs have marked as deleted.
"""

import functools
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
from nbspam.mailboxes.connection import Connection
from nbspam.mailboxes.fetching import Fetched, Fetcher
from nbspam.mailboxes.polling import UNREAD, Poller, search_marks
from nbspam.mailboxes.replies import ImapRefusal, RefusalKind, RequestKind
from nbspam.mailboxes.session import Session
from nbspam.mailboxes.urls import ImapUrl
from nbspam.util.grouping import groups

_UIDS_PER_COMMAND = 500  # This keeps a command under the 8 KB that every server accepts.
# Yahoo shows only the newest 10,000 of a folder, or the newest 1,000, and may not say so.
_SMALLEST_WINDOW = 1000
_DELETED = rb"\Deleted"
_ANY_KEYWORD = rb"\*"


class Imap:
    """A `Mailbox` on a server. Its keys are UIDs."""

    def __init__(self, url: ImapUrl, log_in: Callable[[], Connection]) -> None:
        self.address = url.address
        self.user = url.user
        self._host = url.host
        self._session = Session(url, log_in)
        self._poller = Poller(self._session, self._list_folders)
        self._fetchers: dict[str, Fetcher] = {}  # By FETCH item. They last for one run.

    def folders(self) -> list[Folder]:
        return self._poller.folders()

    @functools.cached_property
    def _prefixes(self) -> tuple[str, tuple[str, ...]]:
        """The namespace prefix of the user's own folders, and the prefixes of shared folders."""
        if not self._session.can("NAMESPACE"):
            return "", ()
        own, other_users, shared = self._session.client.namespace()
        others = tuple(name for name, _ in (*(other_users or ()), *(shared or ())) if name)
        return own[0][0] if own else "", others

    def _list_folders(self) -> list[Folder]:
        folders = []
        with self._session.translate_errors():
            for uses, separator, name in self._session.list_folders():
                if name.upper() == "INBOX":
                    uses.add("inbox")
                if name.startswith(self._prefixes[1]):
                    uses = uses - {"junk"} | {"shared"}
                if not uses & {"noselect", "nonexistent"}:
                    path = name.split(separator) if separator else [name]
                    uses -= {"marked", "unmarked", "haschildren", "hasnochildren"}
                    folders.append(Folder(name, tuple(path), frozenset(uses)))
            if not folders:
                raise ValueError("no answer to LIST")
        return list(dict.fromkeys(folders))

    def create(self, name: str) -> Folder:
        session, levels = self._session, levels_of(name)
        self._poller.clear_cache()
        with session.translate_errors():
            separators = (separator for _, separator, _ in session.list_folders("INBOX"))
            separator = next(separators, "") or "/"
            prefixes = [self._prefixes[0]]
            if any(session.list_folders(PROTON_PARENT)):
                prefixes.append(PROTON_PARENT + separator)
            names = [prefix + separator.join(levels).removeprefix(prefix) for prefix in prefixes]
            folder = self._create_first_allowed(names)
            with self._ignore_if_forbidden():
                session.client.subscribe_folder(folder.name)
        return folder

    def _create_first_allowed(self, names: list[str]) -> Folder:
        """Create a folder with the first of these names that the server accepts."""
        for name in names:
            try:
                with self._session.requesting(RequestKind.CHANGE):
                    if not self._find(name):
                        self._session.client.create_folder(name)
            except ImapRefusal as refusal:
                if refusal.kind == RefusalKind.WAIT:
                    raise
                cause = f"{self._host} will not make the folder {name} ({refusal})"
                continue
            if folder := self._find(name):
                return folder
            raise ValueError(f"it does not list the new folder {name}")
        raise UnavailableError(cause, "choose another name, or make it in your mail program")

    def _find(self, name: str) -> Folder | None:
        """Find a folder by name. Many servers ignore letter case, but an exact match wins."""
        alike = [folder for folder in self.folders() if folder.name.casefold() == name.casefold()]
        return min(alike, key=lambda folder: folder.name != name, default=None)

    @contextmanager
    def _ignore_if_forbidden(self) -> Iterator[None]:
        try:
            with self._session.requesting(RequestKind.CHANGE):
                yield
        except ImapRefusal as refusal:
            if refusal.kind == RefusalKind.WAIT:
                raise

    def stamp(self, folder: Folder) -> str | None:
        return self._poller.stamp(folder)

    def listing(self, folder: Folder) -> Listing:
        if self._poller.is_unchanged:
            return self._poller.cached(("listing", folder), lambda: self._listing(folder))
        return self._listing(folder)

    def _listing(self, folder: Folder) -> Listing:
        session = self._session
        with session.translate_errors(folder):
            session.validity.pop(folder, None)
            exists = session.select(folder, reopen=True)[b"EXISTS"]
            # Search for all messages before searching for flags. Otherwise a message that arrives
            # between the searches would be listed with the wrong flags.
            shown = session.search("ALL") if exists else set()
            unread, deleted, marked = search_marks(session, folder)
            if session.has_updates:
                # Likewise drop any message that has left the folder since the first search.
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
            {str(uid): bits for uid, bits in marks.items()},
            deleted_read={str(uid) for uid in deleted - unread},
            oldest_shown=min(shown, default=0) if may_be_window else 0,
        )

    def describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        if self._poller.is_unchanged:
            # Nothing is new, so these are messages whose dates the server withheld last time.
            cache_key = ("dates", folder, *keys)
            return iter(self._poller.cached(cache_key, lambda: list(self._describe(folder, keys))))
        return self._describe(folder, keys)

    def _describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        item = "FLAGS INTERNALDATE"
        if self._session.can("SAVEDATE"):
            item += " SAVEDATE"
        for uid, reply in self._fetch(folder, keys, item, _is_dated):
            if not reply:
                continue
            placed = time.time()
            if saved := reply.get(b"SAVEDATE"):
                # SAVEDATE is rounded down to a second.
                placed = min(placed, parse_to_datetime(saved, normalise=False).timestamp() + 1)
            yield Listed(
                key=str(uid),
                arrived=reply[b"INTERNALDATE"].timestamp(),
                placed=placed,
                size=reply[b"RFC822.SIZE"],
                sent_to=_marked_place(reply),
            )

    def fetch(
        self, folder: Folder, keys: Sequence[str], head_only: bool = False
    ) -> Iterator[tuple[str, bytes | Unreadable]]:
        section, limit = ("HEADER", MAX_HEADER_BYTES) if head_only else ("", MAX_FETCH_BYTES)
        for uid, reply in self._fetch(folder, keys, f"BODY.PEEK[{section}]<0.{limit}>", _has_body):
            yield str(uid), _body(reply) if reply else Unreadable("the server gives nothing of it")

    def _fetch(
        self, folder: Folder, keys: Sequence[str], item: str, is_complete: Callable[[Fetched], bool]
    ) -> Iterator[tuple[int, Fetched | None]]:
        fresh = Fetcher(self._session, ["RFC822.SIZE", item], is_complete, self._poller.counts)
        for uids in _batches(keys):
            yield from self._fetchers.setdefault(item, fresh).fetch(folder, uids)

    def check_can_move(self) -> None:
        if not (self._session.can("MOVE") or self._session.can("UIDPLUS")):
            raise UnavailableError(
                f"{self._host} offers neither MOVE nor UIDPLUS, so no move is safe",
                "use --learn-only, or sort a Maildir that mbsync keeps",
            )

    def flagged(self, folder: Folder) -> set[str]:
        session = self._session
        with session.translate_errors(folder):
            uids = session.search("FLAGGED") if session.select(folder)[b"EXISTS"] else set()
        return {str(uid) for uid in uids}

    def move(
        self, folder: Folder, keys: Sequence[str], target: Folder, place: str, if_unread: bool
    ) -> None:
        session = self._session
        self.check_can_move()
        self._poller.clear_cache()
        for batch in _batches(keys):
            with session.translate_errors(folder):
                if not self._may_remove_from(folder):
                    raise self._cannot_delete(folder, "nothing was moved")
                # The user may have read or deleted some of them since the listing.
                criteria = ["UNDELETED", *UNREAD] if if_unread else ["UNDELETED"]
                if not (uids := session.matching(batch, *criteria)):
                    continue
                self._mark(folder, uids, place)
            with session.translate_errors(target):
                transfer = session.client.move if session.can("MOVE") else session.client.copy
                transfer(uids, target.name)
            with session.translate_errors(folder):
                if not session.can("MOVE"):
                    self._remove(uids)
                self._check_gone(folder, uids, target)

    def _mark(self, folder: Folder, uids: list[int], place: str) -> None:
        """Mark messages with their destination before the move, so that none arrives unmarked."""
        session = self._session
        if self._keeps_mark(folder, place):
            others = [mark for other, mark in OWN_MARKS.items() if other != place]
            # The move goes ahead even if the server refuses the mark.
            with suppress(ImapRefusal), session.requesting(RequestKind.CHANGE):
                session.client.remove_flags(uids, others, silent=True)
                session.client.add_flags(uids, [OWN_MARKS[place]], silent=True)

    def _keeps_mark(self, folder: Folder, place: str) -> bool:
        """Return whether the server stores nbspam's keyword for `place` in this folder."""
        selected = self._session.select(folder, writable=True)
        permanent = selected.get(b"PERMANENTFLAGS", [_ANY_KEYWORD])
        return _ANY_KEYWORD in permanent or OWN_MARKS[place].encode() in permanent

    def append(self, folder: Folder, raw: bytes) -> None:
        self._poller.clear_cache()
        with self._session.translate_errors(folder):
            marks = [OWN_MARKS["digest"]] if self._keeps_mark(folder, "digest") else []
            self._session.client.append(folder.name, raw, marks)

    def finish_move(self, folder: Folder, key: str, target: Folder, copy_key: str) -> None:
        session, uid, copy_uid = self._session, int(key), int(copy_key)
        self._poller.clear_cache()
        with session.translate_errors(folder):
            session.select(folder, reopen=True)
            if not session.matching([uid]):
                return
            flags = session.client.get_flags([uid]).get(uid)
            if flags is None:
                raise ValueError("no answer to FETCH")
        with session.translate_errors(target):
            session.select(target, writable=True)
            if not session.matching([copy_uid], "UNDELETED"):
                return
            # The user may have read or flagged the original in the meantime.
            if kept := [flag for flag in flags if flag.lower() not in (rb"\deleted", rb"\recent")]:
                with self._ignore_if_forbidden():
                    session.client.add_flags([copy_uid], kept, silent=True)
        with session.translate_errors(folder):
            if session.can("UIDPLUS") and self._may_remove_from(folder):
                self._remove([uid])
            self._check_gone(folder, [uid], target)

    def _may_remove_from(self, folder: Folder) -> bool:
        """Open a folder for writing. False if the server says that mail cannot leave it."""
        session = self._session
        opened = session.select(folder, writable=True)
        permanent = [flag.lower() for flag in opened.get(b"PERMANENTFLAGS", [_DELETED])]
        if b"READ-ONLY" in opened or not (session.can("MOVE") or _DELETED.lower() in permanent):
            return False
        if not session.can("ACL"):
            return True
        # The rights are t to mark as deleted and e to expunge. Older servers have d for both.
        return session.rights(folder) & set("ted") in ({"d"}, set("te"), set("ted"))

    def _remove(self, uids: list[int]) -> None:
        """Expunge messages from the open folder. If that is forbidden, leave them as they were."""
        client = self._session.client
        unmarked = self._session.matching(uids, "UNDELETED")
        try:
            with self._ignore_if_forbidden():
                client.add_flags(uids, [_DELETED], silent=True)
                client.uid_expunge(uids)
        except ImapRefusal as refusal:
            cause = f"{self._host} will not delete the original of a move ({refusal})"
            raise SlowDownError(cause, refusal.seconds) from None
        with self._ignore_if_forbidden():
            client.remove_flags(
                self._session.matching(unmarked, "DELETED"), [_DELETED], silent=True
            )

    def _check_gone(self, folder: Folder, uids: list[int], target: Folder) -> None:
        if self._session.matching(uids):
            self._session.select(folder, reopen=True)  # The session's view may be out of date.
            if self._session.matching(uids):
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


def _marked_place(reply: Fetched) -> str | None:
    """Return the destination that nbspam has marked a message with, if there is one."""
    flags = [flag.lower() for flag in reply.get(b"FLAGS", ()) if isinstance(flag, bytes)]
    return next((place for place, mark in OWN_MARKS.items() if mark.encode() in flags), None)


def _is_dated(reply: Fetched) -> bool:
    return bool(reply.get(b"INTERNALDATE")) and isinstance(reply.get(b"RFC822.SIZE"), int)


def _body(reply: Fetched) -> bytes:
    return next((body or b"" for item, body in reply.items() if item.startswith(b"BODY[")), b"")


def _has_body(reply: Fetched) -> bool:
    """Return whether a reply holds its message. A message that has just gone may be empty."""
    return bool(_body(reply)) or reply.get(b"RFC822.SIZE") == 0


def _batches(keys: Sequence[str]) -> Iterator[list[int]]:
    return groups(map(int, keys), lambda _: 0, most_members=_UIDS_PER_COMMAND)
