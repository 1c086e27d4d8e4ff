"""Where a message belongs.

In order of precedence: the user's label for this very message, allow and block rules, the sender's
history, and the score with its corrections. Losing a friend's letter costs far more than missing a
spam, so spam that comes through a wanted sender is missed once, until the user junks it.
"""

from typing import NamedTuple

from nbspam.labels import SPAM, UNSURE
from nbspam.mail.authentication import FAILED, PASSED, UNCHECKED
from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.model.sender_rules import ALLOW
from nbspam.sorting.copies import Arrival, Copy, Judgement
from nbspam.sorting.plan.actions import Action, AddToReview, Move, RecordJudgement
from nbspam.sorting.plan.policy import Policy
from nbspam.sorting.reasons import Why
from nbspam.sorting.senders import JUNKINGS_THAT_DECIDE, SenderHistory
from nbspam.store.judged import Kept

# Mail that was delivered to Junk is offered to the user if it scores less than this.
_SURELY_HAM = 0.05
# Below this score, mail stays in the inbox without needing its sender's history as the reason.
_LEAST_DOUBTED_SCORE = 0.1
# A suspect with this score is almost surely spam. Unfamiliar mail scores at most 0.88.
NEAR_CERTAIN = 0.9
# What is learned later may change these decisions. The rest stand, unless a rule says otherwise.
_IN_DOUBT = (
    Why.UNSURE,
    Why.SUSPECT,
    Why.LIKE_JUNKED,
    Why.KEPT,
    Why.KEPT_UNCHECKED,
    Why.REGULAR,
    Why.REGULAR_UNCHECKED,
    Why.OPENED,
    Why.LEARNING,
    Why.MARKED_NOT_JUNK,
    Why.FOREIGN,
)


class Opinion(NamedTuple):
    """What the model says about a message."""

    verdict: str
    score: float
    is_corrected: bool = False  # Whether a correction had a part in the score.
    is_foreign: bool = False  # Whether it scores high, and no ham was in its language.


class Case(NamedTuple):
    """A copy that is to be judged, with the facts that decide where it belongs."""

    copy: Copy
    content: Kept
    opinion: Opinion | None  # None until the model can score.
    sender: SenderHistory = SenderHistory()
    authentication: int = UNCHECKED
    is_bounce: bool = False  # It is the bounce of a message in Sent.
    is_reply: bool = False  # It is a reply to a message in Sent.
    label: str | None = None  # The label that the user has explicitly given this message.
    rule: str = ""  # The text of the allow or block rule that covers it.
    rule_kind: str | None = None


class Decision(NamedTuple):
    """A place, and the reason for it."""

    place: Role
    why: Why


def is_worth_judging(copy: Copy, policy: Policy) -> bool:
    """Whether new mail is worth fetching. While no score can move it, one look is enough."""
    can_be_decided = (
        policy.can_score if copy.role == Role.JUNK else policy.worst_place != Role.INBOX
    )
    return can_be_decided or copy.found == policy.this_run


def is_in_doubt(copy: Copy, recent_since: float) -> bool:
    """Whether a copy is judged again when something has been learned."""
    is_waiting = copy.role != Role.JUNK and not copy.was_opened
    return is_waiting and copy.judgement.why in _IN_DOUBT and copy.arrived >= recent_since


def is_near_certain(judgement: Judgement) -> bool:
    """Whether a suspect is almost surely spam: it scores high, and nothing else speaks for it."""
    is_by_score = judgement.why in (Why.SUSPECT, Why.LIKE_JUNKED)
    return is_by_score and (judgement.score or 0) >= NEAR_CERTAIN


def obeys_new_rules(copy: Copy) -> bool:
    """Whether a copy is judged again when the allow and block rules have changed."""
    return copy.role != Role.INBOX or bool(copy.judgement.why and not copy.was_opened)


