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
    is_report = np.array([user is not None for user in reporters])
    # Some mail servers let one person log in as both Kim and kim.
    _, users = np.unique([(user or "").casefold() for user in reporters], return_inverse=True)
    everything = np.ones(len(matrix), bool)
    is_paired = _pair(matrix, users, is_report, idf_from=everything, may_be_loose=True)

    # Adding one gives the benefit of the doubt to a user who has made only a few reports.
    paired_share = (np.bincount(users, is_paired) + 1) / (np.bincount(users, is_report) + 1)
    is_doubtful = is_report & (paired_share[users] < _LEAST_PAIRED_SHARE)
    if is_doubtful.any():
        # Pair again as if those users did not exist, so that they cannot even change which of the
        # others' reports count. Then their reports may still form close pairs with what is left.
        trusted = ~is_doubtful
        is_paired = _pair(matrix, users, is_report & trusted, idf_from=trusted, may_be_loose=True)
        left = is_report & ~is_paired
        is_paired |= _pair(matrix, users, left, idf_from=everything, may_be_loose=False)
    result: Flags = is_report & ~is_paired
    return result


def _pair(matrix: Matrix, users: Ints, chosen: Flags, idf_from: Flags, may_be_loose: bool) -> Flags:
    """Pair each chosen message with the most similar earlier one that is still free.

    Returns which messages of `matrix` are now in a pair.
    """
    reports = np.flatnonzero(chosen)
    result = np.zeros(len(matrix), bool)
    if len(reports) < 2:
        return result
    vectors = _tf_idf(matrix, reports, idf_from)
    users, labels = users[reports], matrix.y[reports]
    is_paired = np.zeros(len(reports), bool)
    for start in range(0, len(reports), _REPORTS_AT_ONCE):
        first = max(start - _WINDOW, 0)
        end = min(start + _REPORTS_AT_ONCE, len(reports))
        similarities = (vectors[start:end] @ vectors[first:end].T).toarray()
        for report in range(start, end):
            earlier = np.arange(first, report)
            similarity = similarities[report - start, : len(earlier)]
            is_near = report - earlier <= _LOOSE_WINDOW
            is_candidate = (
                (similarity >= np.where(is_near & may_be_loose, _LOOSE, _CLOSE))
                & ~is_paired[earlier]
                & (labels[earlier] == labels[report])
                & (users[earlier] != users[report])
            )
            if is_candidate.any():
                partner = earlier[np.where(is_candidate, similarity, 0).argmax()]
                is_paired[report] = is_paired[partner] = True
    result[reports] = is_paired
    return result


def _tf_idf(matrix: Matrix, messages: Ints, idf_from: Flags) -> csr_array:
    """Return a vector of length 1 for each message's body. Headers are alike across a site."""
    frequencies = matrix.count(idf_from).holding.sum(axis=0)
    idf = np.log((idf_from.sum() + 1) / np.maximum(frequencies, 1))
    idf[matrix.section_of != BODY] = 0
    tokens = matrix.tokens_of(messages)
    rows = np.repeat(np.arange(len(messages)), matrix.lengths[messages])
    weights = idf[tokens]
    norms = np.sqrt(np.bincount(rows, weights**2, minlength=len(messages)))
    weights /= np.maximum(norms, 1e-12)[rows]
    vectors = csr_array((weights, (rows, tokens)), shape=(len(messages), matrix.token_count))
    vectors.eliminate_zeros()
    return vectors
