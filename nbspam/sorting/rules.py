"""What a copy teaches. A lesson is deliberate only if we saw the user do it; all else is implied.

Providers, mail programs and other copies of nbspam move and mark mail too. If their mistakes
counted as the user's word, each one would breed more. docs/sort.md has these rules in words.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import JUNKED, KEPT, SORTED, UNUSED, Came, Copy, Sign
from nbspam.sorting.reasons import Why
from nbspam.store.records import SORT, TRAIN, LatestLabel
from nbspam.util.times import DAY

RECENT = 30 * DAY  # older mail is not judged
# People delete receipts and newsletters unread too, and nearly all of those score below this.
LEAST_DOUBTED_SCORE = 0.1
# New mail that something else put in Junk is learned only if the model leans the same way.
_LEAST_AGREEING_SCORE = 0.5
_BY_SCORE_ALONE = (Why.HAM, Why.UNSURE, Why.SUSPECT, Why.LIKE_JUNKED)


class ToLearn(NamedTuple):
    """A lesson to give. An implied one counts only while the model does not dispute it."""

    label: str
    implicit: bool = False


LESSONS = {
    Sign.JUNKED: ToLearn(SPAM),
    **dict.fromkeys([Sign.IN_JUNK, Sign.CAUGHT, Sign.DELETED], ToLearn(SPAM, implicit=True)),
    **dict.fromkeys([Sign.RESCUED, Sign.ANSWERED], ToLearn(HAM)),
    **dict.fromkeys([Sign.READ, Sign.FILED], ToLearn(HAM, implicit=True)),
}


def sign_of(copy: Copy, others: Sequence[Copy] = ()) -> Sign | None:
    """What a copy teaches now, beside the other copies of its message."""
    if copy.is_moving or copy.role in UNUSED or copy.came == Came.DIGEST:
        return None
    if copy.gone:
        return Sign.DELETED if _was_doubted(copy) and _is_deleted_unread(copy, others) else None
    if copy.role == Role.SENT:
        return Sign.SENT
    if copy.word == SPAM:
        return Sign.JUNKED
    if copy.role in JUNKED:
        if copy.why == Why.BLOCKED:  # it need not look like spam
            return None
        if copy.why == Why.LEFT_IN_JUNK and (copy.score or 0) < _LEAST_AGREEING_SCORE:
            return None
        return Sign.CAUGHT if copy.came == Came.BY_SORT else Sign.IN_JUNK
    live = [other for other in others if not other.gone and other.role != Role.ALL]
    if copy.role == Role.ALL and (live or not _was_opened(copy, others)):
        return None  # it only shows what another folder holds, or what was deleted from one
    in_junk = [other for other in live if other.role in JUNKED]
    if copy.word == HAM and not in_junk:  # a copy out of Junk is a rescue once the original goes
        return Sign.RESCUED
    if copy.role == Role.ALL and any(other.role not in KEPT for other in others):
        return None
    if copy.marks & Marks.ANSWERED and not any(other.word == SPAM for other in in_junk):
        return Sign.ANSWERED
    if copy.role == Role.SUSPECTS:
        return None
    if copy.marks & Marks.JUNK:
        return Sign.IN_JUNK
    if copy.role == Role.INBOX:
        return Sign.READ if copy.marks & Marks.READ else None
    return Sign.FILED


def must_settle(copy: Copy, sign: Sign | None) -> bool:
    """Whether a lesson waits some days, so that the user has time to put a mistake right."""
    return sign == Sign.CAUGHT or (copy.role == Role.INBOX and sign in (Sign.READ, Sign.ANSWERED))


def is_withdrawn(copy: Copy, sign: Sign | None) -> bool:
    """Whether a message that was taken for spam no longer gives any cause, now that it has `sign`.

    To be emptied out of Junk changes nothing, and a deliberate lesson takes the old one's place.
    """
    if copy.taught not in (Sign.IN_JUNK, Sign.CAUGHT, Sign.DELETED) or copy.is_moving:
        return False
    if copy.gone:
        return copy.taught == Sign.DELETED and not sign
    return sign in (None, Sign.READ, Sign.FILED)


def lesson(copy: Copy, sign: Sign, known: LatestLabel | None) -> ToLearn | None:
    """What to learn from a sign, given the journal's last word on the message."""
    teach = LESSONS[sign]
    if not known:
        return teach
    # `learn` and `forget` outrank a folder, until the user next junks or rescues the message.
    if known.by not in (SORT, TRAIN) and not (copy.word and copy.placed > known.time):
        return None
    is_wanted = known.label not in (None, SPAM)
    if teach.label == SPAM:
        return None if teach.implicit and is_wanted and not known.is_excluded else teach
    # A finer label than ham stays.
    return teach._replace(label=known.label) if is_wanted and known.label else teach


def is_new(copy: Copy, now: float) -> bool:
    """Whether it is still to be judged. Some phones mark all new mail as read at once."""
    has_just_come = copy.came == Came.DELIVERED and copy.role == Role.INBOX
    return (
        copy.role in SORTED
        and copy.came in (Came.DELIVERED, Came.BACKLOG)
        and (has_just_come or not copy.was_opened)
        and not (copy.why or copy.word or copy.gone or copy.is_moving)
        and not copy.marks & Marks.ANSWERED
        and copy.arrived >= now - RECENT
    )


def _was_doubted(copy: Copy) -> bool:
    is_doubtful = copy.why in _BY_SCORE_ALONE and (copy.score or 0) >= LEAST_DOUBTED_SCORE
    return copy.role == Role.SUSPECTS or (copy.role == Role.INBOX and is_doubtful)


def _is_deleted_unread(copy: Copy, others: Sequence[Copy]) -> bool:
    """Whether a copy went unread for good. On Gmail, one left in All Mail may be archived."""
    outlived_in = {other.role for other in others if not other.gone or other.gone > copy.gone}
    return (
        copy.key is not None  # to lose a whole folder says nothing of each message
        and outlived_in in (set(), {Role.TRASH}, {Role.TRASH, Role.ALL})
        and not _was_opened(copy, others)
    )


def _was_opened(copy: Copy, others: Sequence[Copy]) -> bool:
    """Whether any copy of a message was read. It may have been read and moved between two runs."""
    return any(each.was_opened for each in (copy, *others))
