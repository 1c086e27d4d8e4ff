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
# An SVM is fitted to the validation messages and a sample of the others, if all of them together
# would have more features than this. Each takes 8 bytes.
MOST_FEATURES = 25_000_000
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


class _FittedBlock(NamedTuple):
    features: Ints
    weights: Floats  # One for each feature, from the fit to all the mail.
    sums: Floats  # One for each validation message, from the fit that left it out.


def _cross_validate(folds: Folds, sections: list[int], with_ngrams: bool) -> list[_FittedBlock]:
    """Fit one SVM for each fold and one to all the mail. Return each block's part of the result."""
    memory.trim()
    matrix = folds.matrix
    messages, row_of = _distinct_messages(folds, np.isin(matrix.section_of, sections))
    is_spam = matrix.y[messages] == folds.spam
    is_repeated = matrix.counts.holding.sum(axis=0) >= _LEAST_COUNT
    blocks = [
        _Block(
            matrix.tokens,
            messages,
            is_repeated & (matrix.section_of == n),
            matrix.section_sizes[:, n],
        )
        for n in sections
    ]
    if with_ngrams:
        every_bucket = np.ones(BUCKETS, bool)
        blocks.append(_Block(matrix.ngrams, messages, every_bucket, np.diff(matrix.ngrams.offsets)))

    def fit_without(left_out: Flags) -> list[Floats]:
        rows = row_of[~left_out]
        copies = np.bincount(rows[rows >= 0], minlength=len(messages)).astype(np.float32)
        deviations = [block.prior_deviations(is_spam, copies) for block in blocks]
        in_vocabulary = folds.counts_without(left_out).holding.max(axis=0) > 0
        for index in range(len(sections)):  # A token that was pruned gets no weight.
            deviations[index] *= in_vocabulary[blocks[index].features]
        return _solve(blocks, deviations, is_spam, copies)

    # The fits take turns, since two threads would need two of the solver's large workspaces.
    weights_by_fold = [fit_without(part) for part in folds.parts.validation]
    final_weights = fit_without(np.zeros(len(matrix), bool))

    fitted = []
    for index, block in enumerate(blocks):
        held_out = [
            (block.x @ weights[index])[row_of[scored]]
            for weights, scored in zip(weights_by_fold, folds.messages_by_fold, strict=True)
        ]
        all_held_out = np.concatenate(held_out, dtype=np.float64)
        fitted.append(_FittedBlock(block.features, final_weights[index], all_held_out))
    return fitted


def _distinct_messages(folds: Folds, is_read: Flags) -> tuple[Ints, Ints]:
    """Choose the messages for an SVM that reads the tokens in `is_read`.

    Messages that have the same label and the same such tokens are one example. The result has one
    message for each example, and for each of the matrix's messages the position of its example, or
    -1 if it is not in the sample.
    """
    matrix = folds.matrix
    random = np.random.RandomState(0)  # The legacy generator's stream is the same in every numpy.
    token_keys = random.randint(2**62, size=matrix.token_count, dtype=np.int64) * is_read
    keys = matrix.totals(token_keys) + (matrix.y == folds.spam)
    _, firsts, example_of = np.unique(keys, return_index=True, return_inverse=True)

    is_sampled = np.zeros(len(firsts), bool)
    is_sampled[example_of[folds.messages]] = True
    sizes = (matrix.lengths + np.diff(matrix.ngrams.offsets))[firsts]
    others = random.permutation(np.flatnonzero(~is_sampled))
    room = MOST_FEATURES - sizes[is_sampled].sum()
    is_sampled[others[np.cumsum(sizes[others]) <= room]] = True
    position = np.where(is_sampled, np.cumsum(is_sampled) - 1, -1)
    return firsts[is_sampled], position[example_of]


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
