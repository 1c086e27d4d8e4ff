"""Fit a model's `ScoreFormula` to the evidence of held-out messages, by logistic regression."""

from math import log

import numpy as np
from scipy.linalg import cholesky
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from nbspam.model.calibration import Calibration, ScoreFormula
from nbspam.model.evidence import Evidence, predictors
from nbspam.model.familiarity import Familiarity
from nbspam.training.arrays import Flags, Floats

# numpy and scipy each have a copy of OpenBLAS, which takes a buffer at its first use, and hangs or
# exits if mail has filled the memory by then. So each is used once now, while there is room.
np.linalg.cholesky(np.eye(2))
cholesky(np.eye(2))

# The predictors that each of the two calibrations uses.
_MAIN_TERMS = ~np.array(Calibration(mean_header_weight=1, svm_headers=1), bool)
_PADDED_TERMS = np.array(
    Calibration(intercept=1, mean_header_weight=1, svm_headers=1, spammiest_words=1), bool
)
# Only the intercept may be negative, since evidence of spam must never count against spam.
_LOWER_BOUNDS = np.array(Calibration(intercept=-np.inf))

# The coefficients have a Gaussian prior. These are its means, in log odds for a predictor at its
# root mean square.
_MAIN_PRIOR = Calibration(mean_weight=3, svm_body=1, svm_sender=1, svm_trace=1, svm_ngrams=1)
_PADDED_PRIOR = Calibration(mean_header_weight=1, svm_headers=1, spammiest_words=1)
# Spam and ham are often separable, and the likeliest calibration would then be infinitely steep.
# The prior's precision is at least this, and rises quickly below about this number of messages.
_LEAST_PRECISION = 0.1
_FEW_MESSAGES = 100
# A huge k makes a predictor so small that scoring would round it away. It is then left out.
_LEAST_SCALE = 1e-12

# The share of spam in the training mail says little about the share in new mail: Junk folders get
# emptied, and people teach far more spam than ham. So each calibration is shifted to fixed prior
# odds of spam. They are lower for the one for padded spam, which ignores the wanted words.
_PRIOR_ODDS = 1 / 2
_PRIOR_ODDS_IF_PADDED = 1 / 3
# A shift must not take the place of evidence. So it adds at most this to the log odds, and the
# intercept stays below the default spam cut-off, which is at 5.3.
_MOST_PRIOR_SHIFT = 3.0
_HIGHEST_INTERCEPT = 5.0

# A model that goes on growing by spam alone takes whatever is new for spam, and has no new ham to
# show that up. Once this share of its mail is spam newer than its ham, the log odds are lowered.
HARMLESS_NEWER_SPAM_SHARE = 0.3
_LOG_ODDS_PER_NEWER_SPAM_SHARE = 6

# A message is unfamiliar if its headers are newer to the model than those of this share of spam.
# With a higher share, a model of narrow ham and recent spam takes most newsletters for spam.
_FAMILIAR_SHARE = 0.75
# Ordinary spam is about this new even to a large model. Held-out spam is less so only if it is
# mostly one campaign, and the next campaign should not be unfamiliar for that reason alone.
_LEAST_USUAL_NOVELTY = 0.15
# A model knows bare texts if this many of its spam had no headers, or this share of them.
_LEAST_BARE_SPAM = 10
_LEAST_BARE_SHARE = 0.1

# Up to this share of mistakes on held-out mail is put down to hard cases, and not to label noise.
_HARD_SHARE = 0.005
# Mistakes beyond this share are not put down to label noise either: the two classes then overlap.
_MOST_NOISE_SHARE = 0.1
_EM_ROUNDS = 10


def fit_formula(
    evidence: Evidence[Floats], is_spam: Flags, newer_spam_share: float
) -> ScoreFormula:
    """Fit the formula to held-out messages.

    `newer_spam_share` is the share of all the training mail that is spam newer than the ham.
    """
    inputs = predictor_table(evidence)
    targets = denoised_labels(inputs, is_spam)
    training_odds = max(is_spam.sum(), 1) / max((~is_spam).sum(), 1)
    excess_spam = max(newer_spam_share - HARMLESS_NEWER_SPAM_SHARE, 0)
    discount = _LOG_ODDS_PER_NEWER_SPAM_SHARE * excess_spam

    def shifted(fitted: Calibration, prior_odds: float) -> Calibration:
        shift = min(log(prior_odds / training_odds), _MOST_PRIOR_SHIFT)
        intercept = min(fitted.intercept + shift, _HIGHEST_INTERCEPT) - discount
        return fitted._replace(intercept=intercept)

    main = shifted(fit(inputs, targets), _PRIOR_ODDS)
    padded = Calibration()
    # Without real headers the second calibration would judge by the subject alone, and often err.
    if evidence.trace.weights.any():
        padded = shifted(fit(inputs, targets, _PADDED_TERMS, _PADDED_PRIOR), _PRIOR_ODDS_IF_PADDED)
    return ScoreFormula(main, padded, _fit_familiarity(evidence, is_spam))


