"""Compare the folders with what was last seen of them, and note what has come and gone."""

from collections.abc import Iterable, Iterator, Mapping, Set

from nbspam.errors import TryAgainError
from nbspam.mailboxes import BadFolderError, Folder, Listing, Mailbox
from nbspam.mailboxes.roles import Role, Roles
from nbspam.sorting import rules, tracing
from nbspam.sorting.copies import Copy, Was
from nbspam.sorting.outcome import Listener
from nbspam.sorting.state import Seen, State

# The folders that mail leaves come before those that it goes to. Otherwise a message that moved
# between two listings would seem to be deleted, or to be in All Mail alone.
_ORDER = [
    *(Role.ALL, Role.SUSPECTS, Role.JUNK, Role.INBOX, Role.SPAM, Role.FILED),
    *(Role.SENT, Role.LEFT_OUT, Role.TRASH),
]
_LEAST_WINDOW = 10


class Survey:
    """Reads no message."""

    def __init__(
        self, mailbox: Mailbox, roles: Roles, state: State, listener: Listener, now: float
    ) -> None:
        self.folders: dict[int, Folder] = {}  # by id: those that `look` has found usable
        self.is_whole = True  # False if mail that seems to have gone may only be out of sight
        self._mailbox = mailbox
        self._roles = roles
        self._state = state
        self._listener = listener
        self._now = now
        self.bad: set[Folder] = set()

    def look(self) -> None:
        """List each folder whose stamp has changed."""
        known = self._state.folders()
        for name in known.keys() - {folder.name for folder in self._roles}:
            with self._state.transaction():
                self._lose_keys(known[name])
                self._state.drop_folder(known[name].id)
        for folder, role in ((f, r) for r in _ORDER for f in self._roles if self._roles[f] == r):
            if folder not in self.bad:
                try:
                    self.folders[self._look_at(folder, role, known[folder.name])] = folder
                except BadFolderError as error:
                    self.pass_over(error)

    def pass_over(self, error: BadFolderError) -> None:
        """Do without a folder for this run, unless it is the inbox or Junk."""
        role = self._roles.get(error.folder)
        if role in (None, Role.INBOX, Role.JUNK):
            raise error
        if error.folder not in self.bad and role != Role.LEFT_OUT:
            self._listener.note(f"Passed over a folder: {error}.")
        self.bad.add(error.folder)
        self.folders = {number: f for number, f in self.folders.items() if f != error.folder}
        self.is_whole = False

    def _look_at(self, folder: Folder, role: Role, seen: Seen) -> int:
        # The stamp is taken first, so a change during the listing shows next time.
        stamp = self._mailbox.stamp(folder)
        if stamp is None or stamp != seen.stamp:
            self._compare(folder, role, seen, stamp)
        return seen.id

    def _compare(self, folder: Folder, role: Role, seen: Seen, stamp: str | None) -> None:
        state = self._state
        listing = self._mailbox.listing(folder)
        listed = _listed(listing)
        is_renumbered = seen.validity != listing.validity
        before = {} if is_renumbered else state.keys(seen.id)
        new: list[Copy] = []
        try:
            new.extend(self._new_copies(folder, role, seen, listed, before))
        except TryAgainError:  # keep what has been described
            with state.transaction():
                self._add(folder, seen, seen._replace(validity=listing.validity, stamp=None), new)
            raise
        changed = [key for key, (_, was) in before.items() if listed.get(key) != was]
        if missing := len(listed.keys() - before.keys()) - len(new):
            stamp, self.is_whole = None, False
            if listing.validity:  # in a Maildir they were only renamed under our hands
                self._listener.note(
                    f"Passed over {missing:,} in {folder.name}: the server gives no arrival date."
                )
        if changed and _has_slid(before.keys(), listed.keys()) and listing.validity:
            listing = listing._replace(oldest_shown=min(map(int, listed)))
        latest = Seen(seen.id, role, listing.validity, stamp)
        if latest == seen and not (new or changed):
            return
        with state.transaction():
            copies = [copy for key in changed for copy in state.find("id = ?", before[key][0])]
            state.save((self._changed(copy, listing, listed) for copy in copies), changed=True)
            self._add(folder, seen, latest, new)

    def _changed(self, copy: Copy, listing: Listing, listed: Mapping[str, int]) -> Copy:
        key = str(copy.key)
        if key in listed:
            return tracing.marked(copy, Was(listed[key]), self._now)
        if key in listing.deleted_read:
            copy = copy.having(Was.OPENED)
        elif listing.oldest_shown and int(key) < listing.oldest_shown:
            copy = copy.having(Was.OUT_OF_VIEW)
        return copy._replace(gone=self._state.tick)

    def _new_copies(
        self,
        folder: Folder,
        role: Role,
        seen: Seen,
        listed: Mapping[str, int],
        before: Mapping[str, object],
    ) -> Iterator[Copy]:
        keys = sorted((key for key in listed if key not in before), key=_in_order)
        # A message that is put in a folder gets a higher UID than all that were there.
        lowest = min(map(_in_order, before)) if keys and before and seen.validity else (0, "")
        with self._listener.progress(f"Listing {folder.name}", len(keys)) as progress:
            for each in self._mailbox.describe(folder, keys):
                copy = Copy(0, seen.id, role, *each, self._state.tick, Was(listed[each.key]))
                if _in_order(each.key) < lowest:
                    copy = copy.having(Was.BACKLOG | Was.OUT_OF_VIEW)
                yield copy if seen.is_listed else copy.having(Was.BACKLOG)
                progress(1)

    def _add(self, folder: Folder, seen: Seen, latest: Seen, new: Iterable[Copy]) -> None:
        self._state.save_folder(folder.name, latest)
        if seen.validity != latest.validity:
            new = self._still_unfetched(new, seen)
            self._lose_keys(seen)
        self._state.add(new)

    def _lose_keys(self, seen: Seen) -> None:
        copies = self._state.find("folder = ?", seen.id)
        tick = self._state.tick
        self._state.save((c._replace(key=None, gone=c.gone or tick) for c in copies), changed=True)

    def _still_unfetched(self, new: Iterable[Copy], seen: Seen) -> list[Copy]:
        """Mail that was never worth fetching is recognised by its date and size."""
        where = "folder = ? AND gone = 0 AND identity IS NULL AND rule != ?"
        old = self._state.find(where, seen.id, *rules.names(rules.Do.FETCH))
        self._state.remove(old)
        facts = {(c.arrived, c.size): c.was & (Was.BACKLOG | Was.PASSED_OVER) for c in old}
        return [copy.having(facts.get((copy.arrived, copy.size), Was.DELIVERED)) for copy in new]


def _listed(listing: Listing) -> dict[str, int]:
    """What the folder says of each message, as plain numbers, which are far quicker than flags."""
    listed = dict.fromkeys(listing.keys, int(Was.READ))
    for keys, fact in [
        (listing.unread, Was.READ),
        (listing.answered, Was.ANSWERED),
        (listing.junk, Was.MARKED_JUNK),
        (listing.not_junk, Was.MARKED_NOT_JUNK),
    ]:
        bit = int(fact)
        for key in listed.keys() & keys:
            listed[key] ^= bit
    return listed


def _has_slid(before: Set[str], now: Set[str]) -> bool:
    """As many came as went, and some stayed: the server may show only so many, without saying."""
    return len(before) == len(now) >= _LEAST_WINDOW and not before.isdisjoint(now)


def _in_order(key: str) -> tuple[int, str]:
    """By length first, so that UIDs sort as numbers."""
    return len(key), key
