"""One pass over some inputs: how they are to be read, and what it comes across."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import NbspamError, UsageError

# Why something was skipped, said of one and of several.
Reason = tuple[str, str]
DELETED = ("message that is marked as deleted", "messages that are marked as deleted")
DIGEST = ("digest from nbspam", "digests from nbspam")
GONE = ("message that left its folder during the run", "messages that left during the run")
NOT_MAIL = ("file that is not mail", "files that are not mail")
UNLABELLED = ("mail file outside the label folders", "mail files outside the label folders")


class Item(NamedTuple):
    """One message on its way in."""

    source: str
    label: str  # may be empty
    data: bytes | str | Callable[[], bytes]  # the content, or a function that reads it when wanted

    @property
    def content(self) -> bytes | str:
        """Raw mail as bytes, or a bare body as text."""
        return self.data() if callable(self.data) else self.data

    @property
    def size(self) -> int:
        """How much it holds in memory."""
        return 0 if callable(self.data) else len(self.data)


class InputCount(NamedTuple):
    """How many messages an input gave. `label` is empty if it was given without one."""

    input: str
    label: str
    messages: int


class Scan:
    """How to read some inputs, and afterwards what there is to tell the user about them.

    `known_labels` are those of the model at hand. `learning`, which `need_labels` implies, takes
    spam out of SpamAssassin's report and lets nothing but mail and text through. What cannot be
    read raises an error, unless there is an `on_error` to tell of it.
    """

    def __init__(
        self,
        need_labels: bool = False,
        known_labels: Collection[str] = (),
        learning: bool = False,
        allow_empty: bool = False,
        on_error: Callable[[NbspamError], None] | None = None,
    ) -> None:
        self.need_labels, self.learning = need_labels, learning or need_labels
        self.known_labels, self.allow_empty, self.on_error = known_labels, allow_empty, on_error
        self.counts: list[InputCount] = []
        self.paths: list[str] = []  # the inputs that are files or folders
        self.messages = self.failures = 0  # so far, in all inputs
        self.mailboxes: set[str] = set()  # each folder and mbox that was read
        self.ham_mailboxes: list[str] = []
        self.gmail_spam_as_ham = 0
        self.skipped: Counter[Reason] = Counter()
        self._first_skipped: dict[Reason, str] = {}
        self._remarks: list[str] = []

    @cached_property
    def real_paths(self) -> frozenset[str]:
        return frozenset(map(os.path.realpath, self.paths))

    def fail(self, error: NbspamError) -> None:
        """Deal with something that cannot be read. If this returns, the rest is to be read."""
        if not self.on_error or isinstance(error, UsageError):
            raise error
        self.failures += 1
        self.on_error(error)

    @contextmanager
    def reading(self, mailboxes: list[str], label: str) -> Iterator[None]:
        """Record that the messages given meanwhile come from these folders or mbox files."""
        before = self.messages
        yield
        self.mailboxes.update(mailboxes)
        if label == labels.HAM and self.messages > before:
            self.ham_mailboxes += mailboxes

    def skip(self, reason: Reason, source: str) -> None:
        """Record that something was passed over."""
        self.skipped[reason] += 1
        self._first_skipped.setdefault(reason, source)

    def read_as_one(self, name: str, remedy: str) -> None:
        """Record that what looks like an mbox was taken for a message that quotes others."""
        remark = f"{name} looks like an mbox of several messages, and was read as one; {remedy}"
        self._remarks = self._remarks or [remark]

    def notes(self) -> list[str]:
        """A line for each kind of thing that was skipped or is in doubt."""
        return self._remarks + [
            f"skipped 1 {reason[0]}: {self._first_skipped[reason]}"
            if count == 1
            else f"skipped {count:,} {reason[1]}, such as {self._first_skipped[reason]}"
            for reason, count in self.skipped.items()
        ]
