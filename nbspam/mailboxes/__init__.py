"""A Maildir or an IMAP account behind one small interface: list, fetch, move."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntFlag
from typing import NamedTuple, Protocol

from nbspam.errors import NbspamError, TryAgainError, UnavailableError, UsageError
from nbspam.mail.message import MAX_MESSAGE_BYTES

# As much as the tokenizer reads, plus room for the carriage returns that it does not count.
MAX_FETCH_BYTES = MAX_MESSAGE_BYTES * 17 // 16
# nbspam marks each message that it moves with the destination, and marks its own digests. A copy of
# nbspam on another machine can then tell these from the user's moves. The mark is an IMAP keyword,
# or in a Maildir part of the file's name.
OWN_MARKS = {place: f"nbspam-{place}" for place in ("inbox", "suspects", "junk", "digest")}
PROTON_PARENT = "Folders"  # Proton Bridge allows new folders only inside this one


class Folder(NamedTuple):
    """One folder of a mailbox."""

    name: str  # The full name, as a mail program shows it.
    path: tuple[str, ...]  # The names of its parent folders, and then its own.
    uses: frozenset[str] = frozenset()  # Special-use flags (RFC 6154), such as "junk".


class Listed(NamedTuple):
    """The metadata of a message, which is available without fetching its content."""

    key: str  # Identifies the message within its folder.
    arrived: float  # When it was delivered. A move does not change this.
    placed: float  # It entered this folder no later than this time.
    size: int
    sent_to: str | None  # If nbspam moved it, the destination: a key of `OWN_MARKS`.


class Marks(IntFlag):
    """A message's flags and keywords. Journals store these values, so they must not change."""

    READ = 1  # An answered or flagged message also counts as read.
    ANSWERED = 2
    JUNK = 4
    NOT_JUNK = 8


# Keywords, in lower case. Mail programs differ in how they spell them.
KEYWORDS = dict.fromkeys(["$junk", "junk"], Marks.JUNK)
KEYWORDS |= dict.fromkeys(["$notjunk", "notjunk", "nonjunk"], Marks.NOT_JUNK)


class Listing(NamedTuple):
    """A folder's messages, leaving out those that are marked as deleted."""

    validity: str  # IMAP's UIDVALIDITY. When it changes, all earlier keys are invalid.
    marks: Mapping[str, int]  # Each key's `Marks`, as plain integers for speed.
    deleted_read: Collection[str] = ()  # The keys of read messages that are marked as deleted.
    # If not 0, the server may be showing only its newest messages, and this is the lowest key.
    oldest_shown: int = 0


class Unreadable(NamedTuple):
    """Takes the place of a message that exists but cannot be fetched."""

    reason: str


class UnknownHostError(NbspamError):
    """The server's host name does not resolve."""

    exit_code = 68


class LeftBehindError(Exception):
    """Some messages were not moved. `reasons` has the cause and the remedy for each, by its key."""

    def __init__(self, reasons: Mapping[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


class CannotMoveError(UnavailableError):
    """Mail may not be taken out of a folder. Some of it may have been copied first."""


class BadFolderError(TryAgainError):
    """One folder cannot be used just now. Its mail has not gone, and the others may be fine."""

    def __init__(self, cause: str, folder: Folder, remedy: str = "try again") -> None:
        super().__init__(cause, remedy)
        self.folder = folder


class SlowDownError(TryAgainError):
    """The server is refusing requests for now. `seconds` is the wait that it asks for, or 0."""

    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause, "try again")
        self.seconds = seconds


class InsecureError(NbspamError):
    """The server cannot be trusted with the password."""

    exit_code = 76


class LoginRefusedError(NbspamError):
    """The server does not accept the password or token, or has shut the account."""

    exit_code = 77


class Mailbox(Protocol):
    """Folders of mail, which can be listed, read and moved between.

    Keys refer to the folder's last listing, and a message that has gone since then is skipped.
    A method that takes a folder raises `BadFolderError` if only that folder is at fault.
    """

    address: str  # The canonical path or URL, however the user wrote it.
    user: str  # The login name, which is empty for a Maildir.

    def folders(self) -> list[Folder]:
        """Return every folder that can hold mail."""

    def create(self, name: str) -> Folder:
        """Create and subscribe to a folder, unless it exists. Slashes in `name` separate levels."""

    def stamp(self, folder: Folder) -> str | None:
        """Return a cheap value that changes whenever the listing would, or None if unknown."""

    def listing(self, folder: Folder) -> Listing:
        """Return the keys and marks of the messages that the folder holds now."""

    def describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        """Yield each message's metadata. A message whose date is unavailable is skipped."""

    def fetch(
        self, folder: Folder, keys: Sequence[str], head_only: bool = False
    ) -> Iterator[tuple[str, bytes | Unreadable]]:
        """Yield each key and its message, up to `MAX_FETCH_BYTES`, without marking it as read."""

    def check_can_move(self) -> None:
        """Raise `UnavailableError` if the mailbox has no safe way to move a message."""

    def flagged(self, folder: Folder) -> set[str]:
        """Return the keys of the messages that the user has flagged, or starred."""

    def move(
        self, folder: Folder, keys: Sequence[str], target: Folder, place: str, if_unread: bool
    ) -> None:
        """Move messages with their flags and arrival dates, and mark them as sent to `place`.

        With `if_unread`, a message that has been read in the meantime stays where it is. Raises
        `CannotMoveError` if the originals may not be removed, and `LeftBehindError` if all have
        been moved but some that a move would have harmed.
        """

    def finish_move(self, folder: Folder, key: str, target: Folder, copy_key: str) -> None:
        """Remove the original of a move that was interrupted after it had made its copy.

        Raises `CannotMoveError` if the original may not be removed.
        """

    def append(self, folder: Folder, raw: bytes) -> None:
        """Deliver a new, unread message, marked as a digest where marks can be kept."""

    def wait(self, inbox: Folder, *busy: Folder) -> None:
        """Block until something may have changed, for a minute at most.

        The `busy` folders are checked more often than the others.
        """

    def close(self) -> None:
        """Close any connection."""


def levels_of(name: str) -> list[str]:
    """Split the name of a new folder into levels. Raises `UsageError` if the name is unsafe.

    >>> levels_of("Mail/Suspects")
    ['Mail', 'Suspects']
    """
    levels = name.strip("/").split("/")
    if not name.isprintable() or any(not level.strip() or level[0] == "." for level in levels):
        raise UsageError(
            f"cannot make a folder named {name!r}", "give a plain name, as Suspects is"
        )
    return levels


def combined(marks: Iterable[int]) -> int:
    """Combine a message's marks into one integer. JUNK and NOT_JUNK cancel each other.

    >>> combined([Marks.READ, Marks.JUNK, Marks.NOT_JUNK]) == Marks.READ
    True
    """
    total = sum(set(marks))
    contradiction = Marks.JUNK | Marks.NOT_JUNK
    if total & contradiction == contradiction:
        total &= ~contradiction
    return int(total)
