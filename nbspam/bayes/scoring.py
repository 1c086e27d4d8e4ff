"""A model and a set of tokens to a verdict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from math import exp, fsum, inf, isfinite
from operator import add, getitem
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


class Evidence(NamedTuple):
    """Sums over a message's known tokens."""

    known: int
    log_joints: dict[str, float]  # log P(y, f) for each label
    weights: float
    cubes: float
    refined: float


class _Contributions(dict[tuple[int, ...], tuple[float, ...]]):
    """A token's counts to its weight for spam, that cubed, and then its term for each label."""

    def __init__(self, terms: dict[str, naive.LabelTerms], k: float) -> None:
        self._by_label = [each.weights for each in terms.values()]
        self._is_spam = [label == SPAM for label in terms]
        spam, rest = self.sides([each.column.messages for each in terms.values()])
        k = max(k, calibration.LEAST_K)
        self._spam, self._rest = naive.Smoothed(spam, k), naive.Smoothed(rest, k)

    def sides(self, counts: Sequence[int]) -> tuple[int, int]:
        """Spam, and all the other labels taken as one."""
        spam = sum(compress(counts, self._is_spam))
        return spam, sum(counts) - spam

    def __missing__(self, counts: tuple[int, ...]) -> tuple[float, ...]:
        spam, rest = self.sides(counts)
        weight = self._spam[spam] - self._rest[rest]
        self[counts] = (weight, weight**3, *map(getitem, self._by_label, counts))
        return self[counts]


class Scorer:
    """Scores with a model as it is now; make another after changing it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.terms = naive.label_terms(model.counts, model.k)
        self._contributions = _Contributions(self.terms, model.k)
        spam, rest = self._contributions.sides(list(model.counts.messages.values()))
        self.ready = min(spam, rest) >= LEAST_MESSAGES if SPAM in self.terms else rest > 0
        self._table: dict[bytes, tuple[float, ...]] | None = None

    def held(self, rows: list[int]) -> dict[str, list[int]]:
        """For each label, its counts in these rows."""
        return {label: terms.held(rows) for label, terms in self.terms.items()}

    def spam_weights(self, rows: list[int]) -> list[float]:
        """Each token's naive Bayes weight for spam, against all other labels taken as one."""
        return [each[0] for each in self._contributions_of(self.held(rows).values(), None)]

    def tabulate(self) -> None:
        """Work out every token's contribution now, so that each later takes one look-up."""
        # With k = 0 the absent term depends on the counts too, which the table does not have.
        if self._table is None and self.model.k:
            counts, refinement = self.model.counts, self.model.refinement
            holdings = [column.holding for column in counts.columns.values()]
            found = self._contributions_of(holdings, refinement.weights if refinement else None)
            self._table = dict(zip(counts.vocabulary.in_row_order(), found, strict=True))

    def _contributions_of(
        self, counts: Iterable[Iterable[int]], refined: Iterable[float] | None
    ) -> Iterator[tuple[float, ...]]:
        found = map(self._contributions.__getitem__, zip(*counts, strict=True))
        return found if refined is None else map(add, found, zip(refined))

    def evidence(self, tokens: Collection[bytes]) -> Evidence:
        """Add up a message. The sums are exact, and so free of the tokens' order."""
        refinement = self.model.refinement
        if self._table is None:
            rows = self.model.counts.rows(tokens)
            held = self.held(rows)
            refined = map(refinement.weights.__getitem__, rows) if refinement else None
            found = list(self._contributions_of(held.values(), refined))
        else:
            held = {}
            found = list(filter(None, map(self._table.get, tokens)))
        sums = map(fsum, zip(*found, strict=True))
        weights, cubes = next(sums, 0.0), next(sums, 0.0)
        joints = {
            label: terms.prior + terms.absent(held.get(label, [])) + next(sums, 0.0)
            for label, terms in self.terms.items()
        }
        return Evidence(len(found), joints, weights, cubes, next(sums, 0.0))

    def calibrated_log_odds(self, evidence: Evidence) -> float:
        """The log odds behind the score."""
        known, _, weights, cubes, refined = evidence
        terms = calibration.terms(float(known), weights, cubes, refined)
        return (self.model.calibration or calibration.BUILT_IN).log_odds(terms)

    def classify(self, tokens: Collection[bytes], cutoffs: Cutoffs) -> Result:
        """The textbook values, and the verdict built on top of them."""
        evidence = self.evidence(tokens)
        joints = evidence.log_joints
        label = best(joints)
        posteriors = {y: finite(exp(p)) for y, p in naive.log_posteriors(joints).items()}
        if SPAM not in joints:
            return Result(label or UNSURE, None, label, None, posteriors)

        log_odds = finite(joints.pop(SPAM) - naive.log_sum_exp(list(joints.values())))
        if not evidence.known or label is None:
            return Result(UNSURE, 0.5, label, log_odds, posteriors)
        score = calibration.probability(self.calibrated_log_odds(evidence))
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
