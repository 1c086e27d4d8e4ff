"""Fit the maps from evidence to probability, on held-out messages."""

from math import log

import numpy as np

from nbspam.training.arrays import Flags, Floats
from nbspam.verdict.calibration import Calibration, Cutoffs, Formula, logit

# A Gaussian prior, in log odds for each term at its root mean square. It keeps the fit sound on
# a few dozen messages, which any steep enough map would separate.
_PRIOR_MEAN = np.array(
    Calibration(per_token=3, refined_body=1, refined_sender=1, refined_route=1, refined_grams=1)
)
# Its precision is this over the number of messages.
_PRIOR_MESSAGES = 60
_FIRST_EVIDENCE = Calibration._fields.index("per_root")
_CUBES = np.array(Calibration(cubes_per_root=1, cubes_per_token=1), bool)
_LEAST_SCALE = 1e-12  # a huge k makes predictors so small that scoring would round them away
# Junk folders get emptied, so a few dozen spam among hundreds of ham does not mean that spam is
# rare. The odds of spam are taken as if there were so many more messages of each kind.
_IMAGINED_MESSAGES = 100
# Caution assumes these odds of spam, whatever was taught: people teach far more spam than ham.
_CAUTIOUS_ODDS = 1 / 3
# A model that would catch nearly all held-out spam can afford more care, and is the surest of
# mail that has drifted. One that would catch less may take a little more risk, in log odds.
_AIMED_CATCH = 0.9
_MOST_RISK = 0.4
# A model that has gone on growing by spam alone takes whatever is new for spam, and has no new ham
# to show that up. Once this share of its mail is such spam, caution grows at this rate.
HARMLESS_LATE_SHARE = 0.3
_LOG_ODDS_PER_LATE_SHARE = 6
# Up to this share of mistakes on held-out mail is put down to hard cases, and not to wrong labels.
_HARD_SHARE = 0.005
# Nor is any beyond this: the two kinds of mail then simply overlap.
_MOST_WRONG_SHARE = 0.1
_RELABELLING_ROUNDS = 10


def fit_formula(
    whole: Floats, written: Floats, is_spam: Flags, late_share: float, is_refined: bool
) -> Formula:
    """Both maps, from the predictors with the route and without it.

    `late_share` is the share of the mail that is spam newer than any ham.
    """
    truth = likely_truth(whole, is_spam)
    spam, ham = max(is_spam.sum(), 1), max((~is_spam).sum(), 1)
    taught_odds = spam / ham
    odds = (spam + _IMAGINED_MESSAGES) / (ham + _IMAGINED_MESSAGES)
    estimate = fit(whole, truth).raised(log(odds / taught_odds))
    # Without the cubes, a few tokens that only spam has had are not enough for a spam verdict.
    caution = fit(written * ~_CUBES, truth).raised(log(_CAUTIOUS_ODDS / taught_odds))
    if not is_refined and is_spam.any():  # a refined model is careful enough as it is
        caution = caution.raised(_toward_aim(written[is_spam] @ caution))
    discount = _LOG_ODDS_PER_LATE_SHARE * max(late_share - HARMLESS_LATE_SHARE, 0)
    return Formula(estimate, caution.raised(-discount))


def _toward_aim(spam_log_odds: Floats) -> float:
    """What to add, so that the default cut-off catches the aimed share of this spam."""
    last_caught = float(np.quantile(spam_log_odds, 1 - _AIMED_CATCH))
    return min(logit(Cutoffs().spam) - last_caught, _MOST_RISK)


def fit(predictors: Floats, is_spam: Flags | Floats) -> Calibration:
    """Logistic regression on (messages, predictors), in which no evidence counts backward."""
    scale = np.sqrt(np.mean(predictors**2, axis=0))
    free = scale > _LEAST_SCALE
    while True:
        found = np.zeros(len(scale))
        found[free] = _newton(predictors[:, free] / scale[free], is_spam, _PRIOR_MEAN[free])
        worst = _FIRST_EVIDENCE + int(found[_FIRST_EVIDENCE:].argmin())
        if found[worst] >= 0:
            found[free] /= scale[free]
            return Calibration(*found.tolist())
        free[worst] = False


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
        truth = probabilities(log_odds - np.where(is_spam, 1, -1) * log(wrong_share))
    return truth


def loss(predictors: Floats, is_spam: Flags) -> float:
    """The mean cross-entropy of the map fitted to these messages."""
    return float(losses(predictors @ np.array(fit(predictors, is_spam)), is_spam).mean())


def _newton(x: Floats, is_spam: Flags | Floats, mean: Floats) -> Floats:
    precision = _PRIOR_MESSAGES / len(x)

    def cost(w: Floats) -> float:
        return float(losses(x @ w, is_spam).sum() + precision / 2 * np.sum((w - mean) ** 2))

    w = mean.astype(float)
    current = cost(w)
    for _ in range(100):
        p = probabilities(x @ w)
        curvature = (x.T * (p * (1 - p))) @ x + precision * np.eye(len(w))
        step = np.linalg.solve(curvature, x.T @ (p - is_spam) + precision * (w - mean))
        while (reached := cost(w - step)) > current + 1e-9:
            step /= 2
        w -= step
        if current - reached < 1e-6:
            break
        current = reached
    return w


def losses(log_odds: Floats, is_spam: Flags | Floats) -> Floats:
    """Each message's cross-entropy."""
    either_way = np.log1p(np.exp(-np.abs(log_odds)))
    each: Floats = np.maximum(log_odds, 0) - log_odds * is_spam + either_way
    return each


def probabilities(log_odds: Floats) -> Floats:
    """The logistic function."""
    each: Floats = 1 / (1 + np.exp(-np.maximum(log_odds, -700)))
    return each
