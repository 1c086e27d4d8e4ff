"""Measure many held-out messages at once with numpy, for any k.

This gives the same values as `model.scoring` does for one message, and is tested against it.
"""

from collections.abc import Sequence

import numpy as np

from nbspam.model.evidence import LEAST_K, Evidence, SectionSums
from nbspam.training.arrays import Floats, Ints, sums
from nbspam.training.matrix import SECTIONS, CountArrays, Matrix


class HeldOut:
    """Some messages of a matrix, to be measured by counts that do not include them.

    A token's weight depends only on its count under each label, and there are few different rows of
    counts. So each token is replaced by the number of its row once, and then each k is cheap.
    """

    def __init__(
        self, matrix: Matrix, messages: Ints, counts: CountArrays, spam: int | None
    ) -> None:
        """`messages` are row numbers in the matrix, and `spam` is the spam label's number."""
        self.messages = messages
        self.in_vocabulary = counts.holding.max(axis=0) > 0
        self._spam = spam
        self._histograms = [np.bincount(row[self.in_vocabulary]) for row in counts.holding]

        tokens, lengths = matrix.tokens_of(messages), matrix.lengths[messages]
        self._header_tokens = sums(matrix.is_header[tokens], lengths)
        self._header_tokens_seen_in_spam = np.zeros(len(messages))
        if spam is not None:
            is_seen = matrix.is_header & (counts.holding[spam] > 0)
            self._header_tokens_seen_in_spam = sums(is_seen[tokens], lengths)

        is_known = self.in_vocabulary[tokens]
        tokens, lengths = tokens[is_known], sums(is_known, lengths)
        self._different_counts, row_of = _different_counts(counts, tokens)
        # These have an item for each section: the number of tokens in each message, the number of
        # known ones, and the rows of counts of all those known tokens, end to end.
        section_of = matrix.section_of[tokens]
        self._sizes = matrix.section_sizes[messages].T
        self._known = [sums(section_of == section, lengths) for section in range(SECTIONS)]
        self._rows = [row_of[tokens[section_of == section]] for section in range(SECTIONS)]

    def log_joints(self, k: float) -> Floats:
        """Return naive Bayes' log P(y, f), in an array of shape (messages, labels)."""
        totals, by_label = self._different_counts
        columns = []
        for total, counts, histogram in zip(totals, by_label, self._histograms, strict=True):
            with np.errstate(divide="ignore"):
                log_prior = np.log(total / totals.sum())
            lacking = total - np.arange(len(histogram)) + k
            all_absent = (_log(lacking) - _log(total + 2 * k)) @ histogram
            logits = _log(counts + k) - _log(total - counts + k)
            joints = log_prior + all_absent + self._section_sums(logits).sum(axis=0)
            if k == 0:  # Factors of 0 are counted and not multiplied, as in `bayes.weights`.
                zeros = (counts == 0).astype(float) - (counts == total)
                added_zeros = self._section_sums(zeros).sum(axis=0)
                joints[histogram[lacking == 0].sum() + added_zeros > 0] = -np.inf
            columns.append(joints)
        return np.column_stack(columns)

    def evidence(self, k: float) -> Evidence[Floats]:
        """Return the messages' evidence from the counts alone, with every SVM sum 0."""
        assert self._spam is not None
        weights = spam_weights(self._different_counts, self._spam, k)
        weight_sums = self._section_sums(weights)
        positive = self._section_sums(np.maximum(weights, 0) ** 3)
        negative = self._section_sums(np.maximum(-weights, 0) ** 3)
        zeros = np.zeros(len(self.messages))
        body, sender, trace = (
            SectionSums(
                self._sizes[at], self._known[at], weight_sums[at], positive[at], negative[at], zeros
            )
            for at in range(SECTIONS)
        )
        return Evidence(
            body, sender, trace, zeros, self._header_tokens, self._header_tokens_seen_in_spam
        )

    def _section_sums(self, value_of_row: Floats) -> Floats:
        """Add up a value for each known token, into an array of shape (sections, messages)."""
        sections = zip(self._rows, self._known, strict=True)
        return np.array([sums(value_of_row.take(rows), known) for rows, known in sections])


def _different_counts(counts: CountArrays, tokens: Ints) -> tuple[CountArrays, Ints]:
    """Return the different rows of counts that these tokens have, and each token's row number."""
    vocabulary_size = counts.holding.shape[1]
    used = np.flatnonzero(np.bincount(tokens, minlength=vocabulary_size))
    rows = np.zeros(len(used), np.int64)
    for label_counts, total in zip(counts.holding, counts.messages, strict=True):
        keys = rows * (total + 1) + label_counts[used]
        _, examples, rows = np.unique(keys, return_index=True, return_inverse=True)
    row_of = np.zeros(vocabulary_size, np.int32)
    row_of[used] = rows
    return CountArrays(counts.messages, counts.holding[:, used[examples]]), row_of


def concatenated(parts: Sequence[Evidence[Floats]]) -> Evidence[Floats]:
    """Join the evidence of several groups of messages, in order."""

    def joined(sections: list[SectionSums[Floats]]) -> SectionSums[Floats]:
        return SectionSums(*np.concatenate(sections, axis=1))

    return Evidence(
        body=joined([part.body for part in parts]),
        sender=joined([part.sender for part in parts]),
        trace=joined([part.trace for part in parts]),
        ngrams=np.concatenate([part.ngrams for part in parts]),
        header_tokens=np.concatenate([part.header_tokens for part in parts]),
        header_tokens_seen_in_spam=np.concatenate(
            [part.header_tokens_seen_in_spam for part in parts]
        ),
    )


def spam_weights(counts: CountArrays, spam: int, k: float) -> Floats:
    """Return each token's weight for spam against all other labels. An uncounted token's is 0."""
    smoothing = 2 * max(k, LEAST_K) / counts.messages.sum()
    in_spam, spam_total = counts.holding[spam], counts.messages[spam]
    in_others = counts.holding.sum(axis=0) - in_spam
    other_total = counts.messages.sum() - spam_total
    spam_rate = in_spam / max(spam_total, 1) + smoothing
    other_rate = in_others / max(other_total, 1) + smoothing
    weights: Floats = np.log(spam_rate / other_rate)
    return weights


def _log(factors: Floats) -> Floats:
    """Return the log of each factor, and 0 for a factor that is 0."""
    logs: Floats = np.log(np.where(factors > 0, factors, 1.0))
    return logs
