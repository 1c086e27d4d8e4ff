"""What to learn from a copy, and what it adds to its sender's history.

Feedback is explicit only if we saw the user give it. Providers, mail programs and other copies of
nbspam move and mark mail too, and if their mistakes counted as the user's, each would breed more.
docs/sort.md has these rules in words.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mail.authentication import PASSED
from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import DOUBTED, JUNKED, KEPT, UNUSED, Arrival, Copy, Feedback
from nbspam.sorting.plan.actions import (
    Action,
    Learn,
    MarkHandled,
    NoteRescue,
    RecordAct,
    Unlearn,
    UpdateReview,
)
from nbspam.sorting.plan.policy import Policy
from nbspam.sorting.reasons import Why
from nbspam.sorting.senders import Act, PastMessage, SenderHistory
from nbspam.store.judged import Kept
from nbspam.store.records import SORT, TRAIN, LatestLabel
from nbspam.util.times import DAY, HOUR

LABELS = {
    Feedback.JUNKED: SPAM,
    Feedback.IN_JUNK: SPAM,
    Feedback.CAUGHT: SPAM,
    Feedback.DELETED: SPAM,
    Feedback.RESCUED: HAM,
    Feedback.ANSWERED: HAM,
    Feedback.READ: HAM,
    Feedback.FILED: HAM,
    Feedback.TOLERATED: HAM,
}
_EXPLICIT = (Feedback.JUNKED, Feedback.RESCUED, Feedback.ANSWERED)
_IMPLICIT_SPAM = (Feedback.IN_JUNK, Feedback.CAUGHT, Feedback.DELETED)
_IMPLICIT_HAM = (Feedback.READ, Feedback.FILED, Feedback.TOLERATED)
_WEAK_ACTS = (None, Act.OPENED, Act.TOLERATED)

# What another filter put in Junk is learned only if the model leans the same way.
_LEAST_AGREEING_SCORE = 0.5
_LEAST_DOUBTED_SCORE = 0.1
# A sender with this many messages in the mailbox may be a newsletter that was misfiled.
_MANY_MESSAGES = 3
# While a folder is out of sight, a message that seems deleted is waited for this long.
_WAIT_FOR_MISSING = 3 * DAY


class Change(NamedTuple):
    """A copy that is new or has changed, with the facts that decide what it teaches."""

    copy: Copy
    others: Sequence[Copy] = ()  # The other copies of its message.
    sender: SenderHistory = SenderHistory()
    recorded: PastMessage | None = None  # What the history says of this message so far.
    is_dismissed: bool = False  # The user sent its sender only automatic replies, or "unsubscribe".
    # These are known only once the message has been fetched, or found in the journal.
    content: Kept | None = None
    score: float | None = None
    is_from_list: bool = False
    label: LatestLabel | None = None  # The journal's last word on the message.
    label_run: float = 0  # The run that first saw that label, if `learn` or `forget` gave it.


def feedback_of(copy: Copy, others: Sequence[Copy] = ()) -> Feedback | None:
    """Return what a copy's place and marks say, beside the other copies of its message."""
    if copy.is_moving or copy.role in UNUSED or copy.arrival == Arrival.DIGEST:
        return None
    if copy.gone:
        return _feedback_of_deletion(copy, others)
    if copy.role == Role.SENT:
        return Feedback.SENT
    if copy.user_label == SPAM:
        return Feedback.JUNKED
    if copy.role in JUNKED:
        # Blocked mail need not look like spam, and the user may never have seen a drained suspect.
        if copy.judgement.why in (Why.BLOCKED, Why.DRAINED):
            return None
        return Feedback.CAUGHT if copy.arrival == Arrival.BY_SORT else Feedback.IN_JUNK
    live = [other for other in others if not other.gone and other.role != Role.ALL]
    if copy.role == Role.ALL and (live or not _was_opened(copy, others)):
        return None  # It only shows what another folder holds, or what was deleted from one.
    in_junk = [other for other in live if other.role in JUNKED]
    if copy.user_label == HAM and not in_junk:  # A copy out of Junk counts once the original goes.
        return Feedback.RESCUED
    if copy.role == Role.ALL and any(other.role not in KEPT for other in others):
        return None
    if Marks.ANSWERED in copy.marks and not any(other.user_label == SPAM for other in in_junk):
        return Feedback.ANSWERED
    if copy.role == Role.SUSPECTS:
        return None
    if Marks.JUNK in copy.marks:
        return Feedback.IN_JUNK
    if copy.role != Role.INBOX:
        return Feedback.FILED
    if Marks.READ in copy.marks:
        return Feedback.READ
    return None if in_junk else Feedback.TOLERATED


