"""A Maildir or an IMAP account behind one small interface: list, fetch, move."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntFlag
from typing import NamedTuple, Protocol

from nbspam.errors import NbspamError, TryAgainError, UnavailableError, UsageError
from nbspam.mail.message import MAX_MESSAGE_BYTES

# All that the tokenizer reads, with room for the carriage returns that it does not count.
MAX_FETCH_BYTES = MAX_MESSAGE_BYTES * 17 // 16
# A message that we move is marked with its new place, so that nbspam on another machine can tell.
# A digest is marked as one.
OWN_MARKS = {place: f"nbspam-{place}" for place in ("inbox", "suspects", "junk", "digest")}
PROTON_PARENT = "Folders"  # Proton Bridge allows new folders only inside this one


class Folder(NamedTuple):
    """One folder of a mailbox."""

    name: str  # as the user knows it
    path: tuple[str, ...]  # its own name, after those of the folders above it
    uses: frozenset[str] = frozenset()  # special-use flags, such as "junk"


class Listed(NamedTuple):
    """What a folder says of a message, without the message being read."""

    key: str  # names it within its folder
    arrived: float  # a move keeps this
    placed: float  # it came to the folder no later than this
    size: int
    sent_to: str | None  # the place in `OWN_MARKS` whose mark it bears


class Marks(IntFlag):
    """What a folder says of a message. Journals hold these bits."""

    READ = 1  # or answered, or flagged
    ANSWERED = 2
    JUNK = 4
    NOT_JUNK = 8


# Keywords, in lower case. Mail programs differ in how they spell them.
KEYWORDS = dict.fromkeys(["$junk", "junk"], Marks.JUNK)
KEYWORDS |= dict.fromkeys(["$notjunk", "notjunk", "nonjunk"], Marks.NOT_JUNK)


class Listing(NamedTuple):
    """A folder's messages, but for those marked deleted."""

    validity: str  # when this changes, old keys mean nothing
    marks: Mapping[str, int]  # by key; as plain numbers, which are far quicker than `Marks`
    deleted_read: Collection[str] = ()  # marked deleted, so not among the keys, and not unread
    # If not 0, the server may be showing only its newest messages, and this is the lowest key.
    oldest_shown: int = 0


class Unreadable(NamedTuple):
    """Stands for a message that is there, but cannot be had."""

    reason: str


class UnknownHostError(NbspamError):
    """No server has that name."""

    exit_code = 68


class CannotMoveError(UnavailableError):
    """Mail may not be taken out of a folder. Some of it may have been copied first."""


class BadFolderError(TryAgainError):
    """One folder cannot be used just now. Its mail has not gone, and the others may be fine."""

    def __init__(self, cause: str, folder: Folder, remedy: str = "try again") -> None:
        super().__init__(cause, remedy)
        self.folder = folder


class SlowDownError(TryAgainError):
    """The server wants to be left alone, for `seconds` if it has said how long."""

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

    Keys refer to the folder's last listing. A message that has gone since is passed over.
    Whatever takes a folder raises `BadFolderError` if the fault lies with that folder alone.
    """

    address: str  # in one spelling, however the user wrote it
    user: str  # who logs in, if anyone

    def folders(self) -> list[Folder]:
        """Every folder that can hold mail."""

    def create(self, name: str) -> Folder:
        """Make and subscribe a folder, unless it is there. A slash divides its levels."""

    def stamp(self, folder: Folder) -> str | None:
        """A cheap value that changes whenever the listing would. None if it cannot tell."""

    def listing(self, folder: Folder) -> Listing:
        """What the folder holds now."""

    def describe(self, folder: Folder, keys: Sequence[str]) -> Iterator[Listed]:
        """Each message's dates, size and mark. A message whose date cannot be had is left out."""

    def fetch(
        self, folder: Folder, keys: Sequence[str], head_only: bool = False
    ) -> Iterator[tuple[str, bytes | Unreadable]]:
        """Messages by key, cut off where the tokenizer would stop. None is marked as read."""

    def check_can_move(self) -> None:
        """Raise if no safe move exists."""

    def move(
        self, folder: Folder, keys: Sequence[str], target: Folder, place: str, if_unread: bool
    ) -> None:
        """Move messages with their flags and arrival dates, and mark them as sent to `place`.

        May raise `CannotMoveError`.
        """

    def finish_move(self, folder: Folder, key: str, target: Folder, copy_key: str) -> None:
        """Remove the original of a move that was cut off after it had made its copy.

        Raises `CannotMoveError` if it will not go.
        """

    def append(self, folder: Folder, raw: bytes) -> None:
        """Deliver a new, unread message, marked as a digest where marks can be kept."""

    def wait(self, inbox: Folder, *busy: Folder) -> None:
        """Return when there may be news, or within a minute. `busy` folders are checked most."""

    def close(self) -> None:
        """Let go of the mailbox."""


def levels_of(name: str) -> list[str]:
    """The levels of a name for a new folder, which slashes divide."""
    levels = name.strip("/").split("/")
    if not name.isprintable() or any(not level.strip() or level[0] == "." for level in levels):
        raise UsageError(
            f"cannot make a folder named {name!r}", "give a plain name, as Suspects is"
        )
    return levels


def combined(marks: Iterable[int]) -> int:
    """A message's marks as one number. To be marked both as junk and as not junk is neither."""
    total, both = sum(set(marks)), Marks.JUNK | Marks.NOT_JUNK
    return int(total & ~both if total & both == both else total)