def _fit_familiarity(evidence: Evidence[Floats], is_spam: Flags) -> Familiarity:
    has_headers = evidence.header_tokens > 0
    novelties = Familiarity().novelty(evidence, np)[is_spam & has_headers]
    usual_novelty = 0.0  # A model of bare texts finds all headers unfamiliar.
    if len(novelties):
        usual_novelty = max(float(np.quantile(novelties, _FAMILIAR_SHARE)), _LEAST_USUAL_NOVELTY)
    bare_spam = np.sum(is_spam & ~has_headers)
    return Familiarity(
        usual_novelty=usual_novelty,
        knows_bare_text=bool(bare_spam >= min(_LEAST_BARE_SPAM, _LEAST_BARE_SHARE * is_spam.sum())),
    )


def predictor_table(evidence: Evidence[Floats]) -> Floats:
    """Return the calibration's inputs, in an array of shape (messages, predictors).

    A message with no known token scores 0.5 whatever is fitted, so its row is all zeros.
    """
    return np.where(evidence.known_tokens > 0, predictors(evidence), 0).T


def fit(
    inputs: Floats,
    is_spam: Flags | Floats,
    terms: Flags = _MAIN_TERMS,
    prior: Calibration = _MAIN_PRIOR,
) -> Calibration:
    """Fit one calibration to a `predictor_table`. `terms` says which predictors it may use."""
    scale = np.sqrt(np.mean(inputs**2, axis=0))
    used = terms & (scale > _LEAST_SCALE)
    precision = _LEAST_PRECISION + (_FEW_MESSAGES / len(inputs)) ** 2
    scaled_coefficients = logistic_regression(
        inputs[:, used] / scale[used],
        is_spam,
        np.array(prior)[used],
        precision,
        _LOWER_BOUNDS[used],
    )
    coefficients = np.zeros(len(scale))
    coefficients[used] = scaled_coefficients / scale[used]
    return Calibration(*coefficients.tolist())


def logistic_regression(
    x: Floats, y: Flags | Floats, mean: Floats, precision: float, least: Floats | float = -np.inf
) -> Floats:
    """Return the most probable coefficients, under a Gaussian prior with this mean and precision.

    No coefficient is below its bound in `least`. A target in `y` may be any probability.
    """

    def cost_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        log_odds, from_mean = x @ coefficients, coefficients - mean
        cost = log_losses(log_odds, y).sum() + precision / 2 * from_mean @ from_mean
        return cost, (expit(log_odds) - y) @ x + precision * from_mean

    coefficients: Floats = minimize(
        cost_and_gradient,
        mean,
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(least),
        options={"ftol": 1e-7, "maxcor": 30},
    ).x
    return coefficients


def denoised_labels(inputs: Floats, is_spam: Flags) -> Floats:
    """Return the probability that each message is really spam, given that some labels are wrong.

    A calibration that is fitted to labels of which 3% are wrong is never surer than 97%, and so
    calls nothing spam. This estimates the share of wrong labels by expectation maximisation.
    """
    truth: Floats = (fitted_log_odds(inputs, is_spam) > 0).astype(float)
    for _ in range(_EM_ROUNDS):
        noise_share = min(np.abs(truth - is_spam).mean(), _MOST_NOISE_SHARE)
        if noise_share <= _HARD_SHARE:
            return is_spam.astype(float)
        label_evidence = np.where(is_spam, -log(noise_share), log(noise_share))
        truth = expit(fitted_log_odds(inputs, truth) + label_evidence)
    return truth


def fitted_log_odds(inputs: Floats, is_spam: Flags | Floats) -> Floats:
    """Fit the main calibration to these messages, and return the log odds that it gives them."""
    log_odds: Floats = inputs @ np.array(fit(inputs, is_spam))
    return log_odds


def log_losses(log_odds: Floats, is_spam: Flags | Floats) -> Floats:
    """Return each message's log loss, which is also called its cross-entropy."""
    # This is log(1 + exp(log_odds)), in a form that cannot overflow.
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    losses: Floats = softplus - log_odds * is_spam
    return losses
