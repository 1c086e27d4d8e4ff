"""Fit two linear support vector machines: one to the headers, and one to the body and n-grams.

If one SVM had all the features, each part would leave to the other the messages that the other
gets right, and the headers would be too weak to judge padded spam. docs/maths.md has the objective.
"""

from array import array
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from nbspam.bayes.naive import DEFAULT_K
from nbspam.model.evidence import length_scale
from nbspam.model.model import SvmWeights
from nbspam.runtime import memory
from nbspam.tokenizer.ngrams import BUCKETS
from nbspam.training.arrays import Flags, Floats, Ints, sums
from nbspam.training.folds import Folds
from nbspam.training.matrix import BODY, SENDER, TRACE, CountArrays, SparseRows
from nbspam.training.summing import spam_weights

# The variance of the Gaussian prior, for a feature whose naive Bayes weight is 1. It is the
# parameter C of other SVM libraries. The fit hardly depends on it.
VARIANCE = 1.0
# A feature that one message alone has would only memorise that message, and most are like that.
_LEAST_COUNT = 2
# If the messages have more tokens and n-grams than this in all, the SVMs are fitted to an evenly
# spaced sample of them. Each takes 8 bytes.
MOST_FEATURES = 25_000_000
# The folds' fits only serve the calibration, so in a large corpus they read the validation messages
# and at most this many others. With much fewer, the calibration would be too steep.
_MOST_OTHER_MESSAGES = 15_000
# The solver stops when a step lowers the cost by less than this share of it.
_TOLERANCE = 1e-2
_REMEMBERED_STEPS = 5  # L-BFGS keeps two vectors as long as the weights for each of these.
# Only the messages inside the margin add to the cost's curvature. This is a rough value of their
# share, for the preconditioner. It affects how soon the solver ends, and not where.
_SHARE_INSIDE_MARGIN = 0.02
# Copying some rows of a matrix to multiply by them pays only if they are at most this share of it.
_FEW_ROWS = 0.25


class HeldOutSums(NamedTuple):
    """For each validation message, the sums of its SVM weights from a fit that did not see it."""

    body: Floats
    sender: Floats
    trace: Floats
    ngrams: Floats  # Unlike the others, this one is multiplied by its `length_scale`.


def fit(folds: Folds) -> tuple[SvmWeights, HeldOutSums]:
    """Return the SVM weights for all the mail, and the sums that the calibration is fitted to."""
    matrix = folds.matrix
    sender, trace = _cross_validate(folds, [SENDER, TRACE], with_ngrams=False)
    body, ngrams = _cross_validate(folds, [BODY], with_ngrams=True)

    by_token = np.zeros(matrix.token_count)
    for section in (body, sender, trace):
        by_token[section.features] = section.weights
    by_bucket = np.zeros(BUCKETS if len(matrix.ngrams.columns) else 0, np.float32)
    by_bucket[ngrams.features] = ngrams.weights
    weights = SvmWeights(array("d", by_token.tobytes()), VARIANCE, array("f", by_bucket.tobytes()))
    ngram_scale = length_scale(np.diff(matrix.ngrams.offsets)[folds.messages])
    held_out = HeldOutSums(body.sums, sender.sums, trace.sums, ngrams.sums * ngram_scale)
    return weights, held_out


