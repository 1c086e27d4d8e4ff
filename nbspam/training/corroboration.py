"""Decide which of the reports that a server's users share may train the site's model.

One user's word is not enough. Five newsletters that are wrongly reported as spam can make a model
junk such mail for everyone, and a model cannot tell them from a new kind of spam. So a report
counts only if it can be paired with another user's report of a similar message, under the same
label. Each report is in at most one pair. No user can therefore supply more than half of the
reports that count, and a user whom nobody agrees with supplies none.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from nbspam.store.journal import Journal
from nbspam.store.records import TrainingExample
from nbspam.training import corpus
from nbspam.training.arrays import Flags, Ints
from nbspam.training.matrix import BODY, Matrix

# Similarity is the cosine of two bodies' tf-idf vectors. Copies from one campaign are at least this
# close, and in trials on real mail no wanted message came this close to a spam.
_CLOSE = 0.25
# A report is compared with this many earlier ones, so that the time grows only linearly.
_WINDOW = 2000
# Different spam of one kind is often only loosely similar. But so, by chance, is about one wanted
# message in a hundred to one of a hundred spam. So a loose pair needs reports that are near in
# time, from users who each have at least this share of their reports in pairs.
_LOOSE = 0.1
_LOOSE_WINDOW = 100
_LEAST_PAIRED_SHARE = 0.15
_REPORTS_AT_ONCE = 250


def split_off_unsupported(
    journal: Journal, examples: list[TrainingExample], jobs: int | None
) -> tuple[list[TrainingExample], list[TrainingExample]]:
    """Return the examples that may be trained on, and the unsupported reports, now excluded."""
    reporters = [example.reporter for example in examples]
    if all(user is None for user in reporters):
        return examples, []
    matrix = corpus.from_journal(journal, examples, with_ngrams=False, jobs=jobs, progress=None)
    usable, unsupported = [], []
    for example, is_single in zip(examples, _unpaired(matrix, reporters), strict=True):
        if is_single:
            unsupported.append(example._replace(excluded=True))
        else:
            usable.append(example)
    return usable, unsupported


def _unpaired(matrix: Matrix, reporters: Sequence[str | None]) -> Flags:
    """Return which messages are reports that no other user's report supports.

    `reporters` has the user who reported each message of `matrix`, or None if it is not a report.
    The messages must be in the order in which they were learned.
    """
    reports = np.array([index for index, user in enumerate(reporters) if user is not None], int)
    # Some mail servers let one person log in as both Kim and kim.
    names = [user.casefold() for user in reporters if user is not None]
    _, users = np.unique(names, return_inverse=True)
    labels = matrix.y[reports]
    vectors = _tf_idf(matrix, reports)

    is_paired = _pair(vectors, users, labels, may_be_loose=np.ones(len(reports), bool))
    # Adding one gives the benefit of the doubt to a user who has made only a few reports.
    paired_share = (np.bincount(users, is_paired) + 1) / (np.bincount(users) + 1)
    may_be_loose = paired_share[users] >= _LEAST_PAIRED_SHARE
    if not may_be_loose.all():
        is_paired = _pair(vectors, users, labels, may_be_loose)
    result = np.zeros(len(matrix), bool)
    result[reports] = ~is_paired
    return result


def _pair(vectors: csr_array, users: Ints, labels: Ints, may_be_loose: Flags) -> Flags:
    """Pair each report with the most similar earlier one that is free. Return which are paired."""
    is_paired = np.zeros(len(users), bool)
    for start in range(0, len(users), _REPORTS_AT_ONCE):
        first = max(start - _WINDOW, 0)
        end = min(start + _REPORTS_AT_ONCE, len(users))
        similarities = (vectors[start:end] @ vectors[first:end].T).toarray()
        for report in range(start, end):
            earlier = np.arange(first, report)
            similarity = similarities[report - start, : len(earlier)]
            is_near = report - earlier <= _LOOSE_WINDOW
            needed = np.where(
                is_near & may_be_loose[earlier] & may_be_loose[report], _LOOSE, _CLOSE
            )
            is_candidate = (
                (similarity >= needed)
                & ~is_paired[earlier]
                & (labels[earlier] == labels[report])
                & (users[earlier] != users[report])
            )
            if is_candidate.any():
                partner = earlier[np.where(is_candidate, similarity, 0).argmax()]
                is_paired[report] = is_paired[partner] = True
    return is_paired


def _tf_idf(matrix: Matrix, messages: Ints) -> csr_array:
    """Return a vector of length 1 for each message's body. Headers are alike across a site."""
    frequencies = matrix.counts.holding.sum(axis=0)
    idf = np.log((len(matrix) + 1) / np.maximum(frequencies, 1)) * (matrix.section_of == BODY)
    tokens = matrix.tokens_of(messages)
    rows = np.repeat(np.arange(len(messages)), matrix.lengths[messages])
    weights = idf[tokens]
    norms = np.sqrt(np.bincount(rows, weights**2, minlength=len(messages)))
    weights /= np.maximum(norms, 1e-12)[rows]
    vectors = csr_array((weights, (rows, tokens)), shape=(len(messages), matrix.token_count))
    vectors.eliminate_zeros()
    return vectors
