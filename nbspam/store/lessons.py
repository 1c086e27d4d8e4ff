"""What the journal says of a message."""

from typing import Literal, NamedTuple

from nbspam.mail.identity import Heading

Outcome = Literal["learned", "moved", "known"]

TRAIN = "train"  # the teacher of the mail that a model was trained on
SORT = "sort"


class Lesson(NamedTuple):
    """One copy of a message under one label."""

    entry: int
    identity: bytes
    features: int  # the entry that first taught it, and so stored them
    label: str
    teacher: str
    time: float
    source: str
    sender: str
    subject: str
    date: str
    origin: str  # as in a `Record`
    verdict: str | None = None  # what the model had said of it, if it was ready and was asked
    score: float | None = None
    relabelled: int = 0  # whether the message had another label before
    implied: int = 0  # whether the user only read, filed or deleted it, and meant to teach nothing
    aside: int = 0  # whether it is implied and disputed, and so is not counted
    filed: int = 0  # whether it is implied by a folder, which may be held back as a whole

    @property
    def heading(self) -> Heading:
        """Sender, subject and date."""
        return Heading(self.sender, self.subject, self.date)


class Taught(NamedTuple):
    """The last word on a message. `label` is None if that was to forget it."""

    label: str | None
    by: str
    time: float
    implied: bool = False
    is_aside: bool = False


class Said(NamedTuple):
    """What a model said of a message just before it was taught."""

    verdict: str | None = None
    score: float | None = None


NOT_ASKED = Said()