class _Block:
    """The features of one kind, such as one section's tokens, in the messages that an SVM reads."""

    def __init__(self, rows: SparseRows, messages: Ints, is_wanted: Flags, sizes: Ints) -> None:
        """`is_wanted` picks the columns of `rows`. `sizes` are the lengths to normalise by."""
        counts = rows.column_counts(messages, len(is_wanted))
        is_kept = is_wanted & (counts > 0)
        self.features = np.flatnonzero(is_kept)  # The original number of each column.
        self.scale = length_scale(sizes[messages]).astype(np.float32)

        new_number = np.cumsum(is_kept, dtype=np.int32) - 1
        columns = np.empty(counts[is_kept].sum(), np.int32)
        offsets = [0]
        for step in rows.in_steps(messages):
            originals = rows.of(step)
            keep = is_kept[originals]
            kept_lengths = sums(keep, rows.offsets[step + 1] - rows.offsets[step])
            start = offsets[-1]
            offsets += (start + np.cumsum(kept_lengths)).tolist()
            columns[start : offsets[-1]] = new_number[originals[keep]]
        ones = np.ones(len(columns), np.float32)
        shape = (len(messages), len(self.features))
        self.x = csr_array((ones, columns, np.array(offsets, np.int32)), shape)

    def prior_deviations(self, is_spam: Flags, copies: Floats) -> Floats:
        """Return the prior's standard deviation for each weight, given each row's `copies`.

        The variance is in proportion to the size of the feature's naive Bayes weight.
        """
        classes = np.array([copies * ~is_spam, copies * is_spam], np.float32)
        counts = CountArrays(classes.sum(axis=1), classes @ self.x)
        deviations = np.sqrt(np.abs(spam_weights(counts, 1, DEFAULT_K))).astype(np.float32)
        deviations[counts.holding.sum(axis=0) < _LEAST_COUNT] = 0
        return deviations


class _Problem:
    """One SVM's features in some of the mail.

    Messages that have the same label, and the same features of the kinds that the SVM reads, share
    a row. `row_of` has the row of each of `messages`.
    """

    def __init__(
        self, folds: Folds, messages: Ints, sections: list[int], with_ngrams: bool
    ) -> None:
        memory.trim()
        matrix = folds.matrix
        self._folds = folds
        self._messages = messages
        self._sections = len(sections)
        is_spam = matrix.y[messages] == folds.spam

        keys = _hashes(matrix.tokens, messages, np.isin(matrix.section_of, sections)) + is_spam
        if with_ngrams:
            keys ^= _hashes(matrix.ngrams, messages, np.ones(BUCKETS, bool))
        _, firsts, self.row_of = np.unique(keys, return_index=True, return_inverse=True)
        self._is_spam = is_spam[firsts]

        rows = messages[firsts]
        is_repeated = matrix.counts.holding.sum(axis=0) >= _LEAST_COUNT
        self.blocks = []
        for section in sections:
            is_wanted = is_repeated & (matrix.section_of == section)
            sizes = matrix.section_sizes[:, section]
            self.blocks.append(_Block(matrix.tokens, rows, is_wanted, sizes))
        if with_ngrams:
            sizes = np.diff(matrix.ngrams.offsets)
            self.blocks.append(_Block(matrix.ngrams, rows, np.ones(BUCKETS, bool), sizes))

    def fit_without(self, left_out: Flags) -> list[Floats]:
        """Return each block's weights. `left_out` has a flag for each of the matrix's messages."""
        rows = self.row_of[~left_out[self._messages]]
        copies = np.bincount(rows, minlength=len(self._is_spam)).astype(np.float32)
        deviations = [block.prior_deviations(self._is_spam, copies) for block in self.blocks]
        in_vocabulary = self._folds.counts_without(left_out).holding.max(axis=0) > 0
        for index in range(self._sections):  # A token that is pruned gets no weight.
            deviations[index] *= in_vocabulary[self.blocks[index].features]
        return _solve(self.blocks, deviations, self._is_spam, copies)


def _hashes(rows: SparseRows, messages: Ints, is_read: Flags) -> Ints:
    """Hash each message's set of the columns in `is_read`, by adding up a random key for each."""
    keys = np.random.RandomState(len(is_read)).randint(2**62, size=len(is_read), dtype=np.int64)
    keys[~is_read] = 0
    lengths = np.diff(rows.offsets)
    steps = rows.in_steps(messages)
    return np.concatenate([sums(keys[rows.of(step)], lengths[step]) for step in steps])


class _FittedBlock(NamedTuple):
    features: Ints
    weights: Floats  # One for each feature, from the fit to all the mail.
    sums: Floats  # One for each validation message, from the fit that left it out.


