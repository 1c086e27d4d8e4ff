"""Find out whether an account has changed, at a few commands a minute however large it is."""

import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from nbspam.mailboxes import KEYWORDS, BadFolderError, Folder, Marks
from nbspam.mailboxes.session import Session

T = TypeVar("T")

UNREAD = ("UNSEEN", "UNANSWERED", "UNFLAGGED")
# IDLE is renewed this often, which also shows a dead link.
_ROUND_SECONDS = 30
# A mail program's move may be several commands, and mail often comes in bursts.
_BURST_SECONDS = 1
_ROUNDS_PER_SEARCH = 60


def marks_in(session: Session, folder: Folder) -> tuple[set[int], set[int], dict[Marks, set[int]]]:
    """The UIDs that are unread, those that are deleted, and those that have each other mark.

    No keyword is searched for that the folder lacks, since some servers refuse that.
    """
    opened = session.select(folder)

    def having(*criteria: str) -> set[int]:
        return session.search(*criteria) if opened[b"EXISTS"] else set()

    marked: dict[Marks, set[int]] = {Marks.JUNK: set(), Marks.NOT_JUNK: set()}
    for flag in (each.decode(errors="replace") for each in opened.get(b"FLAGS", ())):
        if flag.lower() in KEYWORDS:
            marked[KEYWORDS[flag.lower()]] |= having("KEYWORD", flag)
    return having(*UNREAD), having("DELETED"), marked | {Marks.ANSWERED: having("ANSWERED")}


class Poller:
    """Listens to the inbox, and in each round asks after a folder or two.

    While nothing is seen to change, answers come from memory. After any change they are all
    fresh, or mail that had moved between two folders might seem to have been deleted.
    """

    def __init__(self, session: Session, list_folders: Callable[[], list[Folder]]) -> None:
        self._session = session
        self._list_folders = list_folders
        self.is_quiet = False
        self.counts: dict[Folder, dict[str, int]] = {}  # as of each folder's last stamp
        self._answers: dict[Hashable, Any] = {}
        # Without CONDSTORE only searches show a change of marks. A watcher makes them when the
        # counts change, and for one folder now and then.
        self._searched: dict[Folder, int] = {}
        self._rounds = 0

    def remembered(self, question: Hashable, ask: Callable[[], T]) -> T:
        """What `ask` gives or raises: from memory, if nothing has been seen to change."""
        if not self.is_quiet or question not in self._answers:
            self._answers[question] = _outcome(ask)
        if isinstance(answer := self._answers[question], BadFolderError):
            raise answer.with_traceback(None)
        return answer  # type: ignore[no-any-return]

    def folders(self) -> list[Folder]:
        """Every folder that can hold mail."""
        return list(self.remembered(None, self._list_folders))

    def stamp(self, folder: Folder) -> str:
        """A value that changes whenever the folder's listing would."""
        return self.remembered(folder, lambda: self._stamp(folder))

    def _stamp(self, folder: Folder) -> str:
        session = self._session
        items = ["UIDVALIDITY", "UIDNEXT", "MESSAGES"]
        items += ["HIGHESTMODSEQ" if session.can("CONDSTORE") else "UNSEEN"]
        with session.talking(folder):
            counts = session.status(folder, items)
            if counts != self.counts.get(folder) or not self._rounds:
                self._searched.pop(folder, None)
            self.counts[folder], session.validity[folder] = counts, counts["UIDVALIDITY"]
            values = [counts.get(item) for item in items]
            if counts["MESSAGES"] and not counts.get("HIGHESTMODSEQ"):
                if folder not in self._searched:
                    unread, deleted, marked = marks_in(session, folder)
                    marks = list(map(sorted, [unread, deleted, *marked.values()]))
                    self._searched[folder] = zlib.crc32(repr(marks).encode())
                values.append(self._searched[folder])
        return " ".join(map(str, values))

    def forget(self) -> None:
        """Drop the remembered answers, since something has changed."""
        self.is_quiet = False
        self._answers.clear()

    def wait(self, inbox: Folder, busy: Sequence[Folder]) -> None:
        """Listen to the inbox for one round, and then check the folders whose turn it is."""
        self._rounds += 1
        self._session.logins = 1
        self.is_quiet = not self._hears_news(inbox, busy)
        if not self.is_quiet:
            self.forget()
            self._searched.pop(inbox, None)
            time.sleep(_BURST_SECONDS)

    def _hears_news(self, inbox: Folder, busy: Sequence[Folder]) -> bool:
        session = self._session
        with session.talking(inbox):
            if not session.is_listening:
                session.select(inbox)
                self._searched.pop(inbox, None)
                if self._has_changed(inbox):
                    return True
                session.is_listening = True
            session.listen(_ROUND_SECONDS)
            if session.has_news:
                return True
        return any(map(self._has_changed, self._turns(inbox, busy)))

    def _turns(self, inbox: Folder, busy: Sequence[Folder]) -> Iterator[Folder | None]:
        """The folders to check now: the busy ones, or by turns one other. None is their list."""
        minute, is_odd = divmod(self._rounds, 2)
        if is_odd:
            yield from busy
        elif self._rounds % _ROUNDS_PER_SEARCH == 0 and self._searched:
            longest_ago = next(iter(self._searched))
            del self._searched[longest_ago]
            yield longest_ago
        else:
            rest = [f for f in self._answers if isinstance(f, Folder) and f not in (inbox, *busy)]
            yield [None, *rest][minute % (len(rest) + 1)]

    def _has_changed(self, folder: Folder | None) -> bool:
        now = _outcome(lambda: self._stamp(folder) if folder else self._list_folders())
        before = self._answers.get(folder)
        self._answers[folder] = now
        is_still_bad = isinstance(now, BadFolderError) and isinstance(before, BadFolderError)
        return before != now and not is_still_bad


def _outcome(ask: Callable[[], T]) -> T | BadFolderError:
    try:
        return ask()
    except BadFolderError as error:
        return error