def plan_placing(case: Case, policy: Policy) -> list[Action]:
    """Plan to record the decision on a copy, and to move it if it belongs elsewhere."""
    decision = decide(case, policy)
    if not decision:
        return []
    # The spam in Junk is learned first, and may show that the rest there is more of the same.
    if policy.is_first_pass and decision.place != Role.JUNK:
        return []
    copy, opinion = case.copy, case.opinion
    is_new = copy.is_new(policy.recent_since)
    has_no_folder = decision.place == Role.SUSPECTS and not policy.has_suspects_folder
    # A score that wavers around the cut-off must not send a message to and fro.
    place = copy.role if has_no_folder or decision.why == Why.UNSURE else decision.place
    judgement = Judgement(decision.why, opinion.score if opinion else None)

    actions: list[Action] = []
    if place != copy.role or (is_new and place != Role.JUNK):
        actions.append(
            AddToReview(
                copy=copy,
                content=case.content,
                judgement=judgement,
                outcome=outcome_of(opinion.verdict if opinion else UNSURE, decision.why, place),
                rule=case.rule if decision.why in (Why.ALLOWED, Why.BLOCKED) else "",
                is_new=is_new and copy.role != Role.JUNK,
                lacks_folder=has_no_folder and place == Role.INBOX,
            )
        )
    if place != copy.role:
        actions.append(Move(copy, case.content.record, place, judgement))
    elif is_new or is_in_doubt(copy, policy.recent_since):
        actions.append(RecordJudgement(copy, judgement))
    return actions


def decide(case: Case, policy: Policy) -> Decision | None:
    """Return where a copy belongs, or None if there is nothing to decide, or not yet."""
    copy = case.copy
    if copy.role == Role.JUNK:
        return _second_opinion(case, policy)
    is_new = copy.is_new(policy.recent_since)
    decision = decide_afresh(case, policy)
    if not decision or decision.why in (Why.TAUGHT, Why.ALLOWED):
        return decision
    if decision.why == Why.BLOCKED and (is_new or not copy.was_opened):
        return decision
    if not (is_new or is_in_doubt(copy, policy.recent_since)):
        return None
    if copy.was_opened and decision.place != Role.INBOX:
        return Decision(Role.INBOX, Why.ALREADY_READ)
    if policy.settings.digest and copy.role == Role.SUSPECTS and decision.place == Role.JUNK:
        # That is where a digest tells the user to look.
        return Decision(Role.SUSPECTS, Why.SUSPECT)
    return decision


def decide_afresh(case: Case, policy: Policy) -> Decision | None:
    """Return where a copy would belong if it were new and unread, or None if nothing can say."""
    if case.label not in (None, SPAM):  # If another copy was rescued, this one need not follow it.
        return Decision(case.copy.role, Why.TAUGHT)
    if case.rule_kind == ALLOW:
        return Decision(Role.INBOX, Why.ALLOWED)
    if case.rule_kind:
        return Decision(Role.JUNK, Why.BLOCKED)
    decision = _by_history_and_score(case, policy)
    if decision and decision.place == Role.JUNK and Marks.NOT_JUNK in case.copy.marks:
        return Decision(Role.SUSPECTS, Why.MARKED_NOT_JUNK)
    return decision


def _by_history_and_score(case: Case, policy: Policy) -> Decision | None:
    opinion, protection = case.opinion, protection_of(case)
    if not protection and _is_junked_sender(case.sender):
        return Decision(Role.JUNK, Why.JUNKED_SENDER)
    if not opinion or policy.worst_place == Role.INBOX:
        return None
    by_score = _by_score(opinion, policy.settings.suspect_cutoff)
    if by_score.place == Role.INBOX and opinion.score < _LEAST_DOUBTED_SCORE:
        return by_score
    if protection and (protection.place == Role.INBOX or by_score.place == Role.JUNK):
        return protection
    if by_score.place != Role.JUNK:
        return by_score
    # Without a folder for suspects this would be the inbox, which one opened spam must not earn.
    if case.sender.opened > case.sender.junked and policy.has_suspects_folder:
        return Decision(Role.SUSPECTS, Why.OPENED)
    if case.authentication == PASSED and opinion.is_foreign:
        return Decision(Role.SUSPECTS, Why.FOREIGN)
    if policy.worst_place != Role.JUNK:
        return Decision(Role.SUSPECTS, Why.LEARNING)
    return by_score


