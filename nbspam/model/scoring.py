"""A model and a message's features to a verdict. `Scorer.classify` is the one way there."""

import sys
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import compress, repeat
from math import fsum, inf, log
from typing import NamedTuple

from nbspam.bayes import naive
from nbspam.bayes.weights import LabelWeights, Logits
from nbspam.labels import SPAM, UNSURE
from nbspam.model import calibration, readiness
from nbspam.model.calibration import Cutoffs, Sums, finite
from nbspam.model.corrections import Shift
from nbspam.model.model import Model
from nbspam.tokenizer import Features

# What a token adds to each sum: its weight, the cube of that if it is above 0, its logit under
# each label, with k = 0 its zeros under each label, and last its refined weight.
Contribution = tuple[float, ...]
# Given a message and its log odds, what corrections add to them.
Correct = Callable[[Features, float], list[Shift]]


class Result(NamedTuple):
    """What a model says of one message. None stands for what is undefined or infinite."""

    verdict: str  # "spam", "unsure" or the best other label
    score: float | None  # the calibrated probability of spam
    label: str | None  # the naive Bayes argmax
    log_odds: float | None  # the naive Bayes natural-log odds of spam
    posteriors: dict[str, float | None]
    entry: str | None = None  # the entry that gave the verdict, such as "block @x.example"


class Evidence(NamedTuple):
    """What a model makes of one message."""

    log_joints: dict[str, float]  # log P(y, f) for each label
    sections: list[Sums[float]]  # the body's, the sender's and the route's
    ngrams: float  # the sum of their refined weights, scaled for their number

    @property
    def says_something(self) -> bool:
        """Whether any token is known, and some label possible. If not, the score is 0.5."""
        return any(each.known for each in self.sections) and max(self.log_joints.values()) > -inf


class _ByCounts(dict[tuple[int, ...], Contribution]):
    """A token's count under each label, to its contribution if it has no refined weight."""

    def __init__(self, k: float, labels: dict[str, LabelWeights]) -> None:
        self._logits = [each.logits for each in labels.values()]
        self._is_spam = [label == SPAM for label in labels]
        self._has_zeros = not k
        self._spam, self._rest = self._sides([each.messages for each in self._logits])
        self._smoothing = 2 * max(k, calibration.LEAST_K) / max(self._spam + self._rest, 1)

    def _sides(self, counts: Sequence[int]) -> tuple[int, int]:
        spam = sum(compress(counts, self._is_spam))
        return spam, sum(counts) - spam

    def __missing__(self, counts: tuple[int, ...]) -> Contribution:
        spam, rest = self._sides(counts)
        in_spam, in_rest = spam / (self._spam or 1), rest / (self._rest or 1)
        weight = log((in_spam + self._smoothing) / (in_rest + self._smoothing))
        logits = map(Logits.__getitem__, self._logits, counts)
        zeros = map(Logits.zeros, self._logits, counts) if self._has_zeros else ()
        self[counts] = weight, max(weight, 0.0) ** 3, *logits, *zeros, 0.0
        return self[counts]


