"""What a run is asked to do, and what it tells of its work."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Protocol

from nbspam.mail.identity import MessageSummary
from nbspam.mailboxes import Folder
from nbspam.mailboxes.roles import Roles
from nbspam.util.grouping import Progress

if TYPE_CHECKING:
    from nbspam.api.refitting import Refit


class Settings(NamedTuple):
    """The options of `nbspam sort`."""

    inbox: Sequence[str] = ()
    junk: str | None = None
    ignore: Sequence[str] = ()
    trust: Sequence[str] = ()
    settle: float = 72  # hours
    newest: int = 10_000
    dry_run: bool = False
    learn_only: bool = False
    undo: bool = False
    jobs: int | None = None
    suspects: str | None = None
    suspect_cutoff: float = 0.5
    spam_cutoff: float | None = None  # in place of the model's own
    spam_folder: Sequence[str] = ()
    second_opinion: bool = True  # whether mail that was delivered to Junk may come out
    move_read: bool = False  # whether mail that is first seen already read counts as unread
    digest: bool = False
    since: float | None = None  # with `undo`, how many seconds back to go


class Event(NamedTuple):
    """News that a message was "learned", or has changed its folder.

    It was then "moved" to Junk, "suspected", "restored" by --undo, or "returned" to the inbox
    because it has turned out to be wanted.
    """

    action: str
    folder: str  # where it was found
    summary: MessageSummary
    to: str | None = None
    score: float | None = None
    label: str | None = None
    rescued: bool = False
    why: str = ""  # it was moved, in words
    identity: bytes = b""


class Tally:
    """What one run did."""

    def __init__(self, sorted_folders: list[Folder]) -> None:
        self.sorted_folders = sorted_folders  # the main inbox first
        self.verdicts: Counter[str] = Counter()  # on new mail; "suspected" counts as one
        self.learned: Counter[str] = Counter()
        self.not_counted: Counter[str] = Counter()  # of those, what was set aside
        self.moved = self.rescued = self.restored = self.trusted = self.unreadable = 0
        self.suspected = self.returned = 0
        self.blocked = 0  # of those moved
        self.out_of_junk = 0  # of those suspected or returned
        self.arrived = self.arrived_read = 0  # of those judged, what came since the last run
        self.digested = 0  # suspects listed in a new digest
        self.would_suspect = 0  # of the unsure, if there were a folder for them
        self.set_aside = 0  # lessons that the model disputes, and so does not count
        self.withdrawn = 0  # lessons of folders whose role has changed
        self.refitted = False
        self.lacks: dict[str, int] = {}  # of each label, before the model is ready
        self.had_work = False


class Listener(Protocol):
    """Whoever shows a run to the user."""

    is_watched: bool  # a person is waiting for an answer, even if there is no news

    def found(self, folders: Roles) -> None:
        """Hear of the folders, in the first run on a mailbox. Later runs give notes instead."""

    def event(self, event: Event) -> None:
        """Hear of something that has been done, or in a dry run would have been."""

    def note(self, text: str) -> None:
        """Hear a remark for the user."""

    def progress(self, label: str, total: int) -> AbstractContextManager[Progress]:
        """A long step. Yields a function to call with each further number of messages."""

    def trained(self, refit: "Refit") -> None:
        """The model has been fitted for the first time."""