def _feedback_of_deletion(copy: Copy, others: Sequence[Copy]) -> Feedback | None:
    if copy.key is None:  # To lose a whole folder says nothing about each message.
        return None
    # On Gmail, a message that is left in All Mail alone may have been archived.
    outlived_in = {other.role for other in others if not other.gone or other.gone > copy.gone}
    if outlived_in not in (set(), {Role.TRASH}, {Role.TRASH, Role.ALL}):
        return None
    if copy.role == Role.SUSPECTS and not _was_opened(copy, others):
        return Feedback.DELETED
    is_plain = not copy.user_label and not copy.marks & (Marks.JUNK | Marks.ANSWERED)
    if copy.role == Role.INBOX and is_plain and copy.handled.feedback != Feedback.READ:
        return Feedback.TOLERATED
    return None


def _was_opened(copy: Copy, others: Sequence[Copy]) -> bool:
    """Whether any copy of a message was read. It may have been read and moved between two runs."""
    return copy.was_opened or any(other.was_opened for other in others)


def plan_history(change: Change, policy: Policy) -> list[Action]:
    """Plan what a change adds to its sender's history. No score has a part in this."""
    copy, recorded = change.copy, change.recorded
    feedback = feedback_of(copy, change.others)
    # For a move that `learn` asked for, the label that it gave is the act.
    if not recorded or copy.judgement.why == Why.ASKED or _must_wait(copy, feedback, policy):
        return []
    act = _act_of(change, feedback)
    if act == recorded.act:
        return []
    if act not in _WEAK_ACTS:
        is_latest = recorded.act in _WEAK_ACTS or copy.acted >= recorded.sequence
        return [RecordAct(copy, act)] if is_latest else []
    # Mail that sort has since taken out of the inbox is no longer being tolerated there.
    has_left = copy.role in DOUBTED and not copy.gone
    return [RecordAct(copy, act)] if recorded.act in _WEAK_ACTS and (act or has_left) else []


def _act_of(change: Change, feedback: Feedback | None) -> Act | None:
    if feedback == Feedback.JUNKED:
        return Act.JUNKED
    if feedback == Feedback.RESCUED:
        return Act.KEPT
    if feedback == Feedback.ANSWERED:
        return None if change.is_dismissed else Act.KEPT
    if feedback == Feedback.FILED:
        # On Gmail, deleting a message from the inbox can look the same as archiving it.
        return Act.OPENED if change.copy.role == Role.ALL else Act.KEPT
    if feedback in (Feedback.READ, Feedback.TOLERATED):
        return Act.OPENED if _was_opened(change.copy, change.others) else Act.TOLERATED
    if feedback == Feedback.DELETED:
        return Act.TOLERATED
    return None


def can_wait(copy: Copy, policy: Policy) -> bool:
    """Whether a copy is sure to wait, so that no more facts need be gathered about it yet."""
    if copy.gone or copy.handled.feedback in _IMPLICIT_SPAM:
        return False
    if policy.is_first_pass and not policy.can_score and needs_score(copy):
        return True
    return _must_wait(copy, feedback_of(copy), policy)


def needs_sender(change: Change) -> bool:
    """Whether what `plan_learning` makes of a change depends on the sender's history."""
    return feedback_of(change.copy, change.others) in (*_IMPLICIT_SPAM, Feedback.TOLERATED)


def needs_content(change: Change, policy: Policy) -> bool:
    """Whether `plan_learning` needs the message itself, which is fetched only if so."""
    feedback = _believed(change)
    is_news = feedback in LABELS and feedback != change.copy.handled.feedback
    return is_news and not _must_wait(change.copy, feedback, policy)


def needs_score(copy: Copy) -> bool:
    """Whether a copy is one that another filter may have put in Junk by mistake.

    New mail that is first seen in Junk already read is not, since the user has seen it there.
    """
    is_in_junk = copy.role == Role.JUNK and feedback_of(copy) == Feedback.IN_JUNK
    return is_in_junk and not (copy.was_opened and copy.arrival == Arrival.DELIVERED)


def plan_learning(change: Change, policy: Policy) -> list[Action]:
    """Plan what to learn from a change. If that has to wait, a later run plans it again."""
    copy = change.copy
    feedback, done = _believed(change), copy.handled.feedback
    actions: list[Action] = []
    if _is_withdrawn(copy, feedback):
        actions.append(Unlearn(copy))
        done = None
    seen = feedback_of(copy, change.others)
    if (seen != done and _must_wait(copy, seen, policy)) or _waits_for_a_model(change, policy):
        return actions
    if _has_left_the_mailbox(change):
        actions.append(UpdateReview(copy, place="gone"))
    if feedback != done and _looks_misfiled(change):
        feedback = None
    if feedback and feedback in LABELS and feedback != done and change.content:
        actions += _learn(change, feedback, change.content, policy)
    return [*actions, MarkHandled(copy, feedback or done)]


def _believed(change: Change) -> Feedback | None:
    """Return a copy's feedback, unless it is implicit and the sender's history is against it."""
    copy = change.copy
    feedback = feedback_of(copy, change.others)
    if feedback == Feedback.TOLERATED and not change.sender.is_regular:
        # People leave and delete spam too.
        is_doubtful = (copy.judgement.score or 0) >= _LEAST_DOUBTED_SCORE
        is_deleted_unread = copy.gone and not _was_opened(copy, change.others)
        feedback = Feedback.DELETED if is_doubtful and is_deleted_unread else None
    if feedback == Feedback.DELETED and _may_be_a_newsletter(change):
        return None
    if feedback in _IMPLICIT_SPAM and change.sender.is_wanted and copy.role != Role.SPAM:
        return None
    return feedback


