"""Where a message belongs. Who sent it limits where it may go, and its score decides within that.

Losing a friend's letter costs far more than one spam. Spam through a genuine service is then
missed once, until the user junks it.
"""

from collections.abc import Callable
from typing import NamedTuple

from nbspam.labels import SPAM, UNSURE
from nbspam.mailboxes.roles import Role
from nbspam.sorting.reasons import Why
from nbspam.sorting.rules import LEAST_DOUBTED_SCORE

# Mail that was delivered to Junk is offered to the user if it scores less than this.
_SURELY_HAM = 0.05


class Opinion(NamedTuple):
    """What the model says of a message."""

    verdict: str
    score: float
    is_corrected: bool  # whether a correction had a part in that


class Decision(NamedTuple):
    """A place, and the reason for it."""

    place: Role
    why: Why


def of_new_mail(
    opinion: Opinion, suspect_cutoff: float, limit: Callable[[], Decision | None]
) -> Decision:
    """Where new mail belongs. `limit` gives the worst place for it, unless that is Junk."""
    if opinion.verdict == SPAM:
        by_score = Decision(Role.JUNK, Why.LIKE_JUNKED if opinion.is_corrected else Why.SPAM)
    elif opinion.score >= suspect_cutoff:
        by_score = Decision(Role.SUSPECTS, Why.LIKE_JUNKED if opinion.is_corrected else Why.SUSPECT)
    elif opinion.is_corrected and opinion.score < 1 / 2:
        by_score = Decision(Role.INBOX, Why.LIKE_RESCUED)
    else:
        by_score = Decision(Role.INBOX, Why.UNSURE if opinion.verdict == UNSURE else Why.HAM)
    if by_score.place == Role.INBOX and opinion.score < LEAST_DOUBTED_SCORE:
        return by_score
    worst = limit()
    if worst and (worst.place == Role.INBOX or by_score.place == Role.JUNK):
        return worst
    return by_score


def of_mail_in_junk(opinion: Opinion, has_standing: Callable[[], bool]) -> Decision:
    """Where mail that was delivered to Junk belongs.

    The provider may know of a hacked account that we do not, so it is at best a suspect.
    """
    if opinion.verdict not in (SPAM, UNSURE) and opinion.score < _SURELY_HAM:
        return Decision(Role.SUSPECTS, Why.MISFILED)
    if opinion.verdict != SPAM and has_standing():
        return Decision(Role.SUSPECTS, Why.MISFILED_KNOWN)
    return Decision(Role.JUNK, Why.LEFT_IN_JUNK)
