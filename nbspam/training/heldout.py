"""Score many messages at once, for any k. A fast form of `verdict.scoring`, tested against it."""

import numpy as np

from nbspam.model import calibration
from nbspam.model.calibration import Sums
from nbspam.training.arrays import Floats, Ints, sums
from nbspam.training.matrix import SECTIONS, CountArrays, Matrix


class HeldOut:
    """Some messages with their tokens' counts looked up, after which each k is cheap."""

    def __init__(
        self, matrix: Matrix, messages: Ints, counts: CountArrays, spam: int | None
    ) -> None:
        self.messages = messages
        self._totals = counts.messages
        self.in_vocabulary = counts.holding.max(axis=0) > 0
        tokens = matrix.tokens_of(messages)
        is_known = self.in_vocabulary[tokens]
        known = sums(is_known, matrix.lengths[messages])
        tokens = tokens[is_known]
        # A token's weight depends on its counts alone, and there are few different ones.
        used = np.flatnonzero(np.bincount(tokens, minlength=matrix.token_count))
        kinds = np.zeros(len(used), np.int64)
        for row, total in zip(counts.holding, counts.messages, strict=True):
            _, firsts, kinds = np.unique(
                kinds * (total + 1) + row[used], return_index=True, return_inverse=True
            )
        kind_of = np.zeros(matrix.token_count, np.intp)
        kind_of[used] = kinds
        # For each section: its size and its known tokens in each message, and all those tokens.
        self._sizes = matrix.section_sizes[messages].T
        section_of = matrix.section_of[tokens]
        self._known = [sums(section_of == each, known) for each in range(SECTIONS)]
        self._kinds = [kind_of[tokens[section_of == each]] for each in range(SECTIONS)]
        self._counts = counts.holding[:, used[firsts]]  # (labels, kinds)
        self._histograms = [np.bincount(row[self.in_vocabulary]) for row in counts.holding]
        self._spam = spam

    def log_joints(self, k: float) -> Floats:
        """log P(y, f), of shape (messages, labels)."""
        columns = []
        for counts, histogram, total in zip(
            self._counts, self._histograms, self._totals, strict=True
        ):
            lacking = total - np.arange(len(histogram)) + k
            with np.errstate(divide="ignore"):
                prior = np.log(total / self._totals.sum())
            absent = (_log(lacking) - _log(total + 2 * k)) @ histogram
            joints = prior + absent + self._sum(_log(counts + k) - _log(total - counts + k))
            if not k:  # factors of 0 are counted, as in `bayes.weights`
                gained = self._sum((counts == 0) * 1.0 - (counts == total))
                joints[histogram[lacking == 0].sum() + gained > 0] = -np.inf
            columns.append(joints)
        return np.column_stack(columns)

    def sections(self, k: float) -> Floats:
        """Each section's `Sums`, of shape (sections, sums, messages), with no refined weights."""
        assert self._spam is not None
        weights = spam_weights(CountArrays(self._totals, self._counts), self._spam, k)
        by_power = map(self._by_section, (weights, np.maximum(weights, 0) ** 3))
        return np.stack([self._sizes, self._known, *by_power, 0 * self._sizes], axis=1)

    def _by_section(self, by_kind: Floats) -> Floats:
        runs = zip(self._kinds, self._known, strict=True)
        return np.array([sums(by_kind.take(kinds), known) for kinds, known in runs])

    def _sum(self, by_kind: Floats) -> Floats:
        total: Floats = self._by_section(by_kind).sum(axis=0)
        return total


def predictors(sections: Floats, ngrams: Floats | None = None, with_route: bool = True) -> Floats:
    """The calibration's inputs, of shape (messages, predictors), from `HeldOut.sections`."""
    each = [Sums(*section) for section in sections]
    says_something = sum(section.known for section in each) > 0  # or else the score is 0.5
    if ngrams is None:
        ngrams = np.zeros(sections.shape[-1])
    found = calibration.predictors(each if with_route else calibration.without_route(each), ngrams)
    return np.where(says_something, found, 0).T


def spam_weights(counts: CountArrays, spam: int, k: float) -> Floats:
    """Each token's weight for spam against all other labels; 0 for one that the counts lacks."""
    smoothing = 2 * max(k, calibration.LEAST_K) / counts.messages.sum()
    in_spam, spam_total = counts.holding[spam], counts.messages[spam]
    in_rest, rest_total = counts.holding.sum(axis=0) - in_spam, counts.messages.sum() - spam_total
    weights: Floats = np.log(
        (in_spam / (spam_total or 1) + smoothing) / (in_rest / (rest_total or 1) + smoothing)
    )
    return weights


def _log(factors: Floats) -> Floats:
    """The log of each factor, with those that are 0 left out."""
    logs: Floats = np.log(np.where(factors > 0, factors, 1.0))
    return logs
