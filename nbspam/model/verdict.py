"""From a tokenized message to its verdict. Every command and every method goes through `decide`.

1. The model scores the message's features.
2. The model's corrections, and then those of one user, may shift that score.
3. The cut-offs turn the score into a verdict.
4. An allow or block rule may replace the verdict. It leaves the score as it is.

The GTUBE test message is spam, whatever these steps give.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from nbspam.mail.headers import Fields
from nbspam.model import gtube
from nbspam.model.calibration import Cutoffs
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
    shifts: list[Shift]


class UsersRulings(Protocol):
    """One user's corrections, such as `store.user_corrections.UserCorrections`."""

    def ruling(self, message: Traits, log_odds: float, site: Scorer) -> Ruling | None: ...


def decide(
    scorer: Scorer,
    messages: Iterable[Tokenized],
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
    return [_decide_one(scorer, message, cutoffs, user) for message in messages]


def _decide_one(
    scorer: Scorer, message: Tokenized, cutoffs: Cutoffs, user: UsersRulings | None
) -> Decision:
    model = scorer.model
    applied: list[Shift] = []

    def correct(features: Features, log_odds: float) -> list[Shift]:
        traits = Traits.of(features, message.origin or origin_of(message.fields or {}))
        models_ruling = model.corrections.ruling(traits, log_odds)
        users_ruling = user.ruling(traits, log_odds, scorer) if user else None
        applied.extend(shifts(models_ruling, users_ruling, log_odds, cutoffs))
        return applied

    has_corrections = bool(model.corrections or user)
    result = scorer.classify(message.features, cutoffs, correct if has_corrections else None)
    if gtube.is_gtube(message.features):
        result = gtube.as_spam(result)
    elif model.sender_rules and message.fields is not None:
        from nbspam.model import sender_rules  # Imported here to speed up a cold start.

        result = sender_rules.applied(model.sender_rules, message.fields, result, model.counts)
    return Decision(result, applied)
