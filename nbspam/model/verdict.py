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
    """All that the verdicts of some messages depend on. Each list has an item for each message."""

    features: Sequence[Features]
    # The header fields, for the allow and block rules. With None no rule applies.
    fields: Sequence[Fields | None]
    # The senders and lists, for the corrections. With None they are read from `fields`, if needed.
    origins: Sequence[Origin] | None = None

    def traits(self, index: int) -> Traits:
        """Return what corrections compare of one of the messages."""
        origin = self.origins[index] if self.origins else origin_of(self.fields[index] or {})
        return Traits.of(self.features[index], origin)


class Decisions(NamedTuple):
    """Each message's result, and what corrections added to the log odds of its score."""

    results: list[Result]
    shifts: list[Sequence[Shift]]


class UsersRulings(Protocol):
    """One user's corrections, such as `store.user_corrections.UserCorrections`."""

    def ruling(self, message: Traits, log_odds: float, site: Scorer) -> Ruling | None: ...


def decide(
    scorer: Scorer, messages: Tokenized, cutoffs: Cutoffs, user: UsersRulings | None = None
) -> Decisions:
    """Return the decisions of `scorer`'s model on some messages, with any `user`'s corrections.

    >>> import nbspam
    >>> model = nbspam.train(nbspam.Inputs(["data/sample/labelled"]), k=0.1).classifier.model
    >>> model.sender_rules = {"@shop.example": "block"}
    >>> parsed = model.tokenizer.parse(b"From: news@shop.example\\n\\nSee you at lunch.")
    >>> messages = Tokenized([model.tokenizer.features(parsed)], [parsed.fields])
    >>> [result] = decide(Scorer(model), messages, model.cutoffs).results
    >>> result.verdict, result.entry
    ('spam', 'block @shop.example')
    """
    model = scorer.model
    has_corrections = bool(model.corrections or user)
    ham_cutoff, spam_cutoff = cutoffs
    results = []
    all_shifts: list[Sequence[Shift]] = [()] * len(messages.features)
    for index, assessment in enumerate(scorer.assess_all(messages.features)):
        label, log_odds, posteriors, score_log_odds, is_informative, other_label = assessment
        verdict, score = UNSURE, None
        if score_log_odds is None:  # The model has no label named spam.
            verdict = label or UNSURE
        else:
            if has_corrections:
                made = _corrections(messages.traits(index), score_log_odds, scorer, cutoffs, user)
                all_shifts[index] = made
                score_log_odds += sum(shift.log_odds for shift in made)
                is_informative = is_informative or bool(made)
            score = probability(score_log_odds)
            if scorer.ready and is_informative:
                if score >= spam_cutoff:
                    verdict = SPAM
                elif score < ham_cutoff:
                    verdict = other_label or UNSURE
        results.append(Result(verdict, score, label, log_odds, posteriors))

    if model.sender_rules:
        from nbspam.model import sender_rules  # Imported here to speed up a cold start.

        results = [
            sender_rules.applied(model.sender_rules, fields, result, model.counts)
            if fields
            else result
            for fields, result in zip(messages.fields, results, strict=True)
        ]
    for index, features in enumerate(messages.features):
        if gtube.is_gtube(features):
            results[index] = gtube.as_spam(results[index])
    return Decisions(results, all_shifts)


def _corrections(
    message: Traits, log_odds: float, scorer: Scorer, cutoffs: Cutoffs, user: UsersRulings | None
) -> list[Shift]:
    """Return what the model's corrections, and then the user's, add to a message's log odds."""
    models_ruling = scorer.model.corrections.ruling(message, log_odds)
    users_ruling = user.ruling(message, log_odds, scorer) if user else None
    return shifts(models_ruling, users_ruling, log_odds, cutoffs)
