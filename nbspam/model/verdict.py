"""From a tokenized message to its verdict. Every command and every method goes through `decide`.

1. The model scores the message's features.
2. The model's corrections, and then those of one user, may shift that score.
3. The cut-offs turn the score into a verdict.
4. An allow or block rule may replace the verdict. It leaves the score as it is.

The GTUBE test message is spam, whatever these steps give.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from nbspam.labels import SPAM, UNSURE
from nbspam.mail.headers import Fields
from nbspam.model import gtube
from nbspam.model.calibration import Cutoffs, probability
from nbspam.model.corrections import Ruling, Shift, Traits, shifts
from nbspam.model.origin import Origin, origin_of
from nbspam.model.scoring import Result, Scorer
from nbspam.tokenizer import Features


class Tokenized(NamedTuple):
    """All that a verdict depends on in one message."""

    features: Features
    # The header fields, for the allow and block rules. With None no rule applies.
    fields: Fields | None = None
    # The sender and list, for the corrections. With None they are read from `fields`, if needed.
    origin: Origin | None = None


class Decision(NamedTuple):
    """A message's result, and what corrections added to the log odds of its score."""

    result: Result
    shifts: Sequence[Shift]


class UsersRulings(Protocol):
    """One user's corrections, such as `store.user_corrections.UserCorrections`."""

    def ruling(self, message: Traits, log_odds: float, site: Scorer) -> Ruling | None: ...


def decide(
    scorer: Scorer,
    messages: Sequence[Tokenized],
    cutoffs: Cutoffs,
    user: UsersRulings | None = None,
) -> list[Decision]:
    """Return the decision of `scorer`'s model on each message, with any `user`'s corrections.

    >>> import nbspam
    >>> model = nbspam.train(nbspam.Inputs(["data/sample/labelled"]), k=0.1).classifier.model
    >>> model.sender_rules = {"@shop.example": "block"}
    >>> parsed = model.tokenizer.parse(b"From: news@shop.example\\n\\nSee you at lunch.")
    >>> message = Tokenized(model.tokenizer.features(parsed), parsed.fields)
    >>> [decision] = decide(Scorer(model), [message], model.cutoffs)
    >>> decision.result.verdict, decision.result.entry
    ('spam', 'block @shop.example')
    """
    model = scorer.model
    has_corrections = bool(model.corrections or user)
    assessments = scorer.assess_all([message.features for message in messages])
    decisions = []
    for message, assessment in zip(messages, assessments, strict=True):
        label, log_odds, posteriors, score_log_odds, is_informative, other_label = assessment
        applied: Sequence[Shift] = ()
        verdict, score = UNSURE, None
        if score_log_odds is None:  # The model has no label named spam.
            verdict = label or UNSURE
        else:
            if has_corrections:
                applied = _corrections_for(message, score_log_odds, scorer, cutoffs, user)
                correction = sum(shift.log_odds for shift in applied)
                score_log_odds += correction
                is_informative = is_informative or correction != 0
            score = probability(score_log_odds)
            if scorer.ready and is_informative:
                if score >= cutoffs.spam:
                    verdict = SPAM
                elif score < cutoffs.ham:
                    verdict = other_label or UNSURE
        result = Result(verdict, score, label, log_odds, posteriors)

        if gtube.is_gtube(message.features):
            result = gtube.as_spam(result)
        elif message.fields and model.sender_rules:
            from nbspam.model import sender_rules  # Imported here to speed up a cold start.

            result = sender_rules.applied(model.sender_rules, message.fields, result, model.counts)
        decisions.append(Decision(result, applied))
    return decisions


def _corrections_for(
    message: Tokenized, log_odds: float, scorer: Scorer, cutoffs: Cutoffs, user: UsersRulings | None
) -> list[Shift]:
    """Return what the model's corrections, and then the user's, add to a message's log odds."""
    traits = Traits.of(message.features, message.origin or origin_of(message.fields or {}))
    models_ruling = scorer.model.corrections.ruling(traits, log_odds)
    users_ruling = user.ruling(traits, log_odds, scorer) if user else None
    return shifts(models_ruling, users_ruling, log_odds, cutoffs)
