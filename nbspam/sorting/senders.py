"""The history of one sender, summed up from what the user did with that sender's mail.

A history is made of the user's acts and never of scores. It exists to protect mail when the score
is wrong, so it must not depend on the score.
"""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from nbspam.mail.authentication import FAILED, UNCHECKED

# People junk a friend's chain letter, or the wrong message, and still want the next one.
JUNKINGS_THAT_DECIDE = 2
# A sender is regular once this many of their messages were tolerated, or this many were opened.
_TOLERATED_OF_A_REGULAR = 3
_OPENED_OF_A_REGULAR = 2
_LEAST_AUTHORS = 3


class Act(StrEnum):
    """What the user did with a message."""

    KEPT = auto()  # Answered, filed, rescued, or labelled as ham.
    OPENED = auto()  # Read in the inbox, and not junked.
    TOLERATED = auto()  # Left unread in the inbox, or deleted, and not junked.
    JUNKED = auto()
    TRAINED_AS_SPAM = auto()  # Given to `train` as spam, so perhaps not the user's own mail.


class PastMessage(NamedTuple):
    """One message from a sender. The addresses in it are salted hashes."""

    act: Act | None = None  # None until the user has done something with it.
    sequence: float = 0  # The number of the run that saw the act.
    authentication: int = UNCHECKED
    reply_to: bytes | None = None
    author: bytes | None = None  # Who wrote it, as far as that can be told from its sender.


class SenderHistory(NamedTuple):
    """What the user has done with the mail of one message's sender."""

    messages: int = 0  # How many of their messages sort has seen lately, whatever became of them.
    is_written_to: bool = False
    kept: int = 0
    opened: int = 0
    tolerated: int = 0
    junked: int = 0
    junked_in_a_row: int = 0  # Junkings since the user last did anything else with their mail.
    has_many_authors: bool = False

    @property
    def is_regular(self) -> bool:
        """Whether the user often gets this sender's mail, and mostly does not junk it."""
        not_junked = self.kept + self.opened + self.tolerated
        is_frequent = not_junked >= _TOLERATED_OF_A_REGULAR or self.opened >= _OPENED_OF_A_REGULAR
        return is_frequent and not_junked > self.junked and not self.junked_in_a_row

    @property
    def is_correspondent(self) -> bool:
        """Whether the user has written to this sender, and has not junked them twice since."""
        return self.is_written_to and self.junked_in_a_row < JUNKINGS_THAT_DECIDE

    @property
    def is_kept(self) -> bool:
        """Whether the user has kept this sender's mail, and did not junk the last."""
        return self.kept > 0 and not self.junked_in_a_row

    @property
    def is_wanted(self) -> bool:
        """Whether the user's acts show, in any of these ways, that this sender is no spammer."""
        return self.is_correspondent or self.is_kept or self.is_regular


def summarise(
    message: PastMessage,
    acts: Sequence[PastMessage],
    latest: Sequence[PastMessage] = (),
    written: float = 0,
) -> SenderHistory:
    """Sum up a sender's history, as it bears on one message.

    `acts` are the sender's messages that the user has acted on, and `latest` are their newest
    messages of any kind. `written` is the run that last saw the user write to them, or 0.

    >>> kept, junked = PastMessage(Act.KEPT, sequence=1), PastMessage(Act.JUNKED, sequence=2)
    >>> history = summarise(PastMessage(), [kept, junked, junked])
    >>> history.kept, history.junked_in_a_row, history.is_wanted
    (1, 2, False)
    """
    if message.authentication == FAILED:  # Anyone could have sent it.
        return SenderHistory(len(latest))
    # Junking a forgery says nothing about mail that is better authenticated than it was.
    spam = [
        past
        for past in acts
        if past.act in (Act.JUNKED, Act.TRAINED_AS_SPAM)
        and past.authentication >= message.authentication
    ]
    others = [past for past in acts if past.act in (Act.KEPT, Act.OPENED, Act.TOLERATED)]
    has_many_authors = _has_many_authors(latest)
    if has_many_authors:
        # One author's spam does not count against another. But an address that carries more spam
        # than other mail protects nobody.
        if len(spam) > len(others):
            others = [past for past in others if past.author == message.author]
        spam = [past for past in spam if past.author == message.author]

    last_other = max([written, *(past.sequence for past in others)])
    in_a_row = sum(past.act == Act.JUNKED and past.sequence > last_other for past in spam)
    if spam and not last_other:  # Only `train` has spoken for them, and its mail has no order.
        in_a_row = max(in_a_row, 1)
    counts = Counter(past.act for past in others)
    return SenderHistory(
        messages=len(latest),
        is_written_to=bool(written),
        kept=counts[Act.KEPT],
        opened=counts[Act.OPENED],
        tolerated=counts[Act.TOLERATED],
        junked=len(spam),
        junked_in_a_row=in_a_row,
        has_many_authors=has_many_authors,
    )


def _has_many_authors(latest: Sequence[PastMessage]) -> bool:
    """Whether an address carries many people's mail, as a contact form's or a code host's does.

    Both Reply-To and the author must keep changing. Newsletters change either one alone: they sign
    each issue with another name, or put a tracking code in Reply-To.
    """
    known = [past for past in latest if past.reply_to]
    reply_addresses = {past.reply_to for past in known}
    authors = {past.author for past in known}
    keeps_changing = len(reply_addresses) >= max(_LEAST_AUTHORS, len(known) / 4)
    return keeps_changing and len(authors) >= _LEAST_AUTHORS
