"""How far the model's scores can be trusted with a mailbox.

A model whose ham is all older than its spam learns to tell old mail from new, and then calls new
wanted mail spam. Cross-validation cannot show that, unless it includes enough recent ham.
"""

import time
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from nbspam.labels import SPAM
from nbspam.mail.identity import MessageSummary
from nbspam.mailboxes.roles import Role
from nbspam.model.readiness import lacking
from nbspam.util.times import DAY

if TYPE_CHECKING:
    from nbspam.store.journal import Journal

# Ham is recent if it is at most this much older than the median spam.
_SAME_PERIOD = 90 * DAY
_SPAM_DATES_SAMPLED = 200

_HOW_TO_HELP = "Read or file the mail that you want, and put spam in Junk; it will start by itself."


class Readiness(NamedTuple):
    """What the model has yet to learn before its scores may move mail.

    >>> readiness = Readiness(lacks={}, ham=5000, recent_ham=50)
    >>> readiness.needed_for_suspects, readiness.needed_for_junk, readiness.worst_place.value
    (30, 100, 'suspects')
    """

    lacks: dict[str, int]  # How many more of each label it needs before it can score at all.
    ham: int = 0
    recent_ham: int = 0  # Counted no further than is needed for Junk.

    @property
    def needed_for_suspects(self) -> int:
        """How much recent ham it takes to pick out suspects: a tenth of the ham, within bounds."""
        return min(max(self.ham // 10, 10), 30)

    @property
    def needed_for_junk(self) -> int:
        """How much recent ham it takes to send mail to Junk: half of the ham, within bounds."""
        return min(max(self.ham // 2, 30), 100)

    @property
    def worst_place(self) -> Role:
        """The furthest from the inbox that a score may send a message."""
        if self.lacks or self.recent_ham < self.needed_for_suspects:
            return Role.INBOX
        return Role.SUSPECTS if self.recent_ham < self.needed_for_junk else Role.JUNK

    @property
    def is_learning(self) -> bool:
        """Whether a score may not yet send a message to Junk."""
        return self.worst_place != Role.JUNK

    def advice(self) -> str:
        """Say what is held back while the model is learning, and what the user can do about it."""
        if self.lacks:
            needs = " and ".join(f"{count} more {label}" for label, count in self.lacks.items())
            return f"The model is not ready, so nothing is judged: it needs {needs}. {_HOW_TO_HELP}"
        if self.worst_place == Role.INBOX:
            effect = "nothing is moved by its score"
            needs = f"{self.needed_for_suspects} to pick out suspects"
            needs += f" and {self.needed_for_junk} to use Junk"
        else:
            effect = "nothing goes to Junk by its score"
            needs = str(self.needed_for_junk)
        return (
            f"The model is still learning, so {effect}: it has {self.recent_ham} wanted messages "
            f"from the same months as your spam, and needs {needs}. {_HOW_TO_HELP}"
        )


def readiness_of(
    journal: "Journal", fitted_up_to: int | None = None, without: Collection[bytes] = ()
) -> Readiness:
    """Return the readiness of the model that is made from a journal.

    With `fitted_up_to`, which is a row id, ham that was learned after that row does not count as
    recent, since the last fit has not been validated on it. The messages whose identities are in
    `without` do not count at all.
    """
    messages = dict(journal.messages())
    for identity in without:
        for example in journal.copies(identity):
            if not example.excluded:
                messages[example.label] -= 1
    if lacks := lacking(messages):
        return Readiness(lacks)
    ham = sum(messages.values()) - messages[SPAM]
    needed = Readiness({}, ham).needed_for_junk
    start = _start_of_period(journal)
    # A label that has been corrected since the fit is a new row, but keeps its row of features.
    last_row = journal.last_row_id if fitted_up_to is None else fitted_up_to
    recent = 0
    for date in _dates(journal, without, "label != ? AND features <= ?", SPAM, last_row):
        sent = MessageSummary(date=date).sent()
        if not sent or sent.timestamp() >= start:  # Undated mail cannot teach the model a period.
            recent += 1
            if recent == needed:
                break
    return Readiness({}, ham, recent)


def _start_of_period(journal: "Journal") -> float:
    """Return the time from which ham counts as recent. Spam often forges its date."""
    dates = _dates(journal, (), "label = ?", SPAM)
    sample = dates[:: len(dates) // _SPAM_DATES_SAMPLED + 1]
    moments = (MessageSummary(date=date).sent() for date in sample)
    now = time.time()
    times = sorted(min(moment.timestamp(), now) for moment in moments if moment)
    if len(times) <= len(sample) / 2:
        return -float("inf")
    return times[len(times) // 2] - _SAME_PERIOD


def _dates(
    journal: "Journal", without: Collection[bytes], where: str, *values: object
) -> list[str]:
    """Return the Date fields of some counted training examples, the last learned first."""
    counted = "SELECT identity, date FROM lessons WHERE ended IS NULL AND NOT aside"
    rows = journal.execute(f"{counted} AND {where}", values)
    return [date for identity, date in rows if identity not in without][::-1]
