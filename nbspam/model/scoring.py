"""Score one message with a model, in plain Python.

A mail hook classifies one message and cannot wait for numpy to load. `training.summing` measures
the same evidence for many messages at once, and both hand it to the model's `ScoreFormula`.
"""

import sys
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from math import fsum, inf, log
from typing import NamedTuple

from nbspam.bayes import naive
from nbspam.bayes.weights import LabelWeights
from nbspam.labels import SPAM
from nbspam.model import readiness
from nbspam.model.calibration import finite
from nbspam.model.evidence import LEAST_K, Evidence, SectionSums, length_scale
from nbspam.model.model import Model
from nbspam.tokenizer import SUBJECT_PREFIX, Features

# What one token adds to each of a section's sums. It is a flat tuple so that `zip` can add up a
# message's tokens quickly. In order, it holds:
# - the token's SVM weight;
# - its naive Bayes weight for spam;
# - the cube of that weight if it is above 0, and the size of the cube if it is below 0;
# - 1 if any training spam had the token, and otherwise 0;
# - its logit under each label;
# - only if k is 0, what it adds to each label's number of zero factors (see `bayes.weights`).
Contribution = tuple[float, ...]
_SEEN_IN_SPAM = 4  # The place of that item in a `Contribution`.

# What a model says of a message before any correction or cut-off. It is a plain tuple, because a
# named one takes a noticeable part of the time to classify a short text. In order, it holds:
# - `label`, `log_odds` and `posteriors`, as in `Result`;
# - the log odds of the score, or None if the model has no label named spam;
# - `Measurement.is_informative`;
# - the likeliest label other than spam.
Assessment = tuple[
    str | None, float | None, dict[str, float | None], float | None, bool, str | None
]


class Result(NamedTuple):
    """What a model says of one message. None stands for a value that is undefined or infinite.

    Attributes
    ----------
    verdict : str
        "spam", "unsure", or the likeliest other label, which is usually "ham". Act on this.
    score : float or None
        The calibrated probability of spam. It is None if the model has no label named spam.
    label : str or None
        The likeliest label by plain naive Bayes.
    log_odds : float or None
        The natural log odds of spam by plain naive Bayes.
    posteriors : dict
        The naive Bayes probability of each label.
    entry : str or None
        The allow or block rule that gave the verdict, if any, such as "block @shop.example".

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
    >>> result = classifier.classify("Claim your free prize now")
    >>> result.label, sorted(result.posteriors)
    ('spam', ['ham', 'spam'])
    """

    verdict: str
    score: float | None
    label: str | None
    log_odds: float | None
    posteriors: dict[str, float | None]
    entry: str | None = None


class Measurement(NamedTuple):
    """What a model measures in one message."""

    log_joints: dict[str, float]  # Naive Bayes' log P(y, f) for each label y.
    evidence: Evidence[float]

    @property
    def is_informative(self) -> bool:
        """Whether any token is known and some label is possible. If not, the score is 0.5."""
        return self.evidence.known_tokens > 0 and max(self.log_joints.values()) > -inf


class _ContributionsByCounts(dict[tuple[int, ...], Contribution]):
    """A cache from a token's count under each label to its contribution, with no SVM weight.

    A large vocabulary has few different counts, so most tokens share one tuple.
    """

    def __init__(self, k: float, labels: dict[str, LabelWeights]) -> None:
        self._logits = [weights.logits for weights in labels.values()]
        self._is_spam = [label == SPAM for label in labels]
        self._counts_zeros = k == 0
        self._spam, self._others = self._spam_and_others([it.messages for it in self._logits])
        self._smoothing = 2 * max(k, LEAST_K) / max(self._spam + self._others, 1)

    def _spam_and_others(self, by_label: Sequence[int]) -> tuple[int, int]:
        spam = sum(compress(by_label, self._is_spam))
        return spam, sum(by_label) - spam

    def __missing__(self, counts: tuple[int, ...]) -> Contribution:
        in_spam, in_others = self._spam_and_others(counts)
        spam_rate = in_spam / max(self._spam, 1) + self._smoothing
        other_rate = in_others / max(self._others, 1) + self._smoothing
        weight = log(spam_rate / other_rate)
        contribution = [
            0.0,
            weight,
            max(weight, 0.0) ** 3,
            max(-weight, 0.0) ** 3,
            float(in_spam > 0),
        ]
        by_label = list(zip(self._logits, counts, strict=True))
        contribution += [logits[count] for logits, count in by_label]
        if self._counts_zeros:
            contribution += [logits.zeros(count) for logits, count in by_label]
        self[counts] = tuple(contribution)
        return self[counts]


