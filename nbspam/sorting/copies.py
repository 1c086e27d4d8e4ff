"""A message in a folder, and the facts about it that the rules go by."""

from enum import IntFlag, auto
from typing import NamedTuple

from nbspam.mailboxes.roles import Role


class Was(IntFlag):
    """What has happened to a copy. Journals hold these bits, so add new ones at the end."""

    DELIVERED = 0  # and nothing more

    # What its folder says of it now.
    READ = auto()  # or answered, or flagged
    ANSWERED = auto()
    MARKED_JUNK = auto()
    MARKED_NOT_JUNK = auto()

    # How it came there.
    BACKLOG = auto()  # it was there before sort first looked
    MOVED_BY_USER = auto()
    RESCUED = auto()  # from Junk or the suspects
    COPIED_OUT = auto()  # of those, which is a rescue once the original goes
    MOVED_BY_SORT = auto()
    SUSPECTED_FIRST = auto()  # sort moved it to Junk from the suspects
    PUT_BACK = auto()  # by --undo
    MARK_OVERRULED = auto()  # it is still marked as junk, but was taken out of Junk

    # What the user has done with it.
    OPENED = auto()  # even if it is now marked unread
    DELETED = auto()  # it has gone, and is in no other folder but Trash
    GONE = auto()  # for whatever reason
    OUT_OF_VIEW = auto()  # it left or joined the listing only because the server shows so few
    OLD = auto()

    # Where its other copies are.
    ALSO_ELSEWHERE = auto()
    ALSO_JUNKED = auto()
    DISCARDED = auto()  # one has been in a folder that is no sign of ham

    # What sort has done with it.
    FETCHED = auto()
    PASSED_OVER = auto()  # it is not to be fetched
    JUDGED = auto()
    UNSURE = auto()
    DOUBTED = auto()  # enough that deleting it unread implies that it is spam
    BLOCKED = auto()

    # A move of sort's that is under way.
    MOVING = auto()
    UNDOING = auto()
    ASKED = auto()  # by `learn id:ID`
    LEFT_BEHIND = auto()  # its copy has arrived, and this original may still have to go


LISTED = Was.READ | Was.ANSWERED | Was.MARKED_JUNK | Was.MARKED_NOT_JUNK


class Copy(NamedTuple):
    """Times are in seconds since 1970.

    `found`, `gone` and `run` name a run by its tick: the time at which it started, except that
    each tick is later than the last even if the clock has been set back.
    """

    id: int
    folder: int
    role: Role
    key: str | None  # None once its folder has been renumbered or removed
    arrived: float
    placed: float  # when it came to this folder
    size: int
    found: float
    was: Was = Was.DELIVERED
    gone: float = 0
    identity: bytes | None = None  # salted; None until it is fetched
    route: bytes = b""  # a hash of its Received fields, which differ from delivery to delivery
    # Sort's move, which is noted before it is made so that any later run can tell whose it was.
    bound: Role | None = None
    run: float = 0
    score: float | None = None
    # Its stage, which only `rules` sets: its row of the table, and since when a lesson is owed.
    rule: str = ""
    owed: float | None = None

    def having(self, facts: Was, but_not: Was = Was.DELIVERED) -> "Copy":
        """With some facts added, and others taken away."""
        return self._replace(was=self.was & ~but_not | facts)

    def without(self, facts: Was) -> "Copy":
        """With some facts taken away."""
        return self.having(Was.DELIVERED, facts)
