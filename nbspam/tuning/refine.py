"""Refit the tokens' weights by MAP estimation: cross-entropy with a Gaussian prior."""

from array import array

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from nbspam.bayes import calibration
from nbspam.bayes.model import Refinement
from nbspam.tuning import calibrate
from nbspam.tuning.heldout import spam_weights
from nbspam.tuning.matrix import Flags, Floats, Tally
from nbspam.tuning.sweep import Validation

VARIANCES = (2.5, 25.0, 250.0)
_GRADIENT_TOLERANCE = 0.01


def refine(validation: Validation, everything: Tally, k: float) -> tuple[Refinement, Floats]:
    """The weights for all the mail, and the validation messages' terms with theirs filled in."""
    problem = _Problem(validation, k)
    plain = validation.terms(k)
    by_fold = []
    for part, fold in zip(validation.parts.validation, validation.folds, strict=True):
        path = problem.fit(~part & ~validation.parts.test, validation.tally(part), VARIANCES)
        by_fold.append(
            [
                problem.sums(weights)[fold.messages] * calibration.root_scale(fold.known)
                for weights in path
            ]
        )
    candidates = [
        np.column_stack([plain[:, :-1], np.concatenate(refined)])
        for refined in zip(*by_fold, strict=True)
    ]

    def loss(terms: Floats) -> float:
        fitted = np.array(calibrate.fit(terms, validation.is_spam))
        return float(calibrate.losses(terms @ fitted, validation.is_spam).sum())

    best = int(np.argmin([loss(terms) for terms in candidates]))
    weights = problem.fit(np.ones(len(validation.matrix), bool), everything, VARIANCES[: best + 1])[
        -1
    ]
    return Refinement(array("d", weights.tobytes()), VARIANCES[best], {}), candidates[best]


class _Problem:
    """Logistic regression on the binary features, each message scaled for its length."""

    def __init__(self, validation: Validation, k: float) -> None:
        assert validation.spam is not None
        matrix = validation.matrix
        ones = np.ones(len(matrix.ids), np.float32)
        offsets = matrix.offsets.astype(np.int32 if len(ones) < 2**31 else np.int64)
        self._x = csr_array((ones, matrix.ids, offsets), (len(matrix), matrix.token_count))
        self._is_spam = matrix.y == validation.spam
        self._lengths = matrix.lengths
        self._spam = validation.spam
        self._k = k

    def sums(self, weights: Floats) -> Floats:
        """Each message's sum of weights."""
        result: Floats = self._x @ weights.astype(np.float32)
        return result

    def fit(self, chosen: Flags, tally: Tally, variances: tuple[float, ...]) -> list[Floats]:
        """The weights at each prior variance in turn, each fit starting from the last.

        A token's variance is in proportion to the size of its naive Bayes weight. The unknowns
        are the weights in units of the square root of that, and then the intercept.
        """
        unit = np.sqrt(np.abs(spam_weights(tally, self._spam, self._k)))
        scale = calibration.root_scale(self._lengths)
        curvature = np.zeros(len(chosen))

        def forward(unknowns: Floats) -> Floats:
            result: Floats = self.sums(unknowns[:-1] * unit) * scale + unknowns[-1]
            return result

        def backward(errors: Floats) -> Floats:
            return np.append((self._x.T @ (errors * scale).astype(np.float32)) * unit, errors.sum())

        def cost(unknowns: Floats, variance: float) -> tuple[float, Floats]:
            log_odds = forward(unknowns)
            p = calibrate.probabilities(log_odds)
            curvature[:] = p * (1 - p) * chosen
            loss = calibrate.losses(log_odds, self._is_spam)[chosen].sum()
            gradient = backward((p - self._is_spam) * chosen) + unknowns / variance
            return loss + unknowns @ unknowns / (2 * variance), gradient

        def hessian_times(_: Floats, direction: Floats, variance: float) -> Floats:
            return backward(forward(direction) * curvature) + direction / variance

        unknowns = np.zeros(len(unit) + 1)
        path = []
        for variance in variances:
            unknowns = minimize(
                cost,
                unknowns,
                (variance,),
                "L-BFGS-B",
                jac=True,
                options=dict(maxiter=20, maxcor=5, ftol=1e-3),
            ).x
            path.append(unknowns[:-1] * unit)
        return path
