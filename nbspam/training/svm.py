"""Fit a second weight for each token and gram, by linear support vector machines.

The headers have one machine and the body another. Fitted together, each would leave to the other
the messages that the other gets right, and the headers would be too weak to judge padded spam.
"""

from array import array

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack

from nbspam.bayes.naive import DEFAULT_K
from nbspam.model.evidence import length_scale
from nbspam.model.model import SvmWeights
from nbspam.tokenizer.ngrams import BUCKETS
from nbspam.training.arrays import Flags, Floats, Ints
from nbspam.training.heldout import spam_weights
from nbspam.training.matrix import BODY, SECTIONS, CountArrays, Matrix
from nbspam.training.sweep import Validation

# Of the Gaussian prior, for a feature whose count-based weight is 1. The fit hardly depends on it.
VARIANCE = 1.0
# A feature seen once would only memorise its message, and most tokens are seen once.
_LEAST_COUNT = 2
# The solver stops when a step lowers the cost by less than this share of it.
_TOLERANCE = 4e-3
_REMEMBERED_STEPS = 5  # each takes two vectors as long as the weights
_GRAMS = SECTIONS  # their block comes after the sections'


def refine(validation: Validation) -> tuple[SvmWeights, Floats]:
    """The weights for all the mail, and the validation messages' held-out sums.

    The sums are of shape (4, messages): the three sections', and the grams' scaled for length.
    """
    matrix = validation.matrix
    is_repeated = matrix.counts.holding.sum(axis=0) >= _LEAST_COUNT
    in_body = matrix.section_of == BODY
    weights = np.zeros(matrix.token_count + BUCKETS)  # the tokens', and then the grams'
    held_out = np.zeros((len(validation.messages), SECTIONS + 1))
    for wanted, with_ngrams in ((~in_body, False), (in_body, True)):
        machine = _Machine(validation, wanted & is_repeated, with_ngrams)
        weights[machine.features], sums = machine.cross_validate()
        held_out += sums
    held_out[:, :SECTIONS] /= length_scale(matrix.section_sizes[validation.messages])

    by_token = array("d", weights[:-BUCKETS].tobytes())
    by_gram = array("f", weights[-BUCKETS:].astype(np.float32).tobytes() * bool(len(matrix.ngrams)))
    return SvmWeights(by_token, VARIANCE, by_gram), held_out.T


class _Machine:
    """A support vector machine on some features. Each section is scaled for its own length."""

    def __init__(self, validation: Validation, tokens: Flags, with_ngrams: bool) -> None:
        matrix = validation.matrix
        self.features = np.flatnonzero(tokens)  # numbered as the tokens, and then the grams
        self._x = _token_table(matrix, tokens)
        if with_ngrams:
            buckets = np.flatnonzero(np.bincount(matrix.ngrams) >= _LEAST_COUNT)
            self.features = np.append(self.features, matrix.token_count + buckets)
            self._x = hstack([self._x, _gram_table(matrix)[:, buckets]], format="csr")
        self._block_of = np.append(matrix.section_of, np.full(BUCKETS, _GRAMS))[self.features]
        self._validation = validation
        self._is_spam = matrix.y == validation.spam
        self._counts = self._count(np.ones(len(matrix), bool))

    def cross_validate(self) -> tuple[Floats, Floats]:
        """The weights for all the mail, and each block's sum for each validation message."""
        validation, matrix = self._validation, self._validation.matrix
        left_out = [part | validation.parts.test for part in validation.parts.validation]
        vocabularies = [fold.in_vocabulary for fold in validation.folds]
        left_out.append(np.zeros(len(matrix), bool))
        vocabularies.append(validation.pruned(matrix.counts).holding.max(axis=0) > 0)
        tasks = zip(left_out, vocabularies, strict=True)
        *by_fold, weights = validation.map(lambda task: self._fit(*task), tasks)
        messages = [fold.messages for fold in validation.folds]
        return weights, np.vstack(list(map(self._sums, by_fold, messages)))

    def _count(self, chosen: Flags) -> CountArrays:
        sides = [np.flatnonzero(chosen & side) for side in (~self._is_spam, self._is_spam)]
        holding = np.zeros((2, len(self.features)), np.int64)
        for row, messages in zip(holding, sides, strict=True):
            for some in np.array_split(messages, len(messages) // 2000 + 1):
                row += np.bincount(self._x[some].indices, minlength=len(row))
        return CountArrays(np.array(list(map(len, sides))), holding)

    def _sums(self, weights: Floats, messages: Ints) -> Floats:
        by_block = weights[:, None] * (self._block_of[:, None] == np.arange(SECTIONS + 1))
        result: Floats = self._x[messages] @ by_block
        return result

    def _fit(self, left_out: Flags, in_vocabulary: Flags) -> Floats:
        """The weights for all the other messages, and these tokens.

        A feature's prior variance is in proportion to the size of its count-based weight.
        """
        counts = self._counts.without(self._count(left_out))
        unit = np.sqrt(np.abs(spam_weights(counts, 1, DEFAULT_K))).astype(np.float32)
        unit[counts.holding.sum(axis=0) < _LEAST_COUNT] = 0
        unit *= np.append(in_vocabulary, np.ones(BUCKETS, bool))[self.features]
        return squared_hinge(self._x, unit, self._is_spam, ~left_out)[:-1] * unit


def _token_table(matrix: Matrix, wanted: Flags) -> csr_array:
    ids, offsets = matrix.restricted(wanted)
    scales = length_scale(matrix.section_sizes).astype(np.float32)
    firsts = np.repeat(np.arange(len(matrix), dtype=np.int32) * SECTIONS, np.diff(offsets))
    values = scales.take(firsts + matrix.section_of[wanted][ids])
    return csr_array((values, ids, offsets), (len(matrix), wanted.sum()))


def _gram_table(matrix: Matrix) -> csr_array:
    lengths = matrix.ngram_lengths
    values = np.repeat(length_scale(lengths).astype(np.float32), lengths)
    offsets = np.cumsum([0, *lengths], dtype=np.int32)
    return csr_array((values, matrix.ngrams.astype(np.int32), offsets), (len(matrix), BUCKETS))


def squared_hinge(x: csr_array, unit: Floats, is_spam: Flags, chosen: Flags) -> Floats:
    """Minimise the sum of max(0, 1 - sign * margin) ** 2, plus |unknowns| ** 2 / (2 * VARIANCE).

    The unknowns are the weights, each as a multiple of its `unit`, and then the intercept.
    """
    sign = np.where(is_spam, 1, -1).astype(np.float32)

    def cost_and_gradient(unknowns: Floats) -> tuple[float, Floats]:
        single = unknowns.astype(np.float32)  # or SciPy would copy the table to double precision
        short = np.maximum(1 - sign * (x @ (single[:-1] * unit) + single[-1]), 0) * chosen
        inside = np.flatnonzero(short)  # after a few steps, few messages fall short
        errors = -2 * (sign * short)[inside]
        gradient = np.append((errors @ x[inside]) * unit, errors.sum()) + unknowns / VARIANCE
        return float(short @ short + unknowns @ unknowns / (2 * VARIANCE)), gradient

    options = {"ftol": _TOLERANCE, "maxcor": _REMEMBERED_STEPS}
    start = np.zeros(len(unit) + 1)
    found: Floats = minimize(
        cost_and_gradient, start, method="L-BFGS-B", jac=True, options=options
    ).x
    return found
