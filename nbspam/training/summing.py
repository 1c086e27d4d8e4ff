"""Add up the weights of many messages' tokens at once, with numpy.

This gives the same values as `model.scoring` does for one message, and is tested against it.
`heldout` uses it to choose k and fit the score, and `batch_scoring` to classify.

A token's weights depend only on its count under each label, and a large vocabulary has few
different rows of counts. So each token is replaced by the number of its row, and rows have weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.model.evidence import LEAST_K, Evidence, SectionSums
from nbspam.training.arrays import Floats, Ints, firsts, sums
from nbspam.training.matrix import CountArrays


class KnownTokens(NamedTuple):
    """What scoring needs to know of some messages' tokens, whatever k is."""

    # The row of counts of each known token. All the messages' body tokens come first, in the order
    # of the messages, and then those of each further section.
    rows: Ints
    known: Ints  # How many known tokens there are, of shape (sections, messages).
    sizes: Ints  # How many tokens there are, known or not, of the same shape.
    header_tokens: Ints  # This and the next are as in `Evidence`.
    header_tokens_seen_in_spam: Ints

    def section_sums(self, value_of_row: Floats) -> Floats:
        """Add up a value for each known token, into an array of shape (sections, messages)."""
        return sums(value_of_row.take(self.rows), self.known.ravel()).reshape(self.known.shape)


class NaiveBayesTable:
    """The terms of each label's log joint at one k. `bayes.weights` explains them."""

    def __init__(self, rows: CountArrays, histograms: Sequence[Ints], k: float) -> None:
        """Each label's histogram has the number of tokens in the vocabulary with each count."""
        self._constants, self._logits = [], []
        self._zero_factors = []  # With k = 0, factors of 0 are counted and not multiplied.
        for total, counts, histogram in zip(rows.messages, rows.holding, histograms, strict=True):
            with np.errstate(divide="ignore"):
                log_prior = np.log(total / rows.messages.sum())
            used = np.flatnonzero(histogram)
            self._constants.append(log_prior + _log_absent(used, total, k) @ histogram[used])
            self._logits.append(_log(counts + k) - _log(total - counts + k))
            if k == 0:
                changes = (counts == 0).astype(float) - (counts == total)
                self._zero_factors.append((histogram[total:].sum(), changes))

    def log_joints(self, tokens: KnownTokens) -> Floats:
        """Return naive Bayes' log P(y, f), in an array of shape (messages, labels)."""
        logit_sums = [tokens.section_sums(logits).sum(axis=0) for logits in self._logits]
        joints: Floats = np.column_stack(logit_sums) + self._constants
        for label, (if_no_tokens, changes) in enumerate(self._zero_factors):
            joints[if_no_tokens + tokens.section_sums(changes).sum(axis=0) > 0, label] = -np.inf
        return joints


class EvidenceTable:
    """The weight for spam of each row of counts at one k, and the cubes of those weights."""

    def __init__(self, rows: CountArrays, spam: int, k: float) -> None:
        self._weights = spam_weights(rows, spam, k)
        self._positive_cubes = np.maximum(self._weights, 0) ** 3
        self._negative_cubes = np.maximum(-self._weights, 0) ** 3

    def evidence(self, tokens: KnownTokens, svm: Floats, ngrams: Floats) -> Evidence[Floats]:
        """Return the messages' evidence. `svm` has their SVM sums, for each section."""
        body, sender, trace = map(
            SectionSums,
            tokens.sizes,
            tokens.known,
            tokens.section_sums(self._weights),
            tokens.section_sums(self._positive_cubes),
            tokens.section_sums(self._negative_cubes),
            svm,
        )
        header_tokens = tokens.header_tokens.astype(float)
        seen_in_spam = tokens.header_tokens_seen_in_spam.astype(float)
        return Evidence(body, sender, trace, ngrams, header_tokens, seen_in_spam)


def different_rows(counts: CountArrays, tokens: Ints) -> tuple[CountArrays, Ints]:
    """Return the different rows of counts that some tokens have, and each token's row number.

    `tokens` are distinct places in the vocabulary. Every other token gets the row number 0.
    """
    rows = np.zeros(len(tokens), np.int64)
    for label_counts, total in zip(counts.holding, counts.messages, strict=True):
        keys = rows * (total + 1) + label_counts[tokens]
        ordered = np.sort(keys)
        rows = np.searchsorted(ordered[firsts(ordered)], keys)
    examples = np.zeros(rows.max(initial=-1) + 1, np.int64)
    examples[rows] = tokens
    row_of = np.zeros(counts.holding.shape[1], np.int32)
    row_of[tokens] = rows
    return CountArrays(counts.messages, counts.holding[:, examples]), row_of


def spam_weights(counts: CountArrays, spam: int, k: float) -> Floats:
    """Return each token's weight for spam against all other labels. An uncounted token's is 0."""
    smoothing = 2 * max(k, LEAST_K) / max(counts.messages.sum(), 1)
    in_spam, spam_total = counts.holding[spam], counts.messages[spam]
    in_others = counts.holding.sum(axis=0) - in_spam
    other_total = counts.messages.sum() - spam_total
    spam_rate = in_spam / max(spam_total, 1) + smoothing
    other_rate = in_others / max(other_total, 1) + smoothing
    weights: Floats = np.log(spam_rate / other_rate)
    return weights


def _log_absent(counts: Ints, total: int, k: float) -> Floats:
    """Return log(1 - p) for tokens with these counts, or 0 where p is 1."""
    logs = _log(total - counts + k) - _log(np.array(total + 2 * k))
    is_rare = 2 * counts < total  # log1p is more precise for these, and most tokens are rare.
    logs[is_rare] = np.log1p(-(counts[is_rare] + k) / (total + 2 * k))
    return logs


def _log(factors: Floats) -> Floats:
    """Return the log of each factor, and 0 for a factor that is 0."""
    logs: Floats = np.log(np.where(factors > 0, factors, 1.0))
    return logs
