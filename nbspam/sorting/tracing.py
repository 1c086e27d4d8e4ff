"""Work out what has happened to a message. Pure functions; `rules` says what follows.

A mailbox reports no moves, only that one copy has gone and another has come. So a copy is looked
at beside its twins: the other copies of the same message, those that have gone included.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import LISTED, Copy, Was

DAY = 86400
RECENT = 30 * DAY  # older unread mail is left alone

_KEPT = (Role.INBOX, Role.FILED, Role.ALL)
_DOUBTED = (Role.JUNK, Role.SPAM, Role.SUSPECTS)
_SORTED = (Role.INBOX, Role.SUSPECTS, Role.JUNK)
_ASIDE = (Role.TRASH, Role.LEFT_OUT)
_OF_THE_MOMENT = (
    Was.OLD | Was.MOVING | Was.GONE | Was.DELETED | Was.ALSO_ELSEWHERE | Was.ALSO_JUNKED
)


class Traced(NamedTuple):
    """A new copy with its history, and the twin that it came from."""

    copy: Copy
    source: Copy | None = None
    is_renamed: bool = False  # it has only a new key, and has not been away


def trace(new: Copy, twins: Sequence[Copy], is_synced: bool, now: float) -> Traced:
    """How a copy came to be where it is. A program that syncs may not keep arrival dates."""
    same = [twin for twin in twins if _is_same_delivery(new, twin, is_synced)]
    source = _source(new, [twin for twin in same if _may_be_source(new, twin, twins)])
    if source and _is_renamed(new, source):
        history = source._replace(id=new.id, folder=new.folder, key=new.key, gone=0)
        history = history._replace(arrived=new.arrived, size=new.size, identity=new.identity)
        copy = marked(history.without(Was.OUT_OF_VIEW), new.was, now)
        return Traced(copy, source, is_renamed=True)
    if source:
        new = _after_move(new, source, now)
    elif not new.was & Was.OUT_OF_VIEW and new.role != Role.ALL:
        # Some programs move by copying first and deleting later.
        earlier = {t.role for t in _live(same) if t.found < new.found and t.folder != new.folder}
        if new.role in _KEPT and not earlier.isdisjoint(_DOUBTED):
            new = _overruling(new.having(Was.MOVED_BY_USER | Was.COPIED_OUT))
        elif earlier:
            new = new.having(Was.MOVED_BY_USER)
    return Traced(new.without(Was.OUT_OF_VIEW), source)


def marked(copy: Copy, listed: Was, now: float) -> Copy:
    """A copy whose folder now says `listed` of it."""
    gained, lost = listed & LISTED & ~copy.was, copy.was & LISTED & ~listed
    copy = copy.having(gained, lost)
    if gained & Was.READ:  # so it settles from now, and not from its arrival
        copy = copy.having(Was.OPENED, Was.BACKLOG)
    if copy.role == Role.JUNK:  # where servers and mail programs mark it by themselves
        return copy
    # Setting the mark is like a move to Junk, and clearing it like a move back.
    if gained & Was.MARKED_JUNK:
        earlier = Was.RESCUED | Was.MARK_OVERRULED | Was.PASSED_OVER
        return copy.having(Was.MOVED_BY_USER, earlier)._replace(placed=now)
    if lost & Was.MARKED_JUNK and not copy.was & Was.MARK_OVERRULED:
        return copy.having(Was.MOVED_BY_USER | Was.RESCUED)._replace(placed=now)
    return copy


def review(copy: Copy, twins: Sequence[Copy], now: float) -> Copy:
    """Bring up to date the facts that depend on the time, and on its twins."""
    doubted = [twin for twin in twins if twin.role in _DOUBTED and not _has_left(twin)]
    # It may have been read and deleted between two runs, so that only its twin in Trash can tell.
    witnesses = [copy, *twins] if copy.gone or copy.role == Role.ALL else [copy]
    holds = {
        Was.FETCHED: copy.identity,
        Was.OLD: now - copy.arrived > RECENT,
        Was.MOVING: copy.bound or copy.was & Was.LEFT_BEHIND,
        Was.GONE: copy.gone,
        Was.DELETED: _is_deleted(copy, twins),
        Was.OPENED: any(each.was & (Was.OPENED | Was.READ) for each in witnesses),
        Was.RESCUED: copy.was & Was.COPIED_OUT and not doubted,
        Was.ALSO_ELSEWHERE: bool(_live(twins)),
        Was.ALSO_JUNKED: any(not twin.was & Was.MOVED_BY_SORT for twin in doubted),
        Was.DISCARDED: any(twin.role not in _KEPT for twin in twins),
    }
    return copy.having(Was(sum(fact for fact, is_so in holds.items() if is_so)), _OF_THE_MOMENT)


def _live(twins: Sequence[Copy]) -> list[Copy]:
    """All Mail shows what the other folders hold, so it is no place of its own."""
    return [twin for twin in twins if not twin.gone and twin.role != Role.ALL]


def _has_left(copy: Copy) -> bool:
    return bool(copy.gone) and not copy.was & Was.OUT_OF_VIEW


def _is_deleted(copy: Copy, twins: Sequence[Copy]) -> bool:
    outlived_it = [twin for twin in twins if not twin.gone or twin.gone > copy.gone]
    return (
        _has_left(copy)
        and copy.key is not None  # to lose a whole folder says nothing of each message
        and all(twin.role in (Role.TRASH, Role.ALL) for twin in outlived_it)
    )


def _is_same_delivery(new: Copy, old: Copy, is_synced: bool) -> bool:
    """Spam is often sent twice, and the second must not be taken for the first one rescued."""
    return new.route == old.route and (
        new.arrived <= old.arrived or is_synced or old.gone >= new.found
    )


def _may_be_source(new: Copy, old: Copy, twins: Sequence[Copy]) -> bool:
    if _is_renamed(new, old):
        return True
    if new.was & Was.OUT_OF_VIEW:
        return False
    if new.role == Role.ALL:  # mail is there all along, except while it is in Junk
        return old.role == Role.JUNK and old.found < new.found and not _live(twins)
    # A new folder that has the mail of one that vanished is that folder, with another name.
    return not (old.key is None and new.was & Was.BACKLOG)


def _source(new: Copy, same: Sequence[Copy]) -> Copy | None:
    """The twin that went last; failing that, the original of a move that was cut off."""
    gone = [
        twin
        for twin in same
        if twin.gone
        and (not twin.was & Was.LEFT_BEHIND or new.role == Role.FILED or _is_renamed(new, twin))
    ]
    if gone:
        return max(
            gone,
            key=lambda twin: (
                _is_renamed(new, twin) and twin.gone >= new.found,
                twin.role not in (Role.ALL, *_ASIDE),  # from Junk by way of Trash is from Junk
                twin.gone,
                bool(twin.bound),
            ),
        )
    for twin in same:
        is_moving = twin.bound and not twin.was & Was.LEFT_BEHIND
        if is_moving and new.role in _SORTED and twin.size == new.size and twin.found <= new.found:
            return twin
    return None


def _is_renamed(new: Copy, old: Copy) -> bool:
    if not old.gone or new.role != old.role:
        return False
    if old.key is None:
        return new.folder == old.folder or bool(new.was & Was.BACKLOG)
    # mbsync adds a UID to a file's name. Any other new key means that sort's move took it away.
    is_same_file = f"{new.key},".startswith(f"{old.key},")
    return new.folder == old.folder and (is_same_file or not old.was & Was.MOVING)


def _after_move(new: Copy, source: Copy, now: float) -> Copy:
    if source.bound == new.role and not source.was & Was.ASKED:
        new = new._replace(placed=now, run=source.run, score=source.score)
        if source.was & Was.UNDOING:
            return _overruling(new.having(Was.PUT_BACK))
        new = new.having(Was.MOVED_BY_SORT | Was.JUDGED | source.was & Was.BLOCKED)
        if new.role == Role.SUSPECTS:
            return new.having(Was.UNSURE)
        return new.having(Was.SUSPECTED_FIRST) if source.role == Role.SUSPECTS else new
    # If it is back where it was, sort's move took it away and the user has already undone that.
    left = source.bound if source.bound and new.role == source.role else source.role
    new = new.having(Was.MOVED_BY_USER | source.was & Was.MARK_OVERRULED)
    if left in _DOUBTED and new.role in _KEPT:
        return _overruling(new.having(Was.RESCUED))
    return new


def _overruling(copy: Copy) -> Copy:
    return copy.having(Was.MARK_OVERRULED) if copy.was & Was.MARKED_JUNK else copy