def _cross_validate(folds: Folds, sections: list[int], with_ngrams: bool) -> list[_FittedBlock]:
    """Fit an SVM for each fold and one to all the mail. Return each block's part of the result.

    The fits take turns, since two threads would need two of the solver's large workspaces.
    """
    matrix = folds.matrix
    is_other = ~np.isin(np.arange(len(matrix)), folds.messages)
    messages = np.concatenate([folds.messages, folds.sample(is_other, _MOST_OTHER_MESSAGES)])
    problem = _Problem(folds, messages, sections, with_ngrams)
    sums = np.zeros((len(problem.blocks), len(folds.messages)))
    for part in folds.parts.validation:
        held_out = np.flatnonzero(part[folds.messages])
        for index, weights in enumerate(problem.fit_without(part)):
            sums[index, held_out] = (problem.blocks[index].x @ weights)[problem.row_of[held_out]]

    if len(messages) < len(matrix):
        del problem  # This frees its memory before the larger one is made.
        features = len(matrix.tokens.columns) + len(matrix.ngrams.columns)
        limit = len(matrix) * MOST_FEATURES // max(features, 1)
        sample = folds.sample(np.ones(len(matrix), bool), limit)
        problem = _Problem(folds, sample, sections, with_ngrams)
    final_weights = problem.fit_without(np.zeros(len(matrix), bool))
    features_by_block = [block.features for block in problem.blocks]
    return list(map(_FittedBlock, features_by_block, final_weights, sums))


def _solve(
    blocks: list[_Block], deviations: list[Floats], is_spam: Flags, copies: Floats
) -> list[Floats]:
    """Minimise the squared hinge loss plus the prior's penalty by L-BFGS, and return the weights.

    Each row's loss counts as often as `copies` says. The unknowns are the weights, each in units of
    its prior deviation, and then the intercept. The arithmetic is in single precision, because
    SciPy would otherwise copy the matrices.
    """
    sign = np.where(is_spam, 1, -1).astype(np.float32)
    block_ends = np.cumsum([len(block.features) for block in blocks])
    pairs = list(zip(blocks, deviations, strict=True))

    def weights_of(unknowns: Floats) -> list[Floats]:
        *by_block, _intercept = np.split(unknowns.astype(np.float32), block_ends)
        return [part * deviation for part, deviation in zip(by_block, deviations, strict=True)]

    # The cost is far more curved along common features than along rare ones. Dividing each unknown
    # by the root of its curvature (a Jacobi preconditioner) saves many of the solver's steps.
    squares = [(copies * block.scale**2) @ block.x * deviation**2 for block, deviation in pairs]
    curvature = 1 / VARIANCE + 2 * _SHARE_INSIDE_MARGIN * np.concatenate([*squares, [copies.sum()]])
    step_size = curvature**-0.5

    def cost_and_gradient(preconditioned: Floats) -> tuple[float, Floats]:
        unknowns = preconditioned * step_size
        margins = np.full(len(sign), unknowns[-1], np.float32)
        for block, weights in zip(blocks, weights_of(unknowns), strict=True):
            margins += block.scale * (block.x @ weights)
        shortfalls = np.maximum(1 - sign * margins, 0)
        cost = (copies * shortfalls) @ shortfalls + unknowns @ unknowns / (2 * VARIANCE)
        slopes = -2 * sign * copies * shortfalls
        by_block = [
            _transposed_product(block.x, slopes * block.scale) * deviation
            for block, deviation in pairs
        ]
        gradient = np.concatenate([*by_block, [slopes.sum()]]) + unknowns / VARIANCE
        return float(cost), gradient * step_size

    options = {"ftol": _TOLERANCE, "maxcor": _REMEMBERED_STEPS}
    start = np.zeros(len(step_size))
    solution = minimize(cost_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
    return weights_of(solution.x * step_size)


def _transposed_product(x: csr_array, by_row: Floats) -> Floats:
    """Return `by_row @ x`. After the solver's first few steps, most of `by_row` is 0."""
    rows = np.flatnonzero(by_row)
    product: Floats = by_row[rows] @ x[rows] if len(rows) <= _FEW_ROWS * len(by_row) else by_row @ x
    return product