class Scorer:
    """Scores with a model as it is now; make another after changing it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.ready = readiness.can_judge(model.counts.messages)
        self.labels = {y: LabelWeights(model.counts, y, model.k) for y in model.counts.columns}
        self._by_counts = _ByCounts(model.k, self.labels)
        self._table: dict[bytes, Contribution] | None = None
        self._nothing = [0.0] * len(self._by_counts[(0,) * len(self.labels)])

    def classify(
        self, features: Features, cutoffs: Cutoffs, correct: Correct | None = None
    ) -> Result:
        """The textbook values of the message, and the verdict built on top."""
        evidence = self.evidence(features)
        joints = dict(evidence.log_joints)
        label = naive.likeliest(joints)
        posteriors = {y: finite(p) for y, p in naive.posteriors(joints).items()}
        if SPAM not in joints:
            return Result(label or UNSURE, None, label, None, posteriors)

        log_odds = finite(joints.pop(SPAM) - naive.log_sum_exp(list(joints.values())))
        uncorrected = self.log_odds(evidence)
        shifts = correct(features, uncorrected) if correct else []
        shift = sum(each.log_odds for each in shifts)
        score = calibration.probability(uncorrected + shift)
        verdict = UNSURE
        if self.ready and (evidence.says_something or shift):
            if score >= cutoffs.spam:
                verdict = SPAM
            elif score < cutoffs.ham:
                verdict = naive.likeliest(joints) or UNSURE
        return Result(verdict, score, label, log_odds, posteriors)

    def spam_log_odds(self, features: Features) -> float:
        """The log odds behind a message's score, before any correction."""
        return self.log_odds(self.evidence(features))

    def log_odds(self, evidence: Evidence) -> float:
        """The log odds that the model's formula gives to this evidence."""
        if not evidence.says_something:
            return 0.0
        return self.model.formula.apply(evidence.sections, evidence.ngrams)[0]

    def evidence(self, features: Features) -> Evidence:
        sections, by_label = [], []
        for tokens in features.sections():
            found = self._known(tokens)
            # `fsum` is exact, so that a result cannot depend on the order of a set.
            totals = list(map(fsum, zip(*found, strict=True))) or self._nothing
            weights, cubes, *logits, refined = totals
            sections.append(Sums(len(tokens), len(found), weights, cubes, refined))
            by_label.append(logits)
        return Evidence(self._log_joints(by_label), sections, self._grams(features.ngrams))

    def sums_of(self, token: bytes) -> Sums[float]:
        """The sums of a section that held only this token, which the model must know."""
        [(weight, cube, *_, refined)] = self._known([token])
        return Sums(1, 1, weight, cube, refined)

    def tabulate(self) -> None:
        """Work out every token's contribution now, so that each later takes one look-up."""
        if self._table is None:
            counts, svm = self.model.counts, self.model.svm
            holdings = [column.holding for column in counts.columns.values()]
            found = self._contributions(holdings, svm.weights if svm else None)
            self._table = dict(zip(counts.vocabulary.in_row_order(), found, strict=True))

    def _log_joints(self, by_section: list[list[float]]) -> dict[str, float]:
        """Each label's log joint, from each section's sums of logits, and of zeros if k is 0."""
        totals = list(map(fsum, zip(*by_section, strict=True)))
        zeros = totals[len(self.labels) :] or repeat(0.0)
        return {
            label: -inf if each.zeros + more_zeros else each.log_prior + each.all_absent + logits
            for (label, each), logits, more_zeros in zip(
                self.labels.items(), totals, zeros, strict=False
            )
        }

    def _grams(self, ngrams: bytes) -> float:
        if not (self.model.svm and self.model.svm.ngrams):
            return 0.0
        buckets = array("H", ngrams)
        if sys.byteorder == "big":
            buckets.byteswap()
        total = sum(map(self.model.svm.ngrams.__getitem__, buckets))
        return total * calibration.root_scale(float(len(buckets)))

    def _known(self, tokens: Collection[bytes]) -> list[Contribution]:
        """The contribution of each token that the model knows."""
        if self._table is not None:
            return list(filter(None, map(self._table.get, tokens)))
        counts, svm = self.model.counts, self.model.svm
        rows = counts.rows(tokens)
        refined = map(svm.weights.__getitem__, rows) if svm else None
        return list(self._contributions(counts.in_rows(rows).values(), refined))

    def _contributions(
        self, counts: Iterable[Iterable[int]], refined: Iterable[float] | None
    ) -> Iterator[Contribution]:
        found = map(self._by_counts.__getitem__, zip(*counts, strict=True))
        if refined is None:
            return found
        # Most tokens have no refined weight, and share one tuple with all that have their counts.
        return ((*each[:-1], v) if v else each for each, v in zip(found, refined, strict=True))
