"""Work out how a message came to be where it is, and whether we saw the user do that.

A mailbox reports no moves, only that one copy has gone and another has come. So a copy is looked
at beside the other copies of the same message, those that have gone included.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import DOUBTED, JUNKED, KEPT, SORTED, UNUSED, Came, Copy
from nbspam.sorting.reasons import Why


class Traced(NamedTuple):
    """A new copy with its history, and the copy that it came from."""

    copy: Copy
    source: Copy | None = None
    is_renamed: bool = False  # it has only a new key, and has not been away


def trace(new: Copy, others: Sequence[Copy], is_synced: bool, now: float) -> Traced:
    """How a copy came to be where it is. A program that syncs may not keep arrival dates."""
    if any(other.came == Came.DIGEST for other in (new, *others)):
        return Traced(new._replace(came=Came.DIGEST))
    same = [other for other in others if _is_same_delivery(new, other, is_synced)]
    source = _source(new, [other for other in same if _may_be_source(new, other, others)])
    if source and _is_renamed(new, source):
        history = source._replace(id=new.id, key=new.key, gone=0, changed=source.changed or now)
        history = history._replace(arrived=new.arrived, size=new.size, identity=new.identity)
        return Traced(marked(history, new.marks, now), source, is_renamed=True)
    if source:
        return Traced(_moved(new._replace(taught=source.taught), source, now), source)
    # Some programs move by copying first and deleting later, and Gmail keeps both labels.
    originals = [other for other in _live(same) if _is_copy_of(new, other)]
    if originals and new.came != Came.BACKLOG and new.role != Role.ALL:
        return Traced(_moved(new, max(originals, key=lambda other: other.role in DOUBTED), now))
    if new.sent_to and new.role in SORTED:  # it was moved while this machine was not looking
        new = new._replace(came=Came.BY_SORT if new.sent_to == new.role else Came.BY_USER)
    return Traced(new)


def marked(copy: Copy, marks: Marks, now: float) -> Copy:
    """A copy whose folder now says this of it. A mark that we saw being set is like a move."""
    gained, lost, word = marks & ~copy.marks, copy.marks & ~marks, None
    if copy.role in JUNKED:
        pass  # servers and mail programs mark it there by themselves
    elif gained & Marks.JUNK:
        word = SPAM
    # Thunderbird marks all the unread mail that it passes as not junk.
    elif lost & Marks.JUNK or (gained & Marks.NOT_JUNK and copy.was_opened):
        word = HAM
    copy = copy._replace(marks=marks, was_opened=copy.was_opened or bool(gained & Marks.READ))
    return copy._replace(word=word, placed=now) if word and word != copy.word else copy


def _moved(new: Copy, source: Copy, now: float) -> Copy:
    """A copy that has come from `source`."""
    if source.bound == new.role:
        if source.why == Why.ASKED:
            return new._replace(came=Came.BY_USER, word=SPAM if new.role == Role.JUNK else HAM)
        new = new._replace(came=Came.BY_SORT, placed=now, why=source.why, score=source.score)
        return new._replace(run=source.run, left=source.folder, home=source.home or source.folder)
    # No nbspam moves what the user has placed, so on such a message its mark is an old one.
    if new.sent_to == new.role and not source.word:
        return new._replace(came=Came.BY_SORT)
    # If it is back where it was, nbspam took it away and the user has already undone that.
    left = (source.bound or new.sent_to or new.role) if new.role == source.role else source.role
    if new.role in JUNKED:
        word = source.word if left in JUNKED else SPAM
    elif new.role not in KEPT:
        word = None
    else:
        word = HAM if left in DOUBTED else source.word
    return new._replace(came=Came.BY_USER, word=word)


def _live(others: Sequence[Copy]) -> list[Copy]:
    """The copies that are in a folder now. All Mail only shows what other folders hold."""
    return [other for other in others if not other.gone and other.role != Role.ALL]


def _is_same_delivery(new: Copy, old: Copy, is_synced: bool) -> bool:
    """Whether two copies came by one delivery. Spam sent again is no rescue of the first."""
    if not new.route.startswith(old.route):  # earlier releases kept only the start of it
        return False
    if old.mailbox != new.mailbox:  # a move to another account may get a new date
        return not old.is_moving and old.role in DOUBTED and new.role in KEPT
    return new.arrived <= old.arrived or is_synced or old.gone >= new.found


def _is_copy_of(new: Copy, old: Copy) -> bool:
    if old.mailbox != new.mailbox:  # whose runs say nothing of which came first
        return old.placed < new.placed
    return old.found < new.found and old.folder != new.folder


def _may_be_source(new: Copy, old: Copy, others: Sequence[Copy]) -> bool:
    if _is_renamed(new, old):
        return True
    if new.role == Role.ALL:  # mail is there all along, except while it is in Junk
        return old.role == Role.JUNK and old.found < new.found and not _live(others)
    if old.role == Role.ALL:
        return not _live(others)
    # What we lost sight of, and then found in a folder that is new to us, nobody was seen to move.
    return not (old.key is None and new.came == Came.BACKLOG)


def _source(new: Copy, same: Sequence[Copy]) -> Copy | None:
    """The copy that went last; failing that, the original of a move that was cut off."""
    gone = [
        other
        for other in same
        if other.gone and (not other.is_copied or new.role == Role.FILED or _is_renamed(new, other))
    ]
    if gone:
        return max(
            gone,
            key=lambda other: (
                _is_renamed(new, other) and other.gone >= new.found,
                other.role not in (Role.ALL, *UNUSED),  # from Junk by way of Trash is from Junk
                other.gone,
                bool(other.bound),
            ),
        )
    for other in same:
        is_moving = other.bound and not other.is_copied
        if is_moving and new.role in SORTED and other.size == new.size and other.found <= new.found:
            return other
    return None


def _is_renamed(new: Copy, old: Copy) -> bool:
    if not old.gone or new.folder != old.folder:
        return False
    # mbsync adds a UID to a file's name.
    if old.key is None or f"{new.key},".startswith(f"{old.key},"):
        return True
    has_been_away = new.sent_to not in (None, new.role) and old.came != Came.BY_USER
    return not (old.is_moving or has_been_away or new.sent_to != old.sent_to)
