"""From a message's evidence to a probability of spam that can be trusted, and to a verdict."""

from collections.abc import Sequence
from math import exp, fsum, isfinite, log
from operator import add, mul
from typing import Any, Generic, NamedTuple, TypeVar

from nbspam.errors import UsageError

# A float for one message, or a numpy array for many.
Value = TypeVar("Value", bound=Any)

# With k = 0 a weight can be infinite, so the evidence is smoothed at least this much.
LEAST_K = 1e-6
# Keeps a very short message from speaking as loudly as a long one.
_LENGTH_OFFSET = 5
# Caution is only there to prevent a spam verdict, so log odds below this are left alone.
_CAUTION_FROM = 4.0
# Lowered log odds are spread over a range of this width, so that messages keep their order.
_LOWERED_RANGE = 0.5


class Sums(NamedTuple, Generic[Value]):
    """Over the tokens of one section of a message: its body, its sender's fields or its route."""

    size: Value  # how many tokens
    known: Value  # how many of them the model knows
    weights: Value  # of their weights for spam
    cubes: Value  # of the cubes of those
    refined: Value  # of their refined weights


class Calibration(NamedTuple):
    """A map from evidence to log odds: the coefficient of each of the `predictors`."""

    intercept: float = 0.0
    shortness: float = 0.0
    per_root: float = 0.0
    per_token: float = 0.0
    cubes_per_root: float = 0.0
    cubes_per_token: float = 0.0
    refined: float = 0.0
    unknown: float = 0.0
    refined_body: float = 0.0
    refined_sender: float = 0.0
    refined_route: float = 0.0
    refined_grams: float = 0.0

    def log_odds(self, values: Sequence[float]) -> float:
        """The calibrated log odds of spam."""
        return fsum(map(mul, self, values))

    def raised(self, log_odds: float) -> "Calibration":
        """With so much more for every message."""
        return self._replace(intercept=self.intercept + log_odds)


class Formula(NamedTuple):
    """All that turns counts into a score. A model carries its own, however it was arrived at."""

    estimate: Calibration
    caution: Calibration  # is given no route, and can only lower the estimate
    textbook_weights: bool = False  # weigh tokens as naive Bayes does: only format 1 was fitted so


# For a model that was never calibrated: a fit across several corpora and training sizes at the
# default k, rounded and leaned toward ham.
_BUILT_IN_MAP = Calibration(-0.3, per_token=1.2, cubes_per_root=0.017, cubes_per_token=0.23)
BUILT_IN = Formula(_BUILT_IN_MAP, _BUILT_IN_MAP)


def predictors(sections: Sequence[Sums[Value]], grams: Value) -> tuple[Value, ...]:
    """The map's inputs.

    Dividing by length undoes the way that correlated words pile up. Cubed weights let a few
    telling tokens outweigh many bland ones.
    """
    body, sender, route = sections
    size, known, weights, cubes, refined = map(add, map(add, body, sender), route)
    length = known + _LENGTH_OFFSET
    shortness = root_scale(known)
    return (
        length / length,
        shortness,
        weights * shortness,
        weights / length,
        cubes * shortness,
        cubes / length,
        refined * shortness,
        (size - known) / (size + _LENGTH_OFFSET),
        body.refined * root_scale(body.size),
        sender.refined * root_scale(sender.size),
        route.refined * root_scale(route.size),
        grams,
    )


def without_route(sections: Sequence[Sums[Value]]) -> list[Sums[Value]]:
    """Only what the sender wrote."""
    body, sender, route = sections
    return [body, sender, Sums._make([0 * route.size] * len(route))]


def caution_floor(spam_cutoff: float) -> float:
    """The lowest that caution takes the log odds: far enough to stay under the cut-off."""
    return min(_CAUTION_FROM, logit(spam_cutoff) - _LOWERED_RANGE)


def capped(log_odds: float, ceiling: float) -> float:
    """Log odds above the ceiling are brought down to just above it."""
    excess = log_odds - ceiling
    return ceiling + _LOWERED_RANGE * excess / (1 + excess) if excess > 0 else log_odds


def root_scale(tokens: Value) -> Value:
    """What a sum over so many tokens is multiplied by, to allow for their number."""
    scale: Value = (tokens + _LENGTH_OFFSET) ** -0.5
    return scale


def probability(log_odds: float) -> float:
    """The logistic function, without overflow."""
    return 1 / (1 + exp(-log_odds)) if log_odds > 0 else exp(log_odds) / (1 + exp(log_odds))


def logit(probability: float) -> float:
    """The inverse of the logistic function, kept finite."""
    return log(max(probability, 1e-15)) - log(max(1 - probability, 1e-15))


def finite(value: float) -> float | None:
    """None for NaN and the infinities, which JSON cannot hold."""
    return value if isfinite(value) else None


class Cutoffs(NamedTuple):
    """A score from `spam` up is spam, one below `ham` is not, and the rest is unsure."""

    ham: float = 0.2
    spam: float = 0.995

    def overridden(self, ham: float | None, spam: float | None) -> "Cutoffs":
        """With either replaced. One that is not given yields to one that is."""
        new_ham = min(self.ham, 1.0 if spam is None else spam) if ham is None else ham
        new_spam = max(self.spam, new_ham) if spam is None else spam
        if not 0 <= new_ham <= new_spam <= 1:
            raise UsageError("cut-offs lie from 0 to 1, with --ham-cutoff at most --spam-cutoff")
        return Cutoffs(new_ham, new_spam)