def _may_be_a_newsletter(change: Change) -> bool:
    """Whether a message is authenticated, or its sender has written before. Most spam is neither.

    People delete newsletters unread too. If that counted as spam, the next issue would be a suspect
    and be deleted in its turn, and the one after would go to Junk.
    """
    is_authenticated = change.recorded is not None and change.recorded.authentication == PASSED
    return is_authenticated or change.sender.messages > 1


def _looks_misfiled(change: Change) -> bool:
    is_unlike_spam = change.score is not None and change.score < _LEAST_AGREEING_SCORE
    return is_unlike_spam and needs_score(change.copy)


def _waits_for_a_model(change: Change, policy: Policy) -> bool:
    """Whether mail in Junk should first be scored by a model that is fitted without it.

    Several issues of a misfiled newsletter or mailing list would vouch for each other as spam.
    """
    is_one_of_many = change.is_from_list or change.sender.messages >= _MANY_MESSAGES
    has_no_model = policy.is_first_pass and not policy.can_score
    return has_no_model and is_one_of_many and needs_score(change.copy)


def _must_wait(copy: Copy, feedback: Feedback | None, policy: Policy) -> bool:
    """Whether it is too early to act on feedback, which the user or sort may yet overturn."""
    if not feedback:
        return False
    since = copy.handled.waiting_since or 0
    if copy.gone:
        return not policy.is_whole and since > policy.now - _WAIT_FOR_MISSING
    if copy.is_new(policy.recent_since):
        if copy.role == Role.JUNK:  # A second opinion may take it out.
            return policy.can_score and not policy.settings.learn_only
        if feedback == Feedback.TOLERATED:
            return True
    lies_in_inbox = copy.role == Role.INBOX and feedback in (*_IMPLICIT_HAM, Feedback.ANSWERED)
    if feedback != Feedback.CAUGHT and not lies_in_inbox:
        return False
    # A wait cannot have begun before the message arrived, whatever the clock said at the time.
    if copy.arrived <= policy.now:
        since = max(since, copy.arrived)
    was_just_seen = copy.found == policy.this_run and (copy.move.run or copy.judgement.why)
    has_settled = since <= policy.now - policy.settings.settle * HOUR
    return bool(policy.settings.undo or not has_settled or (was_just_seen and not copy.was_opened))


def _is_withdrawn(copy: Copy, feedback: Feedback | None) -> bool:
    """Whether a message that was learned as implicit spam no longer gives any cause for that.

    Being emptied out of Junk changes nothing, and explicit feedback replaces the old example.
    """
    if copy.handled.feedback not in _IMPLICIT_SPAM or copy.is_moving:
        return False
    if copy.gone:
        return copy.handled.feedback == Feedback.DELETED and feedback != Feedback.DELETED
    return feedback is None or feedback in _IMPLICIT_HAM


def _has_left_the_mailbox(change: Change) -> bool:
    copy = change.copy
    is_elsewhere = any(
        other.mailbox == copy.mailbox and other.role in (Role.INBOX, Role.FILED, *DOUBTED)
        for other in change.others
        if not other.gone
    )
    return bool(copy.gone) and not copy.move.target and not is_elsewhere


def _learn(change: Change, feedback: Feedback, content: Kept, policy: Policy) -> list[Action]:
    copy, known = change.copy, change.label
    actions: list[Action] = []
    if feedback == Feedback.JUNKED:
        actions.append(UpdateReview(copy, why=Why.JUNKED))
    elif feedback == Feedback.RESCUED:
        actions += [NoteRescue(copy, content), UpdateReview(copy, why=Why.RESCUED)]
    if known and _outranks_folder(known, change, policy):
        return actions

    label = LABELS[feedback]
    implicit = feedback not in _EXPLICIT or (feedback == Feedback.ANSWERED and change.is_dismissed)
    if known and known.label and known.label != SPAM:
        if label == HAM:
            label = known.label  # A finer label than ham stays.
        elif implicit and not known.is_excluded:
            return actions
    return [*actions, Learn(copy, content.record, feedback, label, implicit)]


def _outranks_folder(known: LatestLabel, change: Change, policy: Policy) -> bool:
    """Whether what `learn` or `forget` said still stands: until the next junking or rescue."""
    copy = change.copy
    if copy.judgement.why == Why.ASKED:  # We made this move, so it must not confirm the label.
        return True
    if known.by in (SORT, TRAIN):
        return False
    if not copy.user_label:
        return True
    if copy.acted != change.label_run:
        return copy.acted < change.label_run
    # One run saw both, so only the clock can order them. A time in the future is not believed.
    return copy.placed <= known.time <= max(policy.now, copy.placed) + HOUR
