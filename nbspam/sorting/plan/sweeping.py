"""Where the mail that has lain in the inbox belongs, for --sweep.

The usual rules apply, with one exception. Mail that lies in the inbox makes its sender a regular,
so a spammer who wrote three times would be protected by the very mail that is to be cleaned out.
Each sender's mail is therefore scored by a model that was trained on none of it. If most of it is
near-certain spam, its having lain there counts for nothing.
"""

from collections.abc import Sequence

from nbspam.labels import SPAM, UNSURE
from nbspam.mail.authentication import PASSED
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Judgement
from nbspam.sorting.plan import placing
from nbspam.sorting.plan.actions import Action, AddToReview, Move, Unlearn
from nbspam.sorting.plan.placing import NEAR_CERTAIN, Case, Decision
from nbspam.sorting.plan.policy import Policy
from nbspam.sorting.reasons import Why


def plan_sweep(cases: Sequence[Case], policy: Policy) -> list[Action]:
    """Plan the moves of one sender's mail in the inbox."""
    high = [case for case in cases if case.opinion and case.opinion.score >= NEAR_CERTAIN]
    is_mostly_spam = len(high) > len(cases) / 2
    actions: list[Action] = []
    for case in cases:
        decision = _decide(case, is_mostly_spam, policy)
        if not decision or decision.place == Role.INBOX:
            continue
        if decision.place == Role.JUNK or policy.has_suspects_folder:
            actions += _move(case, decision)
    return actions


def _decide(case: Case, is_mostly_spam: bool, policy: Policy) -> Decision | None:
    sender = case.sender
    if case.label == SPAM:
        return Decision(Role.JUNK, Why.JUNKED)
    if is_mostly_spam:
        case = case._replace(sender=sender._replace(opened=0, tolerated=0))
    decision = placing.decide_afresh(case, policy)
    if not decision or decision.place == Role.INBOX or decision.why == Why.BLOCKED:
        return decision
    if sender.is_wanted and not is_mostly_spam:
        return None  # This model has seen none of their mail, so some of it will look odd.
    may_be_a_newsletter = sender.is_regular and (case.authentication == PASSED or sender.opened > 1)
    if decision.place == Role.SUSPECTS or may_be_a_newsletter:
        # With this reason it is not judged again by the saved model, which has learned it as ham.
        return Decision(Role.SUSPECTS, Why.SWEPT)
    return decision


def _move(case: Case, decision: Decision) -> list[Action]:
    """Plan a move, and take back what was inferred from the message's lying in the inbox."""
    opinion = case.opinion
    copy = case.copy._replace(handled=case.copy.handled._replace(feedback=None))
    judgement = Judgement(decision.why, opinion.score if opinion else None)
    outcome = placing.outcome_of(
        opinion.verdict if opinion else UNSURE, decision.why, decision.place
    )
    rule = case.rule if decision.why == Why.BLOCKED else ""
    return [
        Unlearn(copy),
        AddToReview(copy, case.content, judgement, outcome, rule),
        Move(copy, case.content.record, decision.place, judgement),
    ]
