"""What follows from where a message is. Pure functions; docs/sort.md has the rules as a table.

A mailbox reports no moves, only that one copy has gone and another has come. So each function is
given a copy and its twins: the other copies of the same message, those that have gone included.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mailboxes.roles import Role

DAY = 86400
RECENT = 30 * DAY  # older unread mail is left alone
SORT = "sort"  # as a teacher in the journal
_NOT_EXPLICIT = (SORT, "train")


class Stage(IntEnum):
    """What is left to do about a copy. Journals hold these numbers."""

    NEW = 0  # to be read
    SKIPPED = 1  # teaches nothing: it is too old, or in the wrong place
    UNJUDGED = 2
    RESTING = 3  # nothing, until the user acts
    SETTLING = 4  # teaches if it stays
    OWING = 5  # teaches at once
    DONE = 6
    MOVING = 7  # noted before the move, so that a later run can tell whose move it was
    COPIED = 8  # has arrived where it was being moved to; this is the original


class Origin(IntEnum):
    """How a copy came to its folder. Journals hold these numbers."""

    DELIVERED = 0  # as far as is known
    USER = 1
    SORT = 2
    RESCUED = 3
    RESTORED = 4  # by --undo
    FROM_JUNK = 5  # copied out of Junk: a rescue, once the copy there goes


class Copy(NamedTuple):
    """A message in a folder. Times are in seconds."""

    id: int
    folder: int
    role: Role
    key: str | None  # None once the folder has been renumbered
    arrived: float
    placed: float
    size: int
    unread: bool
    found: float  # by the run that started at this time
    backlog: bool = False  # it was there when its folder was first seen
    stage: Stage = Stage.NEW
    identity: bytes | None = None  # as the journal's salted mark; None until it is read
    route: bytes = b""  # a hash of its Received fields, which differ from delivery to delivery
    synced: bool = False  # written by a program that may not keep arrival dates
    origin: Origin = Origin.DELIVERED
    since: float = 0  # it has been settling, or moving
    moved: float = 0  # the user last moved it
    run: float = 0  # the run that moved it
    score: float | None = None  # that it was moved for
    gone: float = 0


class Placed(NamedTuple):
    """A new copy with its history, and the twin that it came from."""

    copy: Copy
    source: Copy | None = None


# The journal's last word on a message: the label (None if forgotten), who gave it, and when.
Taught = Sequence[Any]


def place(new: Copy, twins: Sequence[Copy], now: float) -> Placed:
    """Work out how a copy came to be where it is, and so what is to be done about it."""
    if new.role == Role.ALL and _elsewhere(twins):
        return Placed(review(new._replace(stage=Stage.RESTING), twins, now))
    same = [twin for twin in twins if _is_same_delivery(new, twin)]
    source = _source(new, same)
    if source and _is_renamed(new, source):
        history = {name: getattr(source, name) for name in _HISTORY}
        return Placed(review(new._replace(**history), twins, now), source)

    new = new._replace(since=min(new.arrived, now) if new.backlog else now)
    if source and source.stage == Stage.MOVING and new.role in (Role.INBOX, Role.JUNK):
        new = _after_own_move(new, source, now)
    elif source:
        was_junk = source.role == Role.JUNK and new.role in (Role.INBOX, Role.FILED, Role.ALL)
        new = new._replace(origin=Origin.RESCUED if was_junk else Origin.USER, moved=new.placed)
    elif earlier := [twin for twin in _elsewhere(same) if twin.found < new.found]:
        # Some programs move by copying first and deleting later.
        from_junk = new.role != Role.JUNK and any(twin.role == Role.JUNK for twin in earlier)
        if from_junk or any(twin.folder != new.folder for twin in earlier):
            new = new._replace(
                origin=Origin.FROM_JUNK if from_junk else Origin.USER, moved=new.placed
            )
    return Placed(new._replace(stage=_first_stage(new, now)), source)


_HISTORY = ("stage", "origin", "since", "moved", "run", "score")


def _elsewhere(twins: Sequence[Copy]) -> list[Copy]:
    return [twin for twin in twins if not twin.gone and twin.role != Role.ALL]


def _is_same_delivery(new: Copy, old: Copy) -> bool:
    """Spam is often sent twice, and the second must not be taken for the first one rescued."""
    return new.route == old.route and (
        new.arrived <= old.arrived or new.synced or old.gone >= new.found
    )


def _source(new: Copy, same: Sequence[Copy]) -> Copy | None:
    """The twin that went last; failing that, the original of a move that was cut off."""
    gone = [
        twin
        for twin in same
        if twin.gone
        and (twin.stage != Stage.COPIED or new.role == Role.FILED or _is_renamed(new, twin))
    ]
    if gone:
        return max(
            gone,
            key=lambda twin: (
                _is_renamed(new, twin) and twin.gone >= new.found,
                twin.role != Role.ALL,
                twin.gone,
                twin.stage == Stage.MOVING,
            ),
        )
    if new.role not in (Role.INBOX, Role.JUNK):
        return None
    moving = (twin for twin in same if twin.stage == Stage.MOVING and twin.size == new.size)
    return next((twin for twin in moving if twin.found < new.found), None)


def _is_renamed(new: Copy, old: Copy) -> bool:
    """Whether it has only a new key, and has not been away."""
    if new.folder != old.folder or not old.gone:
        return False
    if old.stage not in (Stage.MOVING, Stage.COPIED) or old.key is None:
        return True
    return f"{new.key},".startswith(f"{old.key},")  # mbsync adds a UID to a file's name


def _after_own_move(new: Copy, source: Copy, now: float) -> Copy:
    if new.role == source.role:  # it went, and the user has already brought it back
        origin = Origin.RESCUED if new.role == Role.INBOX else Origin.USER
        return new._replace(origin=origin, moved=new.placed)
    if new.role == Role.INBOX:
        return new._replace(origin=Origin.RESTORED, since=now)
    return new._replace(origin=Origin.SORT, since=source.since, run=source.run, score=source.score)


def _first_stage(new: Copy, now: float) -> Stage:
    if new.role in (Role.SENT, Role.LEFT_OUT):
        return Stage.SKIPPED
    if new.origin == Origin.SORT:
        return Stage.SETTLING
    if new.role != Role.INBOX or new.origin == Origin.RESCUED:
        return Stage.OWING
    if not new.unread:
        return Stage.SETTLING
    return (
        Stage.UNJUDGED if new.origin == Origin.DELIVERED and is_recent(new, now) else Stage.RESTING
    )


def is_recent(copy: Copy, now: float) -> bool:
    """Whether it is new enough to be judged."""
    return now - copy.arrived <= RECENT


def review(copy: Copy, twins: Sequence[Copy], now: float) -> Copy:
    """Bring a copy up to date, after its flags have changed or a twin has come or gone."""
    if copy.gone or copy.stage in (Stage.NEW, Stage.MOVING, Stage.COPIED):
        return copy
    roles = {twin.role for twin in _elsewhere(twins)}
    if copy.origin == Origin.FROM_JUNK and Role.JUNK not in roles:
        return copy._replace(origin=Origin.RESCUED, stage=Stage.OWING)
    if copy.role == Role.ALL and copy.stage in (Stage.RESTING, Stage.OWING):
        if roles & {Role.JUNK, Role.SENT, Role.LEFT_OUT}:
            return copy._replace(stage=Stage.SKIPPED)
        if roles or copy.stage == Stage.OWING:
            return copy._replace(stage=Stage.RESTING if roles else Stage.OWING)
        return copy._replace(stage=Stage.OWING, origin=Origin.USER, moved=now)  # just archived
    if copy.role == Role.INBOX:
        if copy.unread and copy.stage == Stage.SETTLING:
            return copy._replace(stage=Stage.RESTING)
        if not copy.unread and copy.stage in (Stage.UNJUDGED, Stage.RESTING):
            return copy._replace(stage=Stage.SETTLING, since=now)
    return copy


def is_due(copy: Copy, now: float, settle: float) -> bool:
    """Whether the time has come for its lesson."""
    if copy.stage != Stage.SETTLING:
        return copy.stage == Stage.OWING
    return copy.since <= now - settle and (copy.origin != Origin.SORT or copy.since < now)


def lesson(copy: Copy, twins: Sequence[Copy], taught: Taught | None) -> str | None:
    """The label to learn from a copy that is due, unless something outranks its folder."""
    label, teacher, time = (taught or (None, SORT, 0))[:3]
    if teacher not in _NOT_EXPLICIT and copy.moved <= time:
        return None
    is_wanted = label not in (None, SPAM)
    if copy.role == Role.JUNK:
        is_own_guess = copy.origin == Origin.SORT
        return None if is_own_guess and is_wanted and teacher == SORT else SPAM
    if is_wanted:
        return label  # a finer label than ham stays
    is_junked = any(
        twin.role == Role.JUNK
        and twin.origin != Origin.SORT
        and (copy.role == Role.INBOX or twin.since >= copy.since)
        for twin in _elsewhere(twins)
    )
    return None if is_junked and copy.origin != Origin.RESCUED else HAM


def may_move(taught: Taught | None) -> bool:
    """No score outranks the user's word on that very message. Training may have taken it unseen."""
    return not taught or taught[0] in (None, SPAM) or taught[1] == "train"
