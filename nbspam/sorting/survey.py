"""Compare the folders with what was last seen of them, and note what has come and gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from nbspam.errors import TryAgainError
from nbspam.mailboxes import BadFolderError, Folder, Listing, Mailbox
from nbspam.mailboxes.roles import Role, Roles
from nbspam.sorting import tracing
from nbspam.sorting.copies import SORTED, Came, Copy, Marks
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
    """Lists the folders of one mailbox, without reading any message."""

    def __init__(
        self, mailbox: Mailbox, roles: Roles, state: State, listener: Listener, move_read: bool
    ) -> None:
        self._move_read = move_read
        self.folders: dict[int, Folder] = {}  # by id: those that `look` has found usable
        self.is_whole = True  # False if mail that seems to have gone may only be out of sight
        self._mailbox = mailbox
        self.roles = roles
        self._state = state
        self._listener = listener
        self.bad: set[Folder] = set()

    def drop_missing(self) -> None:
        """Forget the folders that have gone. What they held teaches nothing by going with them."""
        known = self._state.folders()
        for name in known.keys() - {folder.name for folder in self.roles}:
            with self._state.transaction():
                self._lose_keys(known[name])
                self._state.drop_folder(known[name].id)

    def look(self) -> None:
        """List each folder whose stamp has changed."""
        known = self._state.folders()
        for folder, role in ((f, r) for r in _ORDER for f in self.roles if self.roles[f] == r):
            if folder not in self.bad:
                try:
                    self.folders[self._look_at(folder, role, known[folder.name])] = folder
                except BadFolderError as error:
                    self.pass_over(error)

    def pass_over(self, error: BadFolderError) -> None:
        """Do without a folder for this run, unless it is the inbox or Junk."""
        role = self.roles.get(error.folder)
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
        latest = seen._replace(validity=listing.validity, stamp=stamp, is_listed=True)
        if latest == seen and not (new or changed):
            return
        with state.transaction():
            copies = [copy for key in changed for copy in state.find("id = ?", before[key][0])]
            state.save_changed([self._changed(copy, listing, listed) for copy in copies])
            self._add(folder, seen, latest, new)

    def _changed(self, copy: Copy, listing: Listing, listed: Mapping[str, int]) -> Copy:
        key = str(copy.key)
        if key in listed:
            return tracing.marked(copy, Marks(listed[key]), self._state.now)
        if key in listing.deleted_read:
            copy = copy._replace(was_opened=True)
        elif listing.oldest_shown and int(key) < listing.oldest_shown:
            copy = copy._replace(key=None)
        return copy._replace(gone=self._state.this_run)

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
        state = self._state
        with self._listener.progress(f"Listing {folder.name}", len(keys)) as progress:
            for each in self._mailbox.describe(folder, keys):
                is_backlog = not seen.is_listed or _in_order(each.key) < lowest
                came = Came.BACKLOG if is_backlog else Came.DELIVERED
                marks, sent_to = Marks(listed[each.key]), None
                if each.sent_to == Came.DIGEST:
                    came = Came.DIGEST
                elif each.sent_to:
                    sent_to = Role(each.sent_to)
                may_be_unopened = self._move_read and not is_backlog and role in SORTED
                was_opened = Marks.READ in marks and not may_be_unopened
                where = state.mailbox, seen.id, role, each.key, each.arrived, each.placed, each.size
                copy = Copy(0, *where, sent_to, state.this_run, marks, came, was_opened)
                # What was there before has been so since it arrived.
                yield copy._replace(
                    changed=min(each.arrived, state.now) if is_backlog else state.now
                )
                progress(1)

    def _add(self, folder: Folder, seen: Seen, latest: Seen, new: Iterable[Copy]) -> None:
        self._state.save_folder(folder.name, latest)
        if seen.validity != latest.validity:
            new = self._still_unfetched(new, seen)
            self._lose_keys(seen)
        self._state.save(new)

    def _lose_keys(self, seen: Seen) -> None:
        copies, run = self._state.find("folder = ? AND gone = 0", seen.id), self._state.this_run
        self._state.save_changed([copy._replace(key=None, gone=run) for copy in copies])

    def _still_unfetched(self, new: Iterable[Copy], seen: Seen) -> list[Copy]:
        """Mail that has never been fetched is recognised by its date and size."""
        unfetched = defaultdict(list)
        for old in self._state.find("folder = ? AND gone = 0 AND identity IS NULL", seen.id):
            unfetched[old.arrived, old.size].append(old)
        return [
            same.pop()._replace(key=copy.key)
            if (same := unfetched[copy.arrived, copy.size])
            else copy
            for copy in new
        ]


def _listed(listing: Listing) -> dict[str, int]:
    """The marks of each message, as plain numbers, which are far quicker than flags."""
    listed = dict.fromkeys(listing.keys, int(Marks.READ))
    for keys, mark in [
        (listing.unread, Marks.READ),
        (listing.answered, Marks.ANSWERED),
        (listing.junk, Marks.JUNK),
        (listing.not_junk, Marks.NOT_JUNK),
    ]:
        bit = int(mark)
        for key in listed.keys() & keys:
            listed[key] ^= bit
    return listed


def _has_slid(before: Set[str], now: Set[str]) -> bool:
    """As many came as went, and some stayed: the server may show only so many, without saying."""
    return len(before) == len(now) >= _LEAST_WINDOW and not before.isdisjoint(now)


def _in_order(key: str) -> tuple[int, str]:
    """By length first, so that UIDs sort as numbers."""
    return len(key), key