class Scorer:
    """Scores messages with a model as it is now. Make a new scorer after changing the model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.ready = readiness.can_judge(model.counts.messages)
        self.labels = {
            label: LabelWeights(model.counts, label, model.k) for label in model.counts.columns
        }
        self._by_counts = _ContributionsByCounts(model.k, self.labels)
        self._by_token: dict[bytes, Contribution] | None = None
        self._zeros = [0.0] * len(self._by_counts[(0,) * len(self.labels)])

    def assess_all(self, messages: Sequence[Features]) -> Iterable[Assessment]:
        """Return each message's naive Bayes values, and the log odds of its score."""
        return [self._assess(features) for features in messages]

    def _assess(self, features: Features) -> Assessment:
        measurement = self.measure(features)
        joints = measurement.log_joints
        label = naive.likeliest(joints)
        posteriors = {name: finite(value) for name, value in naive.posteriors(joints).items()}
        if SPAM not in joints:
            return label, None, posteriors, None, False, label

        other_joints = {name: joint for name, joint in joints.items() if name != SPAM}
        log_odds = finite(joints[SPAM] - naive.log_sum_exp(list(other_joints.values())))
        return (
            label,
            log_odds,
            posteriors,
            self.log_odds(measurement),
            measurement.is_informative,
            naive.likeliest(other_joints),
        )

    def spam_log_odds(self, features: Features) -> float:
        """Return the log odds of a message's score, before any correction."""
        return self.log_odds(self.measure(features))

    def log_odds(self, measurement: Measurement) -> float:
        """Return the log odds that the model's formula gives to a measured message."""
        if not measurement.is_informative:
            return 0.0
        return self.model.formula.steps(measurement.evidence).final

    def measure(self, features: Features) -> Measurement:
        """Look up a message's tokens, and add up their weights."""
        sections = features.sections()
        sums, seen_in_spam, label_sums = [], [], []
        for tokens in sections:
            known = self._contributions_of(tokens)
            # `fsum` is exact, so a result cannot depend on the order of a set.
            totals = [fsum(column) for column in zip(*known, strict=True)] or self._zeros
            svm, weights, positive, negative, seen, *by_label = totals
            sums.append(SectionSums(len(tokens), len(known), weights, positive, negative, svm))
            seen_in_spam.append(seen)
            label_sums.append(by_label)

        subject = [token for token in sections.sender if token.startswith(SUBJECT_PREFIX)]
        subject_seen = sum(known[_SEEN_IN_SPAM] for known in self._contributions_of(subject))
        body, sender, trace = sums
        _, sender_seen, trace_seen = seen_in_spam
        evidence = Evidence(
            body,
            sender,
            trace,
            ngrams=self._ngram_evidence(features.ngrams),
            header_tokens=sender.tokens + trace.tokens - len(subject),
            header_tokens_seen_in_spam=sender_seen + trace_seen - subject_seen,
        )
        return Measurement(self._log_joints(label_sums), evidence)

    def sums_of(self, token: bytes) -> SectionSums[float]:
        """Return the sums of a section that has only this token, which the model must know."""
        [(svm, weight, positive, negative, *_)] = self._contributions_of([token])
        return SectionSums(1, 1, weight, positive, negative, svm)

    def tabulate(self) -> None:
        """Work out every token's contribution now, so that each takes one look-up later."""
        if self._by_token is None:
            counts, svm = self.model.counts, self.model.svm
            by_label = [column.holding for column in counts.columns.values()]
            contributions = self._contributions(by_label, svm.weights if svm else None)
            tokens = counts.vocabulary.in_row_order()
            self._by_token = dict(zip(tokens, contributions, strict=True))

    def _log_joints(self, label_sums: list[list[float]]) -> dict[str, float]:
        """Return each label's log joint, given each section's sums of logits and zero factors."""
        totals = [fsum(column) for column in zip(*label_sums, strict=True)]
        logits, zeros = totals[: len(self.labels)], totals[len(self.labels) :]
        joints = {}
        for index, (label, weights) in enumerate(self.labels.items()):
            if zeros and weights.zeros + zeros[index]:
                joints[label] = -inf
            else:
                joints[label] = weights.log_prior + weights.all_absent + logits[index]
        return joints

    def _ngram_evidence(self, ngrams: bytes) -> float:
        if not (self.model.svm and self.model.svm.ngrams):
            return 0.0
        buckets = array("H", ngrams)
        if sys.byteorder == "big":
            buckets.byteswap()
        total = sum(map(self.model.svm.ngrams.__getitem__, buckets))
        return total * length_scale(float(len(buckets)))

    def _contributions_of(self, tokens: Collection[bytes]) -> list[Contribution]:
        """Return the contribution of each token that the model knows."""
        if self._by_token is not None:
            return list(filter(None, map(self._by_token.get, tokens)))
        counts, svm = self.model.counts, self.model.svm
        rows = counts.rows(tokens)
        svm_weights = [svm.weights[row] for row in rows] if svm else None
        return list(self._contributions(counts.in_rows(rows).values(), svm_weights))

    def _contributions(
        self, counts_by_label: Iterable[Iterable[int]], svm_weights: Iterable[float] | None
    ) -> Iterator[Contribution]:
        shared = map(self._by_counts.__getitem__, zip(*counts_by_label, strict=True))
        if svm_weights is None:
            return shared
        # Most tokens have no SVM weight, and so can use the shared tuple.
        return (
            (svm, *contribution[1:]) if svm else contribution
            for contribution, svm in zip(shared, svm_weights, strict=True)
        )
