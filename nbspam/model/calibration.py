"""From a message's evidence to a probability of spam that can be trusted, and to a verdict."""

from collections.abc import Sequence
from math import exp, fsum, isfinite, log
from operator import mul
from typing import Any, Generic, NamedTuple, TypeVar

from nbspam.errors import UsageError

# A float for one message, or a numpy array for many.
Value = TypeVar("Value", bound=Any)

# With k = 0 a weight can be infinite, so the evidence is smoothed at least this much.
LEAST_K = 1e-6
# Keeps a very short message from speaking as loudly as a long one.
_LENGTH_OFFSET = 5
# The map for padded spam knows less than the usual one, so it counts only when it is this sure.
SURE_OF_PADDING = 2.0  # in log odds
# A new provider or relay gives dozens of tokens that only spam may have had so far. So the route
# adds no more than this, which alone is not enough for a spam verdict.
MOST_FROM_ROUTE = 4.0


class Sums(NamedTuple, Generic[Value]):
    """The sums over one section of a message: its body, its sender's fields or its route."""

    size: Value  # how many tokens
    known: Value  # how many of them the model knows
    weights: Value  # of their weights for spam
    spammy_cubes: Value  # of the cubes of those that are above 0
    refined: Value  # of their refined weights


class Calibration(NamedTuple):
    """A map from evidence to log odds: the coefficient of each of the `predictors`."""

    intercept: float = 0.0
    shortness: float = 0.0
    unknown: float = 0.0
    per_root: float = 0.0
    per_token: float = 0.0
    refined_body: float = 0.0
    refined_sender: float = 0.0
    refined_route: float = 0.0
    refined_grams: float = 0.0
    # No word that is added to the body can lower these three.
    headers: float = 0.0
    refined_headers: float = 0.0
    spammiest: float = 0.0

    def log_odds(self, values: Sequence[float]) -> float:
        """The calibrated log odds of spam."""
        return fsum(map(mul, self, values))

    def raised(self, log_odds: float) -> "Calibration":
        """The same map, but giving every message so much more."""
        return self._replace(intercept=self.intercept + log_odds)


class Formula(NamedTuple):
    """All that turns sums into a score. A model carries its own."""

    usual: Calibration
    padded: Calibration = Calibration()  # uses only the terms that padding cannot lower

    def apply(self, sections: Sequence[Sums[float]], ngrams: float) -> tuple[float, Calibration]:
        """A message's log odds, and the map that gave them."""
        whole, routeless = predictors(sections, ngrams), predictors(without_route(sections), ngrams)
        usual, padded = (
            min(each.log_odds(whole), each.log_odds(routeless) + MOST_FROM_ROUTE)
            for each in (self.usual, self.padded)
        )
        if padded > max(usual, SURE_OF_PADDING):
            return padded, self.padded
        return usual, self.usual


# For a model that was never calibrated: a fit across several corpora and training sizes at the
# default k, rounded and leaned toward ham.
BUILT_IN = Formula(Calibration(-0.2, per_root=0.12, per_token=7.4))


def predictors(sections: Sequence[Sums[Value]], ngrams: Value) -> tuple[Value, ...]:
    """The maps' inputs, in the order of `Calibration`. docs/maths.md gives the reason for each."""
    body, sender, route = sections
    size, known = body.size + sender.size, body.known + sender.known
    weights = body.weights + sender.weights
    return (
        0 * size + 1,
        root_scale(known),
        (size - known) / (size + _LENGTH_OFFSET),
        weights * root_scale(known),
        weights / (known + _LENGTH_OFFSET),
        body.refined * root_scale(body.size),
        sender.refined * root_scale(sender.size),
        route.refined * root_scale(route.size),
        ngrams,
        (sender.weights + route.weights) / (sender.known + route.known + _LENGTH_OFFSET),
        (sender.refined + route.refined) * root_scale(sender.size + route.size),
        body.spammy_cubes ** (1 / 3),
    )


def without_route(sections: Sequence[Sums[Value]]) -> list[Sums[Value]]:
    """The sums as they would be if none of the route's tokens had any weight."""
    body, sender, route = sections
    nothing: Value = route.size - route.size
    return [body, sender, route._replace(weights=nothing, refined=nothing)]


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
    """The value, or None for NaN and the infinities, which JSON cannot hold."""
    return value if isfinite(value) else None


class Cutoffs(NamedTuple):
    """A score from `spam` up is spam, one below `ham` is not, and the rest is unsure."""

    ham: float = 0.2
    spam: float = 0.995

    def overridden(self, ham: float | None, spam: float | None) -> "Cutoffs":
        """The cut-offs with either replaced. One that is not given yields to one that is."""
        new_ham = min(self.ham, 1.0 if spam is None else spam) if ham is None else ham
        new_spam = max(self.spam, new_ham) if spam is None else spam
        if not 0 <= new_ham <= new_spam <= 1:
            raise UsageError("cut-offs lie from 0 to 1", "keep --ham-cutoff at most --spam-cutoff")
        return Cutoffs(new_ham, new_spam)
