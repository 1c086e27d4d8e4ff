"""Work out how a message came to be where it is, and whether we saw the user do that.

A mailbox reports no moves, only that one copy has gone and another has come. So a copy is looked
at beside the other copies of the same message, including those that have gone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import (
    DOUBTED,
    JUNKED,
    KEPT,
    SORTED,
    UNUSED,
    Arrival,
    Copy,
    Judgement,
    OwnMove,
)
from nbspam.sorting.reasons import Why


class Traced(NamedTuple):
    """A new copy with what has been found out about it, and the copy that it came from."""

    copy: Copy
    source: Copy | None = None
    is_renamed: bool = False  # The copy only has a new key, and has not been away.


def trace(new: Copy, others: Sequence[Copy], is_synced: bool, now: float) -> Traced:
    """Find out how a new copy came to its folder, given the other copies of its message.

    `is_synced` says that mbsync or offlineimap wrote it, which may not keep arrival dates.
    """
    if any(copy.arrival == Arrival.DIGEST for copy in (new, *others)):
        return Traced(new._replace(arrival=Arrival.DIGEST))
    same = [other for other in others if _is_same_delivery(new, other, is_synced)]
    source = _source(new, [other for other in same if _may_be_source(new, other, others)])
    if source and _is_renamed(new, source):
        renamed = source._replace(
            id=new.id,
            key=new.key,
            gone=0,
            arrived=new.arrived,
            size=new.size,
            identity=new.identity,
        ).waiting(source.handled.waiting_since or now)
        return Traced(marked(renamed, new.marks, now, new.found), source, is_renamed=True)
    if source:
        handled = new.handled._replace(feedback=source.handled.feedback)
        return Traced(_moved(new._replace(handled=handled), source, now), source)
    # Some programs move by copying first and deleting later, and Gmail keeps both labels.
    originals = [other for other in _live(same) if _is_copy_of(new, other)]
    if originals and new.arrival != Arrival.BACKLOG and new.role != Role.ALL:
        return Traced(_moved(new, max(originals, key=lambda other: other.role in DOUBTED), now))
    if new.sent_to and new.role in SORTED:  # It was moved while this machine was not looking.
        new = new._replace(arrival=Arrival.BY_SORT if new.sent_to == new.role else Arrival.BY_USER)
    return Traced(new)


def marked(copy: Copy, marks: Marks, now: float, run: float) -> Copy:
    """Return a copy with new marks. A junk mark that we see being set counts as a move."""
    gained, lost = marks & ~copy.marks, copy.marks & ~marks
    label = None
    if copy.role not in JUNKED:  # In Junk, servers and mail programs set marks by themselves.
        if Marks.JUNK in gained:
            label = SPAM
        # Thunderbird marks all the unread mail that it passes as not junk.
        elif Marks.JUNK in lost or (Marks.NOT_JUNK in gained and copy.was_opened):
            label = HAM
    copy = copy._replace(marks=marks)
    if Marks.READ in gained:
        copy = copy._replace(was_opened=True).waiting(now)
    if Marks.ANSWERED in gained:
        copy = copy._replace(acted=run)
    if label and label != copy.user_label:
        copy = copy._replace(user_label=label, placed=now, acted=run)
        if copy.judgement.why == Why.ASKED:
            copy = copy._replace(judgement=Judgement())
    return copy


def _moved(new: Copy, source: Copy, now: float) -> Copy:
    """Return a new copy that has come from `source`, with who moved it and what that means."""
    if source.move.target == new.role:
        home = source.move.home or source.folder
        move = OwnMove(run=source.move.run, left=source.folder, home=home)
        new = new._replace(judgement=source.judgement, move=move)
        if source.judgement.why == Why.ASKED:
            label = SPAM if new.role == Role.JUNK else HAM
            return new._replace(arrival=Arrival.BY_USER, user_label=label)
        return new._replace(arrival=Arrival.BY_SORT, placed=now)
    # No nbspam moves what the user has placed, so on such a message its mark is an old one.
    if new.sent_to == new.role and not source.user_label:
        return new._replace(arrival=Arrival.BY_SORT)
    left = source.role
    if new.role == source.role:  # nbspam took it away, and the user has already brought it back.
        left = source.move.target or new.sent_to or new.role
    if new.role in JUNKED:
        label_now = source.user_label if left in JUNKED else SPAM
    elif new.role in KEPT:
        label_now = HAM if left in DOUBTED else source.user_label
    else:
        label_now = None
    return new._replace(arrival=Arrival.BY_USER, user_label=label_now)


def _live(others: Sequence[Copy]) -> list[Copy]:
    """Return the copies that are in a folder now. All Mail only shows what other folders hold."""
    return [other for other in others if not other.gone and other.role != Role.ALL]


def _is_same_delivery(new: Copy, old: Copy, is_synced: bool) -> bool:
    """Whether two copies came by one delivery. Spam that is sent again is not a rescue."""
    if not new.delivery.startswith(old.delivery):  # Earlier releases kept only the hash's start.
        return False
    if old.mailbox != new.mailbox:  # A move to another account may give a new date.
        return not old.is_moving and old.role in DOUBTED and new.role in KEPT
    return new.arrived <= old.arrived or is_synced or old.gone >= new.found


def _is_copy_of(new: Copy, old: Copy) -> bool:
    if old.mailbox != new.mailbox:  # Which mailbox was sorted first says nothing about the copies.
        return old.placed < new.placed
    return old.found < new.found and old.folder != new.folder


def _may_be_source(new: Copy, old: Copy, others: Sequence[Copy]) -> bool:
    if _is_renamed(new, old):
        return True
    if new.role == Role.ALL:  # Mail is in All Mail all along, except while it is in Junk.
        return old.role == Role.JUNK and old.found < new.found and not _live(others)
    if old.role == Role.ALL:
        return not _live(others)
    # If we lost sight of a message and then find it in a new folder, we saw nobody move it.
    return not (old.key is None and new.arrival == Arrival.BACKLOG)


def _source(new: Copy, candidates: Sequence[Copy]) -> Copy | None:
    """Return the copy that went last, or else the original of a move that was cut off."""
    gone = [
        old
        for old in candidates
        if old.gone and (not old.move.is_copied or new.role == Role.FILED or _is_renamed(new, old))
    ]

    def likelihood(old: Copy) -> tuple[bool, bool, float, bool]:
        was_just_renamed = _is_renamed(new, old) and old.gone >= new.found
        # A message that comes from Junk by way of Trash has come from Junk.
        is_real_place = old.role not in (Role.ALL, *UNUSED)
        return was_just_renamed, is_real_place, old.gone, bool(old.move.target)

    if gone:
        return max(gone, key=likelihood)
    for old in candidates:
        is_leaving = old.move.target and not old.move.is_copied
        if is_leaving and new.role in SORTED and old.size == new.size and old.found <= new.found:
            return old
    return None


def _is_renamed(new: Copy, old: Copy) -> bool:
    """Whether a new copy is an old one in the same folder, under another key."""
    if not old.gone or new.folder != old.folder:
        return False
    # mbsync adds a UID to a file's name.
    if old.key is None or f"{new.key},".startswith(f"{old.key},"):
        return True
    # offlineimap gives a file a whole new name when it uploads it, and so drops our mark.
    has_new_mark = new.sent_to not in (None, old.sent_to)
    has_been_away = new.sent_to not in (None, new.role) and old.arrival != Arrival.BY_USER
    return not (old.is_moving or has_been_away or has_new_mark)
