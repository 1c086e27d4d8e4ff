"""What a run is asked to do, and what it reports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, NamedTuple, Protocol

from nbspam.mail.identity import MessageSummary
from nbspam.mailboxes import Folder
from nbspam.mailboxes.roles import Roles
from nbspam.sorting.readiness import Readiness
from nbspam.util.grouping import Progress

if TYPE_CHECKING:
    from nbspam.api.refitting import Refit


class Settings(NamedTuple):
    """The options of `nbspam sort`."""

    inbox: Sequence[str] = ()
    junk: str | None = None
    ignore: Sequence[str] = ()
    trust: Sequence[str] = ()
    settle: float = 72  # In hours.
    newest: int = 10_000
    dry_run: bool = False
    learn_only: bool = False
    undo: bool = False
    jobs: int | None = None
    suspects: str | None = None
    suspect_cutoff: float = 0.5
    spam_cutoff: float | None = None  # In place of the model's own.
    spam_folder: Sequence[str] = ()
    second_opinion: bool = True  # Whether mail that was delivered to Junk may come out.
    move_read: bool = False  # Whether mail that is already read when first seen counts as unread.
    digest: bool = False
    digest_days: float = 7  # The longest that a suspect waits for a digest.
    drain: bool = False  # Whether suspects that a digest has listed move on to Junk.
    sweep: bool = False
    # For `setup`: count the spam that a sweep would find among this many of the inbox's messages.
    sweep_sample: int = 0
    since: float | None = None  # With `undo`, how many seconds to go back.


class Event(NamedTuple):
    """The news that a message has been learned, or has changed its folder.

    `action` is "learned", "moved" to Junk, "suspected", "restored" by --undo, or "returned" to the
    inbox because the message has turned out to be wanted.
    """

    action: str
    folder: str  # Where the message was found.
    summary: MessageSummary
    to: str | None = None
    score: float | None = None
    label: str | None = None
    rescued: bool = False
    why: str = ""  # The reason for a move, in words.
    identity: bytes = b""


class Tally:
    """The counts of what one run did. docs/sort.md explains those that `--json` prints."""

    def __init__(self) -> None:
        self.sorted_folders: list[Folder] = []  # The main inbox comes first.
        self.verdicts: Counter[str] = Counter()  # On new mail. "suspected" counts as a verdict.
        self.learned: Counter[str] = Counter()
        self.not_counted: Counter[str] = Counter()  # Learned, but excluded from training.
        self.moved = 0
        self.suspected = 0
        self.returned = 0
        self.restored = 0
        self.blocked = 0  # Of those moved.
        self.out_of_junk = 0  # Of those suspected or returned.
        self.rescued = 0
        self.trusted = 0
        self.unreadable = 0
        self.arrived = 0  # Of those judged, how many were delivered since the last run.
        self.arrived_read = 0  # Of those that arrived, how many were already read.
        self.swept = 0  # How many messages a sweep has judged.
        self.old_spam = 0  # How many of a sample a sweep would move as near-certain spam.
        self.digested = 0  # Suspects that a new digest lists.
        self.would_suspect = 0  # Mail that would have been suspects, had there been a folder.
        self.spared_by_mark = 0  # Spam that a "not junk" mark kept out of Junk.
        self.set_aside = 0  # Training examples that were newly excluded as label noise.
        self.withdrawn = 0  # Training examples from folders whose role has changed.
        self.would_make = ""  # In a dry run, the folder for suspects, if it does not exist yet.
        self.refitted = False
        self.readiness: Readiness | None = None  # An idle run that nobody watches leaves it out.
        self.had_work = False

    @property
    def lacks(self) -> dict[str, int]:
        """How many more messages of each label the model needs before it can score any."""
        return self.readiness.lacks if self.readiness else {}

    @property
    def advice(self) -> str:
        """What to tell the user if the model is still learning, or else nothing."""
        return self.readiness.advice() if self.readiness and self.readiness.is_learning else ""


class Listener(Protocol):
    """Whatever shows a run to the user."""

    is_watched: bool  # A person is waiting for an answer, even if there is no news.

    def found(self, folders: Roles) -> None:
        """Receive the folders' roles, in the first run on a mailbox. Later runs give notes."""

    def event(self, event: Event) -> None:
        """Receive something that has been done, or in a dry run would have been."""

    def note(self, text: str) -> None:
        """Receive a remark for the user."""

    def progress(self, label: str, total: int) -> AbstractContextManager[Progress]:
        """Show a long step. Yields a function to call with each further number of messages."""

    def trained(self, refit: "Refit", readiness: Readiness) -> None:
        """Receive the result of the model's first fit."""


class Reporter:
    """Keeps a run's tally, and passes its news to the listener."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.tally = Tally()
        self._held: list[Event | str] | None = None

    def tell(self, news: Event | str) -> None:
        """Pass on an event or a note: at once, or else at the end of a `holding` block."""
        if self._held is not None:
            self._held.append(news)
        elif isinstance(news, Event):
            self.listener.event(news)
        else:
            self.listener.note(news)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Hold news back until a block has ended well.

        Around a transaction, this ensures that only what was committed is reported, and that a
        slow reader of our output cannot keep the journal locked.
        """
        outer = self._held
        held: list[Event | str] = []
        self._held = held
        try:
            yield
        finally:
            self._held = outer
        for news in held:
            self.tell(news)
