"""Find out whether an account has changed, at a few commands a minute however large it is."""

import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from nbspam.mailboxes import KEYWORDS, BadFolderError, Folder, Marks
from nbspam.mailboxes.session import Session

T = TypeVar("T")

UNREAD = ("UNSEEN", "UNANSWERED", "UNFLAGGED")
# IDLE is renewed this often, which also reveals a dead connection.
_ROUND_SECONDS = 30
# A mail program's move may be several commands, and mail often comes in bursts.
_BURST_SECONDS = 1
_ROUNDS_PER_SEARCH = 60


def search_marks(
    session: Session, folder: Folder
) -> tuple[set[int], set[int], dict[Marks, set[int]]]:
    """Return the UIDs that are unread, those that are deleted, and those with each other mark."""
    selected = session.select(folder)

    def search(*criteria: str) -> set[int]:
        return session.search(*criteria) if selected[b"EXISTS"] else set()

    marked: dict[Marks, set[int]] = {Marks.JUNK: set(), Marks.NOT_JUNK: set()}
    # Some servers refuse a search for a keyword that the folder has never had.
    for raw_flag in selected.get(b"FLAGS", ()):
        flag = raw_flag.decode(errors="replace")
        if flag.lower() in KEYWORDS:
            marked[KEYWORDS[flag.lower()]] |= search("KEYWORD", flag)
    return search(*UNREAD), search("DELETED"), marked | {Marks.ANSWERED: search("ANSWERED")}


class Poller:
    """Listens to the inbox with IDLE, and after each round of that checks a folder or two.

    While no change has been seen, results come from a cache. Any change clears the whole cache,
    because a message that has moved would look deleted if only its old folder were read again.
    """

    def __init__(self, session: Session, list_folders: Callable[[], list[Folder]]) -> None:
        self._session = session
        self._list_folders = list_folders
        self.is_unchanged = False
        self.counts: dict[Folder, dict[str, int]] = {}  # Each folder's STATUS at its last stamp.
        # A folder's stamp is cached under the folder, and the list of folders under None.
        self._cache: dict[Hashable, Any] = {}
        # Without CONDSTORE, only a search shows that flags have changed. A watcher searches when a
        # folder's counts change, and now and then in the folder that was searched longest ago.
        self._flag_checksums: dict[Folder, int] = {}
        self._rounds = 0

    def cached(self, key: Hashable, ask_server: Callable[[], T]) -> T:
        """Call `ask_server`, or repeat its last result or error if no change has been seen."""
        if not self.is_unchanged or key not in self._cache:
            self._cache[key] = _result_or_error(ask_server)
        result = self._cache[key]
        if isinstance(result, BadFolderError):
            raise result.with_traceback(None)
        return result  # type: ignore[no-any-return]

    def folders(self) -> list[Folder]:
        """Return every folder that can hold mail."""
        return list(self.cached(None, self._list_folders))

    def stamp(self, folder: Folder) -> str:
        """Return a value that changes whenever the folder's listing would."""
        return self.cached(folder, lambda: self._stamp(folder))

    def _stamp(self, folder: Folder) -> str:
        session = self._session
        items = ["UIDVALIDITY", "UIDNEXT", "MESSAGES"]
        items.append("HIGHESTMODSEQ" if session.can("CONDSTORE") else "UNSEEN")
        with session.translate_errors(folder):
            counts = session.status(folder, items)
            if counts != self.counts.get(folder) or self._rounds == 0:
                self._flag_checksums.pop(folder, None)
            self.counts[folder] = counts
            session.validity[folder] = counts["UIDVALIDITY"]
            values = [counts.get(item) for item in items]
            if counts["MESSAGES"] and not counts.get("HIGHESTMODSEQ"):
                if folder not in self._flag_checksums:
                    unread, deleted, marked = search_marks(session, folder)
                    marks = [sorted(uids) for uids in (unread, deleted, *marked.values())]
                    self._flag_checksums[folder] = zlib.crc32(repr(marks).encode())
                values.append(self._flag_checksums[folder])
        return " ".join(str(value) for value in values)

    def clear_cache(self) -> None:
        """Drop the cached results. Call this when anything in the account changes."""
        self.is_unchanged = False
        self._cache.clear()

    def wait(self, inbox: Folder, busy: Sequence[Folder]) -> None:
        """Listen to the inbox for one round, and then check the folders whose turn it is."""
        self._rounds += 1
        self._session.logins = 1
        self.is_unchanged = not self._wait_for_change(inbox, busy)
        if not self.is_unchanged:
            self.clear_cache()
            self._flag_checksums.pop(inbox, None)
            time.sleep(_BURST_SECONDS)

    def _wait_for_change(self, inbox: Folder, busy: Sequence[Folder]) -> bool:
        session = self._session
        with session.translate_errors(inbox):
            if not session.is_listening:
                session.select(inbox)
                self._flag_checksums.pop(inbox, None)
                if self._has_changed(inbox):
                    return True
                session.is_listening = True
            session.listen(_ROUND_SECONDS)
            if session.has_updates:
                return True
        return any(self._has_changed(folder) for folder in self._folders_to_check(inbox, busy))

    def _folders_to_check(self, inbox: Folder, busy: Sequence[Folder]) -> Iterator[Folder | None]:
        """Yield the busy folders in odd rounds, and one other folder in even rounds.

        None stands for the list of folders, which takes its turn with the other folders.
        """
        turn, is_odd = divmod(self._rounds, 2)
        if is_odd:
            yield from busy
        elif self._rounds % _ROUNDS_PER_SEARCH == 0 and self._flag_checksums:
            searched_longest_ago = next(iter(self._flag_checksums))
            del self._flag_checksums[searched_longest_ago]
            yield searched_longest_ago
        else:
            known = [key for key in self._cache if isinstance(key, Folder)]
            others = [None, *(folder for folder in known if folder not in (inbox, *busy))]
            yield others[turn % len(others)]

    def _has_changed(self, folder: Folder | None) -> bool:
        now = _result_or_error(lambda: self._stamp(folder) if folder else self._list_folders())
        before = self._cache.get(folder)
        self._cache[folder] = now
        is_still_bad = isinstance(now, BadFolderError) and isinstance(before, BadFolderError)
        return before != now and not is_still_bad


def _result_or_error(ask_server: Callable[[], T]) -> T | BadFolderError:
    try:
        return ask_server()
    except BadFolderError as error:
        return error
