"""The actions that the planners return, and that `apply` carries out."""

from typing import NamedTuple

from nbspam.mail.identity import MessageSummary
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Copy, Feedback, Judgement, KnownFolder
from nbspam.sorting.reasons import Why
from nbspam.sorting.senders import Act
from nbspam.store.judged import Kept
from nbspam.store.records import MessageRecord


class RecordAct(NamedTuple):
    """Put what the user did with a message in its sender's history. None takes an act back."""

    copy: Copy
    act: Act | None


class Learn(NamedTuple):
    """Add a message to the training examples."""

    copy: Copy
    record: MessageRecord
    feedback: Feedback
    label: str
    implicit: bool


class Unlearn(NamedTuple):
    """Take back the implicit feedback that a message gave."""

    copy: Copy


class NoteRescue(NamedTuple):
    """Count a rescue, and switch off any block rule that covers the message."""

    copy: Copy
    content: Kept


class MarkHandled(NamedTuple):
    """Record that a copy's last change has been acted on."""

    copy: Copy
    feedback: Feedback | None


class UpdateReview(NamedTuple):
    """Change what `nbspam review` says about a message. A field that is None stays as it is."""

    copy: Copy
    place: str | None = None
    why: Why | None = None


class RecordJudgement(NamedTuple):
    """Record why a copy stays where it is."""

    copy: Copy
    judgement: Judgement


class AddToReview(NamedTuple):
    """Keep a judged message for `nbspam review`, and count it in the run's summary."""

    copy: Copy
    content: Kept
    judgement: Judgement
    outcome: str  # As in `Judged.verdict`.
    rule: str = ""  # The allow or block rule that decided, or "".
    is_new: bool = False  # Whether it is new mail in the inbox, which the summary counts.
    lacks_folder: bool = False  # Whether it would have been a suspect, had there been a folder.


class Move(NamedTuple):
    """Move a message to the inbox, the suspects or Junk."""

    copy: Copy
    record: MessageRecord
    target: Role
    judgement: Judgement


class ReportMove(NamedTuple):
    """Tell the user that a move has arrived."""

    original: Copy
    record: MessageRecord


class MarkUndoable(NamedTuple):
    """Make a run the one that --undo takes back."""

    run: float


class ForgetOriginal(NamedTuple):
    """Forget the copy that a finished move left."""

    original: Copy


class KeepOriginal(NamedTuple):
    """Remember the original of a move that was cut off, since it may have yet to be removed."""

    original: Copy
    is_unreported: bool


class FinishMove(NamedTuple):
    """Remove the original of a move that was cut off, provided that its copy is still there."""

    original: Copy
    arrived: Copy | None
    unreported: MessageRecord | None  # The message, if the user has not been told of the move.


class CancelMove(NamedTuple):
    """Give up a move that was recorded but never made."""

    copy: Copy
    why: Why | None  # What the copy's judgement becomes. With None it is new again.


class DigestLine(NamedTuple):
    """What a digest says about one suspect."""

    copy: Copy
    id: str
    summary: MessageSummary
    score: float
    is_near_certain: bool = False  # Whether it is almost surely spam.


class AddDigest(NamedTuple):
    """Put a list of new suspects in the inbox."""

    lines: list[DigestLine]  # The least like spam first.
    others: int  # How many more suspects are waiting unread.


class MarkListed(NamedTuple):
    """Record that a digest from the time `sent` lists some suspects, or that it has been read."""

    copies: list[Copy]
    sent: float


class SetRole(NamedTuple):
    """Record a folder's role. `known` is the folder as it was, unless it is new."""

    name: str
    role: Role
    known: KnownFolder | None
    starts_afresh: bool  # Whether to forget the folder's mail, and what was learned from it.
    note: str  # For the user, or "".


Action = (
    RecordAct
    | Learn
    | Unlearn
    | NoteRescue
    | MarkHandled
    | UpdateReview
    | RecordJudgement
    | AddToReview
    | Move
    | ReportMove
    | MarkUndoable
    | ForgetOriginal
    | KeepOriginal
    | FinishMove
    | CancelMove
    | AddDigest
    | MarkListed
    | SetRole
)
