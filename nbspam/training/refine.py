"""Fit a second weight for each token and gram, as a linear support vector machine."""

from array import array

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import LinearOperator, cg

from nbspam.bayes.naive import DEFAULT_K
from nbspam.tokenizers.grams import BUCKETS
from nbspam.training.arrays import Flags, Floats, Ints
from nbspam.training.heldout import spam_weights
from nbspam.training.matrix import SECTIONS, CountArrays, Matrix
from nbspam.training.sweep import Validation
from nbspam.verdict import calibration
from nbspam.verdict.model import Refinement

# Of the Gaussian prior, for a feature whose count-based weight is 1. The fit hardly depends on it.
VARIANCE = 1.0
# A feature seen once would only memorise its message, and most tokens are seen once.
_LEAST_COUNT = 2
# Newton's method stops when the whole vector is this close to the optimum, beside its own length.
_TOLERANCE = 0.15
_MOST_STEPS = 30


def refine(validation: Validation) -> tuple[Refinement, Floats]:
    """The weights for all the mail, and the validation messages' held-out sums.

    The sums are of shape (4, messages): the three sections', and the grams' scaled for length.
    """
    assert validation.spam is not None
    matrix, parts = validation.matrix, validation.parts
    problem = _Problem(matrix, matrix.y == validation.spam)
    left_out = [part | parts.test for part in parts.validation]
    vocabularies = [fold.in_vocabulary for fold in validation.folds]
    left_out.append(np.zeros(len(matrix), bool))
    vocabularies.append(validation.pruned(matrix.counts).holding.max(axis=0) > 0)
    tasks = zip(left_out, vocabularies, strict=True)
    *by_fold, weights = validation.map(lambda task: problem.fit(*task), tasks)
    messages = [fold.messages for fold in validation.folds]
    held_out = np.vstack(list(map(problem.sums, by_fold, messages)))
    held_out[:, :SECTIONS] /= calibration.root_scale(matrix.section_sizes[validation.messages])

    by_token = np.zeros(matrix.token_count)
    by_token[problem.tokens] = weights[:-BUCKETS]
    by_gram = weights[-BUCKETS:] if len(matrix.grams) else weights[:0]
    refinement = Refinement(array("d", by_token.tobytes()), VARIANCE, array("f", by_gram.tobytes()))
    return refinement, held_out.T


class _Problem:
    """The binary features, with each section and the grams scaled for their own length."""

    def __init__(self, matrix: Matrix, is_spam: Flags) -> None:
        wanted = matrix.counts.holding.sum(axis=0) >= _LEAST_COUNT
        self.tokens = np.flatnonzero(wanted)
        ids, offsets = matrix.restricted(wanted)
        section_of = matrix.section_of[self.tokens]
        scales = calibration.root_scale(matrix.section_sizes).astype(np.float32)
        firsts = np.repeat(np.arange(len(matrix), dtype=np.int32) * SECTIONS, np.diff(offsets))
        values = scales.take(firsts + section_of[ids])
        words = csr_array((values, ids, offsets), (len(matrix), len(self.tokens)))

        lengths = matrix.gram_lengths
        values = np.repeat(calibration.root_scale(lengths).astype(np.float32), lengths)
        offsets = np.cumsum([0, *lengths], dtype=np.int32)
        grams = csr_array((values, matrix.grams.astype(np.int32), offsets), (len(matrix), BUCKETS))

        self._x = hstack([words, grams], format="csr")
        self._block_of = np.concatenate([section_of, np.full(BUCKETS, SECTIONS)])
        self._is_spam = is_spam
        self._counts = self._count(np.ones(len(matrix), bool))

    def _count(self, chosen: Flags) -> CountArrays:
        sides = [np.flatnonzero(chosen & side) for side in (~self._is_spam, self._is_spam)]
        holding = np.zeros((2, self._x.shape[1]), np.int64)
        for row, messages in zip(holding, sides, strict=True):
            for some in np.array_split(messages, len(messages) // 2000 + 1):
                row += np.bincount(self._x[some].indices, minlength=len(row))
        return CountArrays(np.array(list(map(len, sides))), holding)

    def sums(self, weights: Floats, messages: Ints) -> Floats:
        """Each block's part of these messages' margins."""
        by_block = weights[:, None] * (self._block_of[:, None] == np.arange(SECTIONS + 1))
        result: Floats = self._x[messages] @ by_block
        return result

    def fit(self, left_out: Flags, in_vocabulary: Flags) -> Floats:
        """The weights for all the other messages, and these tokens.

        A feature's prior variance is in proportion to the size of its count-based weight. The
        unknowns are the weights in units of the square root of that, and then the intercept.
        """
        counts = self._counts.without(self._count(left_out))
        unit = np.sqrt(np.abs(spam_weights(counts, 1, DEFAULT_K))).astype(np.float32)
        unit[counts.holding.sum(axis=0) < _LEAST_COUNT] = 0
        unit[:-BUCKETS] *= in_vocabulary[self.tokens]
        sign = np.where(self._is_spam, 1, -1).astype(np.float32)
        return _squared_hinge(self._x, unit, sign, ~left_out)[:-1] * unit


def _squared_hinge(x: csr_array, unit: Floats, sign: Floats, chosen: Flags) -> Floats:
    """Minimise the sum of max(0, 1 - sign * margin) ** 2, plus |unknowns| ** 2 / (2 * VARIANCE).

    Only the messages inside the margin take part in a step, and after the first few those are few.
    """

    def margins_of(rows: csr_array, unknowns: Floats) -> Floats:
        result: Floats = rows @ (unknowns[:-1] * unit) + unknowns[-1]
        return result

    def back(rows: csr_array, errors: Floats) -> Floats:
        return np.append((errors @ rows) * unit, errors.sum())

    def cost(unknowns: Floats, margins: Floats) -> float:
        short = np.maximum(1 - sign * margins, 0) * chosen
        return float(short @ short + unknowns @ unknowns / (2 * VARIANCE))

    def newton_step(rows: csr_array, gradient: Floats) -> Floats:
        hessian = LinearOperator(
            (len(gradient),) * 2,
            lambda v: 2 * back(rows, margins_of(rows, v)) + v / VARIANCE,
            dtype=np.float32,
        )
        step: Floats = cg(hessian, -gradient, rtol=0.1, maxiter=25)[0]
        return step

    unknowns = np.zeros(len(unit) + 1, np.float32)
    margins = np.zeros(len(sign), np.float32)
    for _ in range(_MOST_STEPS):
        inside = chosen & (sign * margins < 1)
        rows = x[inside]
        gradient = 2 * back(rows, (margins - sign)[inside]) + unknowns / VARIANCE
        if np.linalg.norm(gradient) * VARIANCE <= _TOLERANCE * np.linalg.norm(unknowns):
            break
        step = newton_step(rows, gradient)
        moved = margins_of(x, step)
        lengths = [1.0, 0.7, 0.5, 0.3, 0.1, 0.03]
        length = min(lengths, key=lambda t: cost(unknowns + t * step, margins + t * moved))
        unknowns += length * step
        margins += length * moved
    return unknowns
