"""The facts that sort records: about a folder, and about one message in one folder."""

from enum import StrEnum, auto
from typing import NamedTuple

from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.reasons import Why
from nbspam.util.times import DAY

KEPT = (Role.INBOX, Role.FILED, Role.ALL)
JUNKED = (Role.JUNK, Role.SPAM)
DOUBTED = (*JUNKED, Role.SUSPECTS)
SORTED = (Role.INBOX, Role.SUSPECTS, Role.JUNK)  # The places that sort moves mail between.
UNUSED = (Role.TRASH, Role.LEFT_OUT)

RECENT = 30 * DAY  # Older mail is not judged.


class KnownFolder(NamedTuple):
    """A folder, as of its last listing."""

    id: int
    role: Role
    validity: str = ""
    stamp: str | None = None
    is_listed: bool = False  # Whether its first listing was finished.
    first_name: str = ""  # The name that it had at first, if it has been renamed.


class Arrival(StrEnum):
    """How a copy came to its folder."""

    DELIVERED = auto()
    BACKLOG = auto()  # It was already there when sort first saw the folder.
    BY_USER = auto()
    BY_SORT = auto()  # On this machine or on another.
    DIGEST = auto()  # nbspam wrote it, so it is never judged or learned.


class Feedback(StrEnum):
    """What a copy's place and marks say about its message. `plan.feedback` has the rules."""

    JUNKED = auto()  # We saw the user move it to Junk, or mark it as junk.
    IN_JUNK = auto()  # It is in Junk, or is marked as junk, and we did not see who did that.
    CAUGHT = auto()  # Sort moved it to Junk, and the user has left it there.
    DELETED = auto()  # It may be spam, and the user deleted it unread.
    RESCUED = auto()
    ANSWERED = auto()
    READ = auto()
    FILED = auto()
    TOLERATED = auto()  # The user left it unread in the inbox, or deleted it from there.
    SENT = auto()


class Judgement(NamedTuple):
    """Why sort put a copy where it is, or left it there. It is empty until the copy is judged."""

    why: Why | None = None
    score: float | None = None


class OwnMove(NamedTuple):
    """A move by sort: one that is under way, or else the one that brought the copy here.

    A move is recorded before it is made, so that any later run can finish it.
    """

    target: Role | None = None  # Where the copy is going, until its arrival has been reported.
    is_copied: bool = False  # The message has arrived, and this original may have yet to go.
    run: float = 0  # The run that the move counts under, for --undo.
    left: int = 0  # The folder that the last move took the message from.
    home: int = 0  # The folder that the first move took the message from.


class Handled(NamedTuple):
    """How far sort has dealt with a copy."""

    feedback: Feedback | None = None  # The last feedback that has been acted on.
    waiting_since: float | None = None  # When the copy changed, if that has yet to be acted on.
    listed: float = 0  # When a digest listed this suspect. For a digest, 0 until its list is read.


class Copy(NamedTuple):
    """One message in one folder: what was observed of it, and three records of sort's own work.

    `arrived` and `placed` are in seconds since 1970. `found`, `acted` and `gone` are run numbers,
    which always increase, whatever the clock does.
    """

    id: int
    mailbox: int
    folder: int
    role: Role
    key: str | None  # None if its folder was renumbered, removed or cut short.
    arrived: float  # When the message was delivered.
    placed: float  # When it came to this folder.
    size: int
    marks: Marks
    sent_to: Role | None  # Where nbspam last moved it, according to the mark that it bears.
    arrival: Arrival
    found: float  # The run that first saw this copy.
    acted: float  # The run that saw it come here, be answered, or have its junk mark changed.
    gone: float = 0  # The run that saw it go.
    was_opened: bool = False  # It stays true if the user marks the message as unread again.
    identity: bytes | None = None  # The message's salted identity, once it has been fetched.
    delivery: bytes = b""  # A hash of the header fields that differ between two deliveries.
    user_label: str | None = None  # The label that we last saw the user give, by a move or a mark.

    judgement: Judgement = Judgement()
    move: OwnMove = OwnMove()
    handled: Handled = Handled()

    @property
    def is_moving(self) -> bool:
        """Whether a move by sort is under way, or was cut off."""
        return bool(self.move.target or self.move.is_copied)

    def is_new(self, recent_since: float) -> bool:
        """Whether the copy has yet to be judged. Mail from before `recent_since` never is."""
        # Some phones mark all new mail as read at once, so fresh mail is judged even if it is read.
        is_fresh = self.arrival == Arrival.DELIVERED and self.role == Role.INBOX
        return (
            self.role in SORTED
            and self.arrival in (Arrival.DELIVERED, Arrival.BACKLOG)
            and (is_fresh or not self.was_opened)
            and not (self.judgement.why or self.user_label or self.gone or self.is_moving)
            and Marks.ANSWERED not in self.marks
            and self.arrived >= recent_since
        )

    def waiting(self, since: float | None) -> "Copy":
        """Return the copy, marked as having changed at that time, or with None as dealt with."""
        return self._replace(handled=self.handled._replace(waiting_since=since))


def source_of(address: str, folder: str) -> str:
    """Return the name by which the journal knows a folder of a mailbox."""
    return f"{address}/{folder}".encode(errors="backslashreplace").decode()
