"""Fit the maps from evidence to probability, on held-out messages."""

from math import log

import numpy as np
from scipy.linalg import cholesky
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from nbspam.model.calibration import Calibration, Formula
from nbspam.training.arrays import Flags, Floats

# The OpenBLAS in each library takes a buffer at its first use, and hangs or exits if mail has
# filled the memory by then. So each is used once now, while there is room.
np.linalg.cholesky(np.eye(2))
cholesky(np.eye(2))

# Which terms each map has.
_PADDED = np.array(Calibration(intercept=1, headers=1, refined_headers=1, spammiest=1), bool)
_USUAL = ~_PADDED | np.array(Calibration(intercept=1), bool)
_MAY_BE_NEGATIVE = np.array(Calibration(intercept=1, shortness=1), bool)
# A Gaussian prior, in log odds for each term at its root mean square. It keeps the fit sound on
# a few dozen messages, which any steep enough map would separate.
_PRIOR_MEAN = np.ones(len(Calibration._fields))
_PRIOR_MEAN[: Calibration._fields.index("per_token")] = 0
_PRIOR_MEAN[Calibration._fields.index("per_token")] = 3
# Its precision is this over the number of messages.
_PRIOR_MESSAGES = 200
_LEAST_SCALE = 1e-12  # a huge k makes predictors so small that scoring would round them away
# The odds of spam that each map assumes. What was taught says little: Junk folders get emptied,
# and people teach far more spam than ham.
_USUAL_ODDS = 1 / 2
_PADDED_ODDS = 1 / 3
# Counts alone take the headers of new wanted mail for spam more often than refined weights do.
_PADDED_ODDS_UNREFINED = 1 / 15
# A model that has gone on growing by spam alone takes whatever is new for spam, and has no new ham
# to show that up. Once this share of its mail is such spam, its log odds fall at this rate.
HARMLESS_LATE_SHARE = 0.3
_LOG_ODDS_PER_LATE_SHARE = 6
# Headers change soonest, so with more than this share of the spam late they cannot decide alone.
_MOST_LATE_SPAM_FOR_HEADERS = 0.25
# Up to this share of mistakes on held-out mail is put down to hard cases, and not to wrong labels.
_HARD_SHARE = 0.005
# Nor is any beyond this: the two kinds of mail then simply overlap.
_MOST_WRONG_SHARE = 0.1
_RELABELLING_ROUNDS = 10


def fit_formula(predictors: Floats, is_spam: Flags, late_share: float) -> Formula:
    """Fit both maps. `late_share` is the share of the mail that is spam newer than any ham."""
    truth = likely_truth(predictors, is_spam)
    taught_odds = max(is_spam.sum(), 1) / max((~is_spam).sum(), 1)
    discount = _LOG_ODDS_PER_LATE_SHARE * max(late_share - HARMLESS_LATE_SHARE, 0)
    usual = fit(predictors, truth).raised(log(_USUAL_ODDS / taught_odds) - discount)
    if late_share > _MOST_LATE_SPAM_FOR_HEADERS * is_spam.mean():
        return Formula(usual)
    padded = fit(predictors, truth, _PADDED)
    odds = _PADDED_ODDS if padded.refined_headers else _PADDED_ODDS_UNREFINED
    return Formula(usual, padded.raised(log(odds / taught_odds)))


def fit(predictors: Floats, is_spam: Flags | Floats, terms: Flags = _USUAL) -> Calibration:
    """Fit one map to an array of (messages, predictors). No evidence may count backward."""
    scale = np.sqrt(np.mean(predictors**2, axis=0))
    used = terms & (scale > _LEAST_SCALE)
    x, precision = predictors[:, used] / scale[used], _PRIOR_MESSAGES / len(predictors)
    least = np.where(_MAY_BE_NEGATIVE[used], -np.inf, 0)
    found = np.zeros(len(scale))
    found[used] = logistic_regression(x, is_spam, _PRIOR_MEAN[used], precision, least) / scale[used]
    return Calibration(*found.tolist())


def logistic_regression(
    x: Floats, y: Flags | Floats, mean: Floats, precision: float, least: Floats | float = -np.inf
) -> Floats:
    """The likeliest coefficients from `least` up, under a Gaussian prior around `mean`."""

    def cost_and_gradient(w: Floats) -> tuple[float, Floats]:
        log_odds, off = x @ w, w - mean
        cost = losses(log_odds, y).sum() + precision / 2 * off @ off
        return cost, (expit(log_odds) - y) @ x + precision * off

    found: Floats = minimize(
        cost_and_gradient,
        mean,
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(least),
        options={"ftol": 1e-7, "maxcor": 30},
    ).x
    return found


def likely_truth(predictors: Floats, is_spam: Flags) -> Floats:
    """The probability that each message is really spam, given that some labels may be wrong.

    A map fitted to labels of which 3% are wrong is never surer than 97%, and so calls nothing spam.
    This estimates the share of wrong labels by expectation maximisation.
    """
    truth: Floats = (predictors @ np.array(fit(predictors, is_spam)) > 0).astype(float)
    for _ in range(_RELABELLING_ROUNDS):
        wrong_share = min(np.abs(truth - is_spam).mean(), _MOST_WRONG_SHARE)
        if wrong_share <= _HARD_SHARE:
            return is_spam.astype(float)
        log_odds = predictors @ np.array(fit(predictors, truth))
        truth = expit(log_odds - np.where(is_spam, 1, -1) * log(wrong_share))
    return truth


def loss(predictors: Floats, is_spam: Flags) -> float:
    """The mean cross-entropy of the map fitted to these messages."""
    return float(losses(predictors @ np.array(fit(predictors, is_spam)), is_spam).mean())


def losses(log_odds: Floats, is_spam: Flags | Floats) -> Floats:
    """Each message's cross-entropy."""
    either_way = np.log1p(np.exp(-np.abs(log_odds)))
    each: Floats = np.maximum(log_odds, 0) - log_odds * is_spam + either_way
    return each
