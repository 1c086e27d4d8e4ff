"""Compare the folders with what was last seen of them, and note what has come and gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from nbspam.errors import TryAgainError
from nbspam.mailboxes import BadFolderError, Folder, Listing, Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting import tracing
from nbspam.sorting.context import Context
from nbspam.sorting.copies import SORTED, Came, Copy
from nbspam.sorting.state import Seen

# The folders that mail leaves come before those that it goes to. Otherwise a message that moved
# between two listings would seem to be deleted, or to be in All Mail alone.
_ORDER = [
    *(Role.ALL, Role.SUSPECTS, Role.JUNK, Role.INBOX, Role.SPAM, Role.FILED),
    *(Role.SENT, Role.LEFT_OUT, Role.TRASH),
]
_LEAST_WINDOW = 10


def drop_missing(run: Context) -> None:
    """Forget the folders that have gone. What they held teaches nothing by going with them."""
    known = run.state.folders()
    for name in known.keys() - {folder.name for folder in run.roles}:
        with run.state.transaction():
            _lose_keys(run, known[name])
            run.state.drop_folder(known[name].id)


def look(run: Context) -> None:
    """List each folder whose stamp has changed."""
    known = run.state.folders()
    for folder, role in ((f, r) for r in _ORDER for f in run.roles if run.roles[f] == r):
        if folder not in run.bad:
            try:
                # The stamp is taken first, so a change during the listing shows next time.
                seen, stamp = known[folder.name], run.mailbox.stamp(folder)
                if stamp is None or stamp != seen.stamp:
                    _compare(run, folder, role, seen, stamp)
                run.folders[seen.id] = folder
            except BadFolderError as error:
                run.pass_over(error)


def _compare(run: Context, folder: Folder, role: Role, seen: Seen, stamp: str | None) -> None:
    state = run.state
    listing = run.mailbox.listing(folder)
    listed = listing.marks
    is_renumbered = seen.validity != listing.validity
    before = {} if is_renumbered else state.keys(seen.id)
    new: list[Copy] = []
    try:
        new.extend(_new_copies(run, folder, role, seen, listed, before))
    except TryAgainError:  # keep what has been described
        with state.transaction():
            _add(run, folder, seen, seen._replace(validity=listing.validity, stamp=None), new)
        raise
    changed = [key for key, (_, was) in before.items() if listed.get(key) != was]
    if missing := len(listed.keys() - before.keys()) - len(new):
        stamp, run.is_whole = None, False
        if listing.validity:  # in a Maildir they were only renamed under our hands
            run.listener.note(
                f"Passed over {missing:,} in {folder.name}: the server gives no arrival date."
            )
    if changed and _has_slid(before.keys(), listed.keys()) and listing.validity:
        listing = listing._replace(oldest_shown=min(map(int, listed)))
    latest = seen._replace(validity=listing.validity, stamp=stamp, is_listed=True)
    if latest == seen and not (new or changed):
        return
    with state.transaction():
        copies = [copy for key in changed for copy in state.find("id = ?", before[key][0])]
        state.save_changed([_changed(run, copy, listing) for copy in copies])
        _add(run, folder, seen, latest, new)


def _changed(run: Context, copy: Copy, listing: Listing) -> Copy:
    key = str(copy.key)
    if key in listing.marks:
        return tracing.marked(copy, Marks(listing.marks[key]), run.state.now)
    if key in listing.deleted_read:
        copy = copy._replace(was_opened=True)
    elif listing.oldest_shown and int(key) < listing.oldest_shown:
        copy = copy._replace(key=None)
    return copy._replace(gone=run.state.this_run)


def _new_copies(
    run: Context,
    folder: Folder,
    role: Role,
    seen: Seen,
    listed: Mapping[str, int],
    before: Mapping[str, object],
) -> Iterator[Copy]:
    keys = sorted((key for key in listed if key not in before), key=_in_order)
    # A message that is put in a folder gets a higher UID than all that were there.
    lowest = min(map(_in_order, before)) if keys and before and seen.validity else (0, "")
    state = run.state
    with run.listener.progress(f"Listing {folder.name}", len(keys)) as progress:
        for each in run.mailbox.describe(folder, keys):
            is_backlog = not seen.is_listed or _in_order(each.key) < lowest
            came = Came.BACKLOG if is_backlog else Came.DELIVERED
            marks, sent_to = Marks(listed[each.key]), None
            if each.sent_to == Came.DIGEST:
                came = Came.DIGEST
            elif each.sent_to:
                sent_to = Role(each.sent_to)
            may_be_unopened = run.settings.move_read and not is_backlog and role in SORTED
            was_opened = Marks.READ in marks and not may_be_unopened
            where = state.mailbox, seen.id, role, each.key, each.arrived, each.placed, each.size
            copy = Copy(0, *where, sent_to, state.this_run, marks, came, was_opened)
            # What was there before has been so since it arrived.
            yield copy._replace(changed=min(each.arrived, state.now) if is_backlog else state.now)
            progress(1)


def _add(run: Context, folder: Folder, seen: Seen, latest: Seen, new: Iterable[Copy]) -> None:
    run.state.save_folder(folder.name, latest)
    if seen.validity != latest.validity:
        new = _still_unfetched(run, new, seen)
        _lose_keys(run, seen)
    run.state.save(new)


def _lose_keys(run: Context, seen: Seen) -> None:
    copies, now = run.state.find("folder = ? AND gone = 0", seen.id), run.state.this_run
    run.state.save_changed([copy._replace(key=None, gone=now) for copy in copies])


def _still_unfetched(run: Context, new: Iterable[Copy], seen: Seen) -> list[Copy]:
    """A renumbered folder's copies. Those never fetched are recognised by date and size."""
    unfetched = defaultdict(list)
    for old in run.state.find("folder = ? AND gone = 0 AND identity IS NULL", seen.id):
        unfetched[old.arrived, old.size].append(old)
    return [
        same.pop()._replace(key=copy.key) if (same := unfetched[copy.arrived, copy.size]) else copy
        for copy in new
    ]


def _has_slid(before: Set[str], now: Set[str]) -> bool:
    """Whether as many came as went while some stayed, as if the server showed only so many."""
    return len(before) == len(now) >= _LEAST_WINDOW and not before.isdisjoint(now)


def _in_order(key: str) -> tuple[int, str]:
    """A sort key that goes by length first, so that UIDs sort as numbers."""
    return len(key), key
