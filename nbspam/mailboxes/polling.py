"""Find out whether an account has changed, at a few commands a minute however large it is."""

import time
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from nbspam.mailboxes import JUNK_KEYWORDS, NOT_JUNK_KEYWORDS, BadFolderError, Folder
from nbspam.mailboxes.session import Session

T = TypeVar("T")

UNREAD = ("UNSEEN", "UNANSWERED", "UNFLAGGED")
# IDLE is renewed this often, which also shows a dead link.
_ROUND_SECONDS = 30
# A mail program's move may be several commands, and mail often comes in bursts.
_BURST_SECONDS = 1
_ROUNDS_PER_SEARCH = 60


class MarkedUids(NamedTuple):
    """The UIDs that have each mark."""

    unread: set[int]
    answered: set[int]
    deleted: set[int]
    junk: set[int]
    not_junk: set[int]


def marks_in(session: Session, folder: Folder) -> MarkedUids:
    """Search a folder for each mark, but for no keyword that it lacks: some servers refuse that."""
    opened = session.select(folder)
    flags = [flag.decode(errors="replace") for flag in opened.get(b"FLAGS", ())]

    def having(*criteria: str) -> set[int]:
        return session.search(*criteria) if opened[b"EXISTS"] else set()

    junk, not_junk = (
        {uid for flag in flags if flag.lower() in kind for uid in having("KEYWORD", flag)}
        for kind in (JUNK_KEYWORDS, NOT_JUNK_KEYWORDS)
    )
    return MarkedUids(having(*UNREAD), having("ANSWERED"), having("DELETED"), junk, not_junk)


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
                    marks = list(map(sorted, marks_in(session, folder)))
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
