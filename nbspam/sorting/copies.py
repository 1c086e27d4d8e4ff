"""A message in a folder, and what has been seen of it. `rules` says what follows from that."""

from enum import StrEnum, auto
from typing import NamedTuple

from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.reasons import Why
from nbspam.store.judged import Kept

KEPT = (Role.INBOX, Role.FILED, Role.ALL)
JUNKED = (Role.JUNK, Role.SPAM)
DOUBTED = (*JUNKED, Role.SUSPECTS)
SORTED = (Role.INBOX, Role.SUSPECTS, Role.JUNK)  # the places that sort moves mail between
UNUSED = (Role.TRASH, Role.LEFT_OUT)


class Came(StrEnum):
    """How a copy came to its folder."""

    DELIVERED = auto()
    BACKLOG = auto()  # it was there before sort could see it
    BY_USER = auto()
    BY_SORT = auto()  # on this machine or another
    DIGEST = auto()  # nbspam wrote it, so it is never judged or learned


class Sign(StrEnum):
    """What a copy can teach. `rules.LESSONS` has the label of each."""

    JUNKED = auto()
    IN_JUNK = auto()  # or marked as junk, and we did not see who did that
    CAUGHT = auto()
    DELETED = auto()
    RESCUED = auto()
    ANSWERED = auto()
    READ = auto()
    FILED = auto()
    SENT = auto()


class Copy(NamedTuple):
    """One message in one folder. Times are in seconds since 1970.

    `found`, `gone` and `run` name a run by the time at which it started. Each run's is later than
    the last one's, even if the clock has been set back.
    """

    id: int
    mailbox: int
    folder: int
    role: Role
    key: str | None  # None if we lost sight of it: its folder was renumbered, removed or cut short
    arrived: float
    placed: float  # when it came to this folder
    size: int
    sent_to: Role | None  # where nbspam last moved it, by the mark that the message bears
    found: float
    marks: Marks
    came: Came
    was_opened: bool = False  # even if it is now marked unread
    gone: float = 0
    identity: bytes | None = None  # salted; None until it is fetched
    route: bytes = b""  # a hash of the fields that differ from one delivery to the next
    word: str | None = None  # the label that we last saw the user give it, by a move or a mark
    # Our own judgement of it, if we have made one.
    why: Why | None = None
    score: float | None = None
    # Our own move, which is noted before it is made so that any later run can finish it.
    bound: Role | None = None
    is_copied: bool = False  # its copy has arrived, and this original may still have to go
    run: float = 0
    left: int = 0  # the folder that the last move took it from
    home: int = 0  # the folder that the first move took it from
    # Its lesson.
    taught: Sign | None = None  # the last that has been dealt with
    changed: float | None = None  # since when it may have had another
    is_listed: bool = False  # in a digest; or, of a digest, whether its list has been read

    @property
    def is_moving(self) -> bool:
        """Whether a move of ours is under way, or was cut off."""
        return bool(self.bound or self.is_copied)


class Mail(NamedTuple):
    """What is kept of a message that has been fetched."""

    content: Kept
    route: bytes
    is_synced: bool  # written by mbsync or offlineimap
    is_digest: bool


def source_of(address: str, folder: str) -> str:
    """How the journal names a folder of a mailbox."""
    return f"{address}/{folder}".encode(errors="backslashreplace").decode()
