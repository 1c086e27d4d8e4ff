"""Compare the folders with what was last seen of them, and record what has come and gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from nbspam.errors import TryAgainError
from nbspam.mailboxes import BadFolderError, Folder, Listing, Mailbox, Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import SORTED, Arrival, Copy, Handled, KnownFolder
from nbspam.sorting.folders import Folders
from nbspam.sorting.observe import tracing
from nbspam.sorting.outcome import Listener
from nbspam.sorting.state import State

# The folders that mail leaves come before those that it goes to. Otherwise a message that moved
# between two listings would seem to be deleted, or to be in All Mail alone.
_ORDER = [
    Role.ALL,
    Role.SUSPECTS,
    Role.JUNK,
    Role.INBOX,
    Role.SPAM,
    Role.FILED,
    Role.SENT,
    Role.LEFT_OUT,
    Role.TRASH,
]
_LEAST_WINDOW = 10


def drop_missing_folders(state: State, listed: Iterable[Folder]) -> None:
    """Forget the folders that have gone. That their mail went with them is no feedback."""
    known = state.folders()
    for name in known.keys() - {folder.name for folder in listed}:
        with state.transaction():
            _lose_keys(state, known[name])
            state.drop_folder(known[name].id)


class Lister:
    """Lists folders. With `move_read`, new mail that is already read counts as never opened."""

    def __init__(
        self, mailbox: Mailbox, folders: Folders, state: State, listener: Listener, move_read: bool
    ) -> None:
        self._mailbox = mailbox
        self._folders = folders
        self._state = state
        self._listener = listener
        self._move_read = move_read

    def list_changed_folders(self) -> None:
        """List each folder whose stamp has changed, and record the differences."""
        known, roles = self._state.folders(), self._folders.roles
        in_order = [folder for role in _ORDER for folder in roles if roles[folder] == role]
        for folder in in_order:
            if folder in self._folders.bad:
                continue
            try:
                # The stamp is taken first, so that a change during the listing shows next time.
                seen, stamp = known[folder.name], self._mailbox.stamp(folder)
                if stamp is None or stamp != seen.stamp:
                    self._compare(folder, seen, stamp)
                self._folders.usable[seen.id] = folder
            except BadFolderError as error:
                self._folders.pass_over(error)

    def _compare(self, folder: Folder, seen: KnownFolder, stamp: str | None) -> None:
        state = self._state
        listing = self._mailbox.listing(folder)
        listed = listing.marks
        is_renumbered = seen.validity != listing.validity
        before = {} if is_renumbered else state.keys(seen.id)
        new: list[Copy] = []
        try:
            new.extend(self._new_copies(folder, seen, listed, before))
        except TryAgainError:  # Keep what has been described so far.
            with state.transaction():
                self._add(folder, seen, seen._replace(validity=listing.validity, stamp=None), new)
            raise
        changed = [number for key, (number, marks) in before.items() if listed.get(key) != marks]
        if missing := len(listed.keys() - before.keys()) - len(new):
            stamp = None
            self._folders.is_whole = False
            if listing.validity:  # In a Maildir, the files were only renamed while we looked.
                self._listener.note(
                    f"Passed over {missing:,} in {folder.name}: the server gives no arrival date."
                )
        if changed and listing.validity and _has_slid(before.keys(), listed.keys()):
            listing = listing._replace(oldest_shown=min(int(key) for key in listed))
        latest = seen._replace(validity=listing.validity, stamp=stamp, is_listed=True)
        if latest == seen and not (new or changed):
            return
        with state.transaction():
            copies = [copy for number in changed for copy in state.find("id = ?", number)]
            state.save_changed([self._as_listed(copy, listing) for copy in copies])
            self._add(folder, seen, latest, new)

    def _as_listed(self, copy: Copy, listing: Listing) -> Copy:
        """Return a known copy with its new marks, or else as gone."""
        key, state = str(copy.key), self._state
        if key in listing.marks:
            return tracing.marked(copy, Marks(listing.marks[key]), state.now, state.this_run)
        if key in listing.deleted_read:
            copy = copy._replace(was_opened=True)
        elif listing.oldest_shown and int(key) < listing.oldest_shown:
            copy = copy._replace(key=None)
        return copy._replace(gone=state.this_run)

    def _new_copies(
        self,
        folder: Folder,
        seen: KnownFolder,
        listed: Mapping[str, int],
        before: Mapping[str, object],
    ) -> Iterator[Copy]:
        state, role = self._state, self._folders.roles[folder]
        keys = sorted((key for key in listed if key not in before), key=_in_order)
        # A message that is put in a folder gets a higher UID than all that were there.
        lowest = min(map(_in_order, before)) if keys and before and seen.validity else (0, "")
        with self._listener.progress(f"Listing {folder.name}", len(keys)) as progress:
            for message in self._mailbox.describe(folder, keys):
                is_backlog = not seen.is_listed or _in_order(message.key) < lowest
                arrival = Arrival.BACKLOG if is_backlog else Arrival.DELIVERED
                marks, sent_to = Marks(listed[message.key]), None
                if message.sent_to == Arrival.DIGEST:
                    arrival = Arrival.DIGEST
                elif message.sent_to:
                    sent_to = Role(message.sent_to)
                may_be_unopened = self._move_read and not is_backlog and role in SORTED
                # Mail that was there before sort is taken to have lain so since it arrived.
                since = min(message.arrived, state.now) if is_backlog else state.now
                yield Copy(
                    id=0,
                    mailbox=state.mailbox,
                    folder=seen.id,
                    role=role,
                    key=message.key,
                    arrived=message.arrived,
                    placed=message.placed,
                    size=message.size,
                    marks=marks,
                    sent_to=sent_to,
                    arrival=arrival,
                    found=state.this_run,
                    acted=state.this_run,
                    was_opened=Marks.READ in marks and not may_be_unopened,
                    handled=Handled(waiting_since=since),
                )
                progress(1)

    def _add(
        self, folder: Folder, seen: KnownFolder, latest: KnownFolder, new: Iterable[Copy]
    ) -> None:
        self._state.save_folder(folder.name, latest)
        if seen.validity != latest.validity:
            new = self._recognise_unfetched(new, seen)
            _lose_keys(self._state, seen)
        self._state.save(new)

    def _recognise_unfetched(self, new: Iterable[Copy], seen: KnownFolder) -> list[Copy]:
        """Return a renumbered folder's copies. Those never fetched are known by date and size."""
        unfetched = defaultdict(list)
        for old in self._state.in_folder(seen.id):
            if not old.identity:
                unfetched[old.arrived, old.size].append(old)
        copies = []
        for copy in new:
            same = unfetched[copy.arrived, copy.size]
            copies.append(same.pop()._replace(key=copy.key) if same else copy)
        return copies


def _lose_keys(state: State, folder: KnownFolder) -> None:
    copies = state.in_folder(folder.id)
    state.save_changed([copy._replace(key=None, gone=state.this_run) for copy in copies])


def _has_slid(before: Set[str], now: Set[str]) -> bool:
    """Whether as many came as went while some stayed, as if the server showed only so many."""
    return len(before) == len(now) >= _LEAST_WINDOW and not before.isdisjoint(now)


def _in_order(key: str) -> tuple[int, str]:
    """Return a sort key that goes by length first, so that UIDs sort as numbers."""
    return len(key), key
