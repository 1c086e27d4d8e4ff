"""The state of one pass over the inputs: how to read them, and what was found on the way."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import NbspamError, UsageError


class SkipReason(NamedTuple):
    """Why something was skipped, in the words of the note that reports it."""

    singular: str
    plural: str


DELETED = SkipReason("message that is marked as deleted", "messages that are marked as deleted")
DIGEST = SkipReason("digest from nbspam", "digests from nbspam")
GONE = SkipReason(
    "message that left its folder during the run", "messages that left during the run"
)
NOT_MAIL = SkipReason("file that is not mail", "files that are not mail")
UNLABELLED = SkipReason(
    "mail file outside the label folders", "mail files outside the label folders"
)


class RowSource(str):
    """The source of a table's row, which also carries what joins a result back to that row.

    It is a string, so that it passes unchanged through everything that handles sources.
    """

    index_label: Hashable = None  # the row's label in the index of a DataFrame or Series
    cells: Mapping[str, object] = MappingProxyType({})  # the cells that the scan keeps, by column

    @classmethod
    def with_index_label(cls, index_label: Hashable) -> "RowSource":
        """Return the source for a row of a DataFrame or Series, such as "row 7"."""
        source = cls(f"row {index_label}")
        source.index_label = index_label
        return source

    @classmethod
    def with_cells(cls, text: str, cells: Mapping[str, object]) -> "RowSource":
        """Return the source `text`, carrying some of its row's cells."""
        source = cls(text)
        source.cells = cells
        return source


class Item(NamedTuple):
    """One message from an input, not yet parsed."""

    source: str  # where it came from, such as "inbox.mbox:12"
    label: str  # empty if the message has no label
    data: bytes | str | Callable[[], bytes]  # the content, or a function that reads it later

    @property
    def content(self) -> bytes | str:
        """Raw mail as bytes, or a bare text as a string."""
        return self.data() if callable(self.data) else self.data

    @property
    def size(self) -> int:
        """The length of the content that is already in memory."""
        return 0 if callable(self.data) else len(self.data)


class MessageBatch(NamedTuple):
    """The messages of consecutive rows of a table, as three lists of one length."""

    sources: Sequence[str]
    labels: Sequence[str]
    contents: Sequence[bytes | str]

    def items(self) -> Iterator[Item]:
        """Return an `Item` for each row."""
        return map(Item, self.sources, self.labels, self.contents)


class InputCount(NamedTuple):
    """How many messages an input gave. `label` is empty if it was given without one."""

    input: str
    label: str
    messages: int


class Scan:
    """The settings for one pass over the inputs, and a log of what that pass found.

    Parameters
    ----------
    need_labels : bool
        Every message must have a label. This implies `learning`.
    known_labels : collection of str
        The labels of the model in use. They decide whether 0 and 1 stand for ham and spam.
    learning : bool
        The messages will be learned. Spam is then taken out of SpamAssassin's report, and files
        that are neither mail nor text are skipped or refused.
    allow_empty : bool
        An input with no messages is not an error.
    on_error : callable, optional
        Receives the error for each input that cannot be read, after which reading goes on.
        Without it, the first such error is raised.
    keep_columns : sequence of str
        The columns of a table whose cells each row's `RowSource` should carry.
    keep_all_columns : bool
        Each row's `RowSource` should carry all its cells.
    expect_one_message : bool
        An input is a table only if its name or a column option says so. This is for callers that
        pass on a stranger's text, whose content must not decide how it is read.
    """

    def __init__(
        self,
        need_labels: bool = False,
        known_labels: Collection[str] = (),
        learning: bool = False,
        allow_empty: bool = False,
        on_error: Callable[[NbspamError], None] | None = None,
        keep_columns: Sequence[str] = (),
        keep_all_columns: bool = False,
        expect_one_message: bool = False,
    ) -> None:
        self.need_labels = need_labels
        self.known_labels = known_labels
        self.learning = learning or need_labels
        self.allow_empty = allow_empty
        self.on_error = on_error
        self.keep_columns = keep_columns
        self.keep_all_columns = keep_all_columns
        self.expect_one_message = expect_one_message

        self.counts: list[InputCount] = []
        self.paths: list[str] = []  # the inputs that are files or folders
        self.messages = 0  # read so far, from all inputs
        self.failures = 0  # errors passed to `on_error` so far
        self.mailboxes: set[str] = set()  # each folder and mbox that was read
        self.ham_mailboxes: list[str] = []  # those of them that gave ham
        self.gmail_spam_as_ham = 0  # messages given as ham that Gmail had labelled Spam
        self.skipped: Counter[SkipReason] = Counter()
        self._first_skipped: dict[SkipReason, str] = {}
        self._mbox_note = ""
        self._notes: list[str] = []

    @property
    def keeps_columns(self) -> bool:
        """Whether any of a table's cells are to be carried along with its rows."""
        return bool(self.keep_columns) or self.keep_all_columns

    @cached_property
    def real_paths(self) -> frozenset[str]:
        """The paths of the inputs, with symbolic links resolved."""
        return frozenset(os.path.realpath(path) for path in self.paths)

    def fail(self, error: NbspamError) -> None:
        """Pass an error to `on_error`. Raise it if there is no handler, or it is a `UsageError`."""
        if not self.on_error or isinstance(error, UsageError):
            raise error
        self.failures += 1
        self.on_error(error)

    @contextmanager
    def reading(self, mailboxes: list[str], label: str) -> Iterator[None]:
        """Record that the messages read in the `with` block come from these mailboxes."""
        messages_before = self.messages
        yield
        self.mailboxes.update(mailboxes)
        if label == labels.HAM and self.messages > messages_before:
            self.ham_mailboxes += mailboxes

    def skip(self, reason: SkipReason, source: str) -> None:
        """Record that a file or message was skipped."""
        self.skipped[reason] += 1
        self._first_skipped.setdefault(reason, source)

    def add_note(self, note: str) -> None:
        """Record a line to tell the user."""
        self._notes.append(note)

    def note_mbox_read_as_one(self, name: str, remedy: str) -> None:
        """Record that an input that looks like an mbox was read as one message.

        Only the first such input gets a note.
        """
        if not self._mbox_note:
            self._mbox_note = (
                f"{name} looks like an mbox of several messages, and was read as one; {remedy}"
            )

    def notes(self) -> list[str]:
        """Return lines for the user about how the inputs were read, and what was skipped."""
        notes = list(self._notes)
        if self._mbox_note:
            notes.append(self._mbox_note)
        for reason, count in self.skipped.items():
            example = self._first_skipped[reason]
            if count == 1:
                notes.append(f"skipped 1 {reason.singular}: {example}")
            else:
                notes.append(f"skipped {count:,} {reason.plural}, such as {example}")
        return notes
