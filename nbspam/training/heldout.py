"""Measure the held-out messages of a matrix, for any k."""

from collections.abc import Sequence

import numpy as np

from nbspam.model.evidence import Evidence, SectionSums
from nbspam.training.arrays import Floats, Ints, sums
from nbspam.training.matrix import SECTIONS, CountArrays, Matrix
from nbspam.training.summing import (
    EvidenceTable,
    KnownTokens,
    NaiveBayesTable,
    different_rows,
)


class HeldOut:
    """Some messages of a matrix, to be measured by counts that do not include them.

    Their tokens are looked up once, and then each k is cheap.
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
        header_tokens = sums(matrix.is_header[tokens], lengths)
        seen_in_spam = np.zeros_like(header_tokens)
        if spam is not None:
            is_seen = matrix.is_header & (counts.holding[spam] > 0)
            seen_in_spam = sums(is_seen[tokens], lengths)

        is_known = self.in_vocabulary[tokens]
        tokens, lengths = tokens[is_known], sums(is_known, lengths)
        is_used = np.zeros_like(self.in_vocabulary)
        is_used[tokens] = True
        self._rows, row_of = different_rows(counts, np.flatnonzero(is_used))
        section_of = matrix.section_of[tokens]
        in_section = [section_of == section for section in range(SECTIONS)]
        self._tokens = KnownTokens(
            rows=np.concatenate([row_of[tokens[chosen]] for chosen in in_section]),
            known=np.array([sums(chosen, lengths) for chosen in in_section]),
            sizes=matrix.section_sizes[messages].T,
            header_tokens=header_tokens,
            header_tokens_seen_in_spam=seen_in_spam,
        )

    def log_joints(self, k: float) -> Floats:
        """Return naive Bayes' log P(y, f), in an array of shape (messages, labels)."""
        return NaiveBayesTable(self._rows, self._histograms, k).log_joints(self._tokens)

    def evidence(self, k: float) -> Evidence[Floats]:
        """Return the messages' evidence from the counts alone, with every SVM sum 0."""
        assert self._spam is not None
        zeros = np.zeros((SECTIONS, len(self.messages)))
        table = EvidenceTable(self._rows, self._spam, k)
        return table.evidence(self._tokens, svm=zeros, ngrams=zeros[0])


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
