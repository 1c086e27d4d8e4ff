"""Tell a message that the server can never give from a server that gives nothing just now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from nbspam.mailboxes import BadFolderError, Folder
from nbspam.mailboxes.replies import Asked, ImapRefusal
from nbspam.mailboxes.session import Session

Fetched = dict[bytes, Any]

_MOST_OTHERS_TRIED = 4
# Dovecot hangs up at a file that it cannot read. The logins that this many bad messages cost do
# not count towards a run's limit.
_MOST_HANG_UPS = 10


class Fetcher:
    """Fetches messages. One is bad only if it fails twice by itself, and another then comes."""

    def __init__(
        self,
        session: Session,
        items: Sequence[str],
        is_whole: Callable[[Fetched], bool],
        counts: Mapping[Folder, Mapping[str, int]],
    ) -> None:
        self._session = session
        self._items = items
        self._is_whole = is_whole
        self._counts = counts  # each folder's STATUS
        self._good: tuple[Folder, int] | None = None
        self._bad: set[tuple[Folder, int]] = set()
        self._is_erratic = False  # it has refused a message and then given it, so proves nothing

    def fetch(self, folder: Folder, uids: list[int]) -> Iterator[tuple[int, Fetched | None]]:
        """Each message that is still there, with None if it is bad."""
        session = self._session
        pending = [(uids, False)]
        while pending:
            batch, is_second_try = pending.pop()
            with session.talking(folder):
                whole, refusal = self._try(folder, batch)
            self._is_erratic |= is_second_try and bool(whole)
            yield from whole.items()
            if len(whole) == len(batch):
                continue
            with session.talking(folder):
                if refusal and refusal.is_about_the_account:
                    raise refusal
                # Halving finds a bad message sooner, but meets it more often.
                is_costly = session.has_hung_up
                session.select(folder)
                missing = session.among([uid for uid in batch if uid not in whole])
                if missing and is_second_try:
                    self._blame(folder, missing[0], refusal)
            if is_second_try:
                yield from ((uid, None) for uid in missing)
            elif missing:
                size = 1 if is_costly else (len(missing) + 1) // 2
                starts = reversed(range(0, len(missing), size))
                pending += [(missing[at : at + size], len(batch) == 1) for at in starts]

    def _try(
        self, folder: Folder, uids: list[int]
    ) -> tuple[dict[int, Fetched], ImapRefusal | None]:
        replies, refusal = self._session.fetch(folder, uids, self._items)
        whole = {uid: replies[uid] for uid in uids if self._is_whole(replies.get(uid, {}))}
        if whole:
            self._good = folder, min(whole, key=lambda uid: whole[uid].get(b"RFC822.SIZE") or 0)
        return whole, refusal

    def _blame(self, folder: Folder, uid: int, refusal: ImapRefusal | None) -> None:
        """Note a message as bad. Raises unless the server can give some other message."""
        self._bad.add((folder, uid))
        if not self._is_erratic:
            for other_folder, other in islice(self._other_messages(folder), _MOST_OTHERS_TRIED):
                whole, other_refusal = self._try(other_folder, [other])
                if whole:
                    if len(self._bad) <= _MOST_HANG_UPS:
                        self._session.logins = 1
                    return
                if other_refusal and other_refusal.is_about_the_account:
                    raise other_refusal
        raise ImapRefusal(Asked.ACCOUNT, str(refusal or "it leaves out what it is asked for"))

    def _other_messages(self, folder: Folder) -> Iterator[tuple[Folder, int]]:
        """Messages that the server should be able to give."""
        if self._good and self._good[1] in self._uids_in(self._good[0]):
            yield self._good
            return
        others = [each for each, counts in self._counts.items() if counts["MESSAGES"]]
        for each in dict.fromkeys([folder, *others]):
            uids = sorted(uid for uid in self._uids_in(each) if (each, uid) not in self._bad)
            yield from ((each, uid) for uid in dict.fromkeys(uids[-1:] + uids[:1]))

    def _uids_in(self, folder: Folder) -> set[int]:
        with suppress(BadFolderError), self._session.talking(folder):
            self._session.select(folder)
            return self._session.search("ALL")
        return set()
