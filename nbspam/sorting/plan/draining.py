"""Which suspects move on to Junk with --drain, once the user has had time to rescue them."""

from nbspam.labels import SPAM
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Copy, Judgement
from nbspam.sorting.plan import placing
from nbspam.sorting.plan.actions import Action, AddToReview, Move, RecordJudgement
from nbspam.sorting.plan.placing import NEAR_CERTAIN, Case
from nbspam.sorting.plan.policy import Policy
from nbspam.sorting.reasons import Why
from nbspam.util.times import DAY

WAIT = 14 * DAY  # From the digest that listed a suspect.


def is_worth_judging(copy: Copy, has_news: bool) -> bool:
    """Whether to score a suspect whose wait is over. An idle run should load no model."""
    return has_news or placing.is_near_certain(copy.judgement)


def plan_draining(case: Case, policy: Policy) -> list[Action]:
    """Plan to move a suspect to Junk, if it scores high and only its score has kept it out."""
    copy, opinion = case.copy, case.opinion
    if not opinion:
        return []
    as_spam = case._replace(opinion=opinion._replace(verdict=SPAM))
    decision = placing.decide_afresh(as_spam, policy)
    if not decision:
        return []
    if decision.place == Role.JUNK and opinion.score >= NEAR_CERTAIN:
        judgement = Judgement(Why.DRAINED, opinion.score)
        return [
            AddToReview(copy, case.content, judgement, outcome=SPAM),
            Move(copy, case.content.record, Role.JUNK, judgement),
        ]
    if not placing.is_near_certain(copy.judgement):
        return []
    # Its old judgement is out of date, and would have every idle run score it again.
    why = copy.judgement.why if decision.place == Role.JUNK else decision.why
    return [RecordJudgement(copy, Judgement(why, opinion.score))]
