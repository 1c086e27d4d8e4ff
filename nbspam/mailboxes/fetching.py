"""Fetch messages, and tell an unreadable message from a server that is failing for now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from nbspam.mailboxes import BadFolderError, Folder
from nbspam.mailboxes.replies import ImapRefusal, RequestKind
from nbspam.mailboxes.session import Session

Fetched = dict[bytes, Any]  # One message's FETCH response, by item name.

_MAX_OTHERS_TRIED = 4
# Dovecot closes the connection when it cannot read a message's file. For this many bad messages,
# logging in again does not count towards the session's limit on logins.
_MAX_FREE_RECONNECTS = 10


class Fetcher:
    """Fetches the same `items` of many messages.

    A message counts as bad only if it fails twice when it is fetched alone, and the server then
    delivers some other message. `is_complete` says whether a response has all that was asked for.
    `counts` has each folder's STATUS, which shows where other messages can be found.
    """

    def __init__(
        self,
        session: Session,
        items: Sequence[str],
        is_complete: Callable[[Fetched], bool],
        counts: Mapping[Folder, Mapping[str, int]],
    ) -> None:
        self._session = session
        self._items = items
        self._is_complete = is_complete
        self._counts = counts
        self._known_good: tuple[Folder, int] | None = None
        self._known_bad: set[tuple[Folder, int]] = set()
        # Once the server has refused a message and then delivered it, its refusals prove nothing.
        self._is_erratic = False

    def fetch(self, folder: Folder, uids: list[int]) -> Iterator[tuple[int, Fetched | None]]:
        """Yield the UID and response of each message that still exists. A bad one has None."""
        session = self._session
        pending = [(uids, False)]
        while pending:
            batch, is_second_try = pending.pop()
            with session.translate_errors(folder):
                fetched, refusal = self._try(folder, batch)
            if is_second_try and fetched:
                self._is_erratic = True
            yield from fetched.items()
            if len(fetched) == len(batch):
                continue
            with session.translate_errors(folder):
                if refusal and refusal.is_about_the_account:
                    raise refusal
                was_disconnected = session.has_hung_up
                session.select(folder)
                missing = session.matching([uid for uid in batch if uid not in fetched])
                if missing and is_second_try:
                    self._confirm_bad(folder, missing[0], refusal)
            if is_second_try:
                yield from ((uid, None) for uid in missing)
            elif missing:
                # Bisection finds a bad message in fewer commands, but hits it several times. If
                # each hit costs a new login, it is cheaper to fetch the messages one by one.
                size = 1 if was_disconnected else (len(missing) + 1) // 2
                was_alone = len(batch) == 1
                for start in reversed(range(0, len(missing), size)):
                    pending.append((missing[start : start + size], was_alone))

    def _try(
        self, folder: Folder, uids: list[int]
    ) -> tuple[dict[int, Fetched], ImapRefusal | None]:
        """Send one FETCH, and return its complete responses and any refusal."""
        replies, refusal = self._session.fetch(folder, uids, self._items)
        fetched = {uid: replies[uid] for uid in uids if self._is_complete(replies.get(uid, {}))}
        if fetched:
            smallest = min(fetched, key=lambda uid: fetched[uid].get(b"RFC822.SIZE") or 0)
            self._known_good = folder, smallest
        return fetched, refusal

    def _confirm_bad(self, folder: Folder, uid: int, refusal: ImapRefusal | None) -> None:
        """Record a message as bad. Raises `ImapRefusal` if no other can be fetched either."""
        self._known_bad.add((folder, uid))
        if not self._is_erratic:
            for other_folder, other in islice(self._other_messages(folder), _MAX_OTHERS_TRIED):
                fetched, other_refusal = self._try(other_folder, [other])
                if fetched:
                    if len(self._known_bad) <= _MAX_FREE_RECONNECTS:
                        self._session.logins = 1
                    return
                if other_refusal and other_refusal.is_about_the_account:
                    raise other_refusal
        reason = str(refusal or "it leaves out what it is asked for")
        raise ImapRefusal(RequestKind.ACCOUNT, reason)

    def _other_messages(self, first_folder: Folder) -> Iterator[tuple[Folder, int]]:
        """Yield a message that was fetched before, or else each folder's newest and oldest."""
        if self._known_good:
            folder, uid = self._known_good
            if uid in self._uids_in(folder):
                yield folder, uid
                return
        non_empty = [folder for folder, counts in self._counts.items() if counts["MESSAGES"]]
        for folder in dict.fromkeys([first_folder, *non_empty]):
            uids = [uid for uid in self._uids_in(folder) if (folder, uid) not in self._known_bad]
            if uids:
                yield folder, max(uids)
            if len(uids) > 1:
                yield folder, min(uids)

    def _uids_in(self, folder: Folder) -> set[int]:
        with suppress(BadFolderError), self._session.translate_errors(folder):
            self._session.select(folder)
            return self._session.search("ALL")
        return set()
