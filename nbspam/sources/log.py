"""What a read of the inputs came across, for the user to be told."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from nbspam import labels

# Why something was skipped, said of one and of several.
Reason = tuple[str, str]
DELETED = ("message that is marked as deleted", "messages that are marked as deleted")
DIGEST = ("digest from nbspam", "digests from nbspam")
GONE = ("message that left its folder during the run", "messages that left during the run")
NOT_MAIL = ("file that is not mail", "files that are not mail")
UNLABELLED = ("mail file outside the label folders", "mail files outside the label folders")


class InputCount(NamedTuple):
    """How many messages an input gave. `label` is empty if it was given without one."""

    input: str
    label: str
    messages: int


class ReadLog:
    """Give one to `read`, and look at it afterwards."""

    def __init__(self) -> None:
        self.counts: list[InputCount] = []
        self.paths: list[str] = []  # the inputs that are files or folders
        self.messages = 0  # so far, from all inputs
        self.mailboxes: set[str] = set()  # each folder and mbox that was read
        self.ham_mailboxes: list[str] = []
        self.gmail_spam_as_ham = 0
        self._remarks: list[str] = []
        self._skipped: Counter[Reason] = Counter()
        self._first_skipped: dict[Reason, str] = {}

    @property
    def deleted(self) -> int:
        """How many messages were skipped as deleted."""
        return self._skipped[DELETED]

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
        self._skipped[reason] += 1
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
            for reason, count in self._skipped.items()
        ]