def protection_of(case: Case) -> Decision | None:
    """Return the worst place that the sender's history lets a score send a message to, if any."""
    sender = case.sender
    if case.authentication == FAILED:
        return None
    if case.is_bounce:
        return Decision(Role.INBOX, Why.BOUNCE)
    if sender.is_correspondent:
        return Decision(Role.INBOX, Why.WRITTEN_TO)
    if case.is_reply and sender.junked_in_a_row < JUNKINGS_THAT_DECIDE:
        return Decision(Role.INBOX, Why.REPLY)
    if not (sender.is_kept or sender.is_regular):
        return None
    if case.authentication == PASSED:
        return Decision(Role.INBOX, Why.KEPT if sender.is_kept else Why.REGULAR)
    return Decision(Role.SUSPECTS, Why.KEPT_UNCHECKED if sender.is_kept else Why.REGULAR_UNCHECKED)


def _is_junked_sender(sender: SenderHistory) -> bool:
    """Whether a sender's mail goes to Junk whatever it scores.

    That is never so for someone whom the user has written to: the junked mail may have been
    forged, or sent by a virus.
    """
    return sender.junked_in_a_row >= JUNKINGS_THAT_DECIDE and not sender.is_written_to


def _by_score(opinion: Opinion, suspect_cutoff: float) -> Decision:
    if opinion.verdict == SPAM:
        return Decision(Role.JUNK, Why.LIKE_JUNKED if opinion.is_corrected else Why.SPAM)
    if opinion.score >= suspect_cutoff:
        return Decision(Role.SUSPECTS, Why.LIKE_JUNKED if opinion.is_corrected else Why.SUSPECT)
    if opinion.is_corrected and opinion.score < 0.5:
        return Decision(Role.INBOX, Why.LIKE_RESCUED)
    return Decision(Role.INBOX, Why.UNSURE if opinion.verdict == UNSURE else Why.HAM)


def _second_opinion(case: Case, policy: Policy) -> Decision | None:
    """Return where mail in Junk belongs.

    The provider may know of a hacked account that we do not, so without an allow rule such mail
    is at best a suspect.
    """
    copy, opinion = case.copy, case.opinion
    may_leave = policy.settings.second_opinion and case.label != SPAM
    if case.rule_kind == ALLOW and (may_leave or copy.arrival == Arrival.BY_SORT):
        return Decision(Role.INBOX, Why.ALLOWED)
    if not opinion or not copy.is_new(policy.recent_since):
        return None
    stays = Decision(Role.JUNK, Why.LEFT_IN_JUNK)
    is_ruled_out = case.rule_kind or case.authentication == FAILED or _is_junked_sender(case.sender)
    if not may_leave or is_ruled_out or opinion.verdict == SPAM:
        return stays
    is_like_ham = opinion.verdict != UNSURE and opinion.score < _SURELY_HAM
    if is_like_ham and policy.worst_place != Role.INBOX:
        return Decision(Role.SUSPECTS, Why.MISFILED)
    if protection_of(case):
        return Decision(Role.SUSPECTS, Why.MISFILED_KNOWN)
    return stays


def outcome_of(verdict: str, why: Why, place: Role) -> str:
    """Return the one word that `review` gives for what became of a message."""
    if why == Why.BLOCKED:
        return "blocked"
    if place == Role.SUSPECTS:
        return "suspected"
    if place == Role.JUNK:
        return SPAM
    return "trusted" if verdict == SPAM and why != Why.ALREADY_READ else verdict
