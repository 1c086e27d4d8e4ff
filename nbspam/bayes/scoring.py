"""A model and a set of tokens to a verdict."""

from collections.abc import Collection
from math import exp, fsum, inf, isfinite
from operator import add, mul, sub
from typing import NamedTuple

from nbspam.bayes import calibration, naive
from nbspam.bayes.calibration import Cutoffs
from nbspam.bayes.model import Model
from nbspam.labels import SPAM, UNSURE

# With less spam than this, or less of everything else, every verdict is unsure.
LEAST_MESSAGES = 10


class Result(NamedTuple):
    """What a model says of one message. None stands for what is undefined or infinite."""

    verdict: str  # "spam", "unsure" or the best other label
    score: float | None  # the calibrated probability of spam
    label: str | None  # the naive Bayes argmax
    log_odds: float | None  # the naive Bayes natural-log odds of spam
    posteriors: dict[str, float | None]


class Scorer:
    """Scores with a model as it is now; make another after changing it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.terms = naive.label_terms(model.counts, model.k)
        messages = model.counts.messages
        spam = messages.pop(SPAM, 0)
        rest = sum(messages.values())
        self.ready = min(spam, rest) >= LEAST_MESSAGES if SPAM in self.terms else rest > 0
        k = max(model.k, calibration.LEAST_K)
        self._spam_weights, self._rest_weights = naive.Smoothed(spam, k), naive.Smoothed(rest, k)

    def held(self, rows: list[int]) -> dict[str, list[int]]:
        """For each label, its counts in these rows."""
        return {label: terms.held(rows) for label, terms in self.terms.items()}

    def log_joints(self, held: dict[str, list[int]]) -> dict[str, float]:
        """log P(y, f) for each label."""
        return {label: terms.log_joint(held[label]) for label, terms in self.terms.items()}

    def spam_weights(self, held: dict[str, list[int]]) -> list[float]:
        """Each token's naive Bayes weight for spam, against all other labels taken as one."""
        rest, *others = [held[label] for label in held if label != SPAM] or [[0] * len(held[SPAM])]
        for counts in others:
            rest = list(map(add, rest, counts))
        for_spam = map(self._spam_weights.__getitem__, held[SPAM])
        return list(map(sub, for_spam, map(self._rest_weights.__getitem__, rest)))

    def calibrated_log_odds(self, rows: list[int], weights: list[float]) -> float:
        """The log odds behind the score. Exact sums keep it free of the tokens' order."""
        refinement = self.model.refinement
        refined = fsum(map(refinement.weights.__getitem__, rows)) if refinement else 0.0
        cubes = fsum(map(mul, weights, map(mul, weights, weights)))
        terms = calibration.terms(float(len(rows)), fsum(weights), cubes, refined)
        return (self.model.calibration or calibration.BUILT_IN).log_odds(terms)

    def classify(self, tokens: Collection[bytes], cutoffs: Cutoffs) -> Result:
        """The textbook values, and the verdict built on top of them."""
        rows = self.model.counts.rows(tokens)
        held = self.held(rows)
        joints = self.log_joints(held)
        label = best(joints)
        posteriors = {y: finite(exp(p)) for y, p in naive.log_posteriors(joints).items()}
        if SPAM not in joints:
            return Result(label or UNSURE, None, label, None, posteriors)

        log_odds = finite(joints.pop(SPAM) - naive.log_sum_exp(list(joints.values())))
        if not rows or label is None:
            return Result(UNSURE, 0.5, label, log_odds, posteriors)
        score = calibration.probability(self.calibrated_log_odds(rows, self.spam_weights(held)))
        verdict = UNSURE
        if self.ready and score >= cutoffs.spam:
            verdict = SPAM
        elif self.ready and score < cutoffs.ham:
            verdict = best(joints) or UNSURE
        return Result(verdict, score, label, log_odds, posteriors)


def best(log_joints: dict[str, float]) -> str | None:
    """The likeliest label, or None if all are impossible. The first wins a tie."""
    possible = [label for label, joint in log_joints.items() if joint > -inf]
    return max(possible, key=log_joints.__getitem__, default=None)


def finite(value: float) -> float | None:
    """None for NaN and the infinities, which JSON cannot hold."""
    return value if isfinite(value) else None
