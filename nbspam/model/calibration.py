"""Turn a message's evidence into a calibrated probability of spam, and that into a verdict.

The rule is that a spam verdict needs positive evidence, from mail like the mail that the model was
fitted on. docs/maths.md explains each step.
"""

from collections.abc import Sequence
from math import exp, isfinite, log
from typing import Any, Generic, NamedTuple

from nbspam.errors import UsageError
from nbspam.model.evidence import Evidence, FloatOperations, Value, predictors
from nbspam.model.familiarity import Familiarity

# These log odds are a score of 0.88, which is `unsure`. Unfamiliar mail is lowered as far as this,
# and padded spam is raised as far as this.
UNSURE_LOG_ODDS = 2.0
# A new provider or relay gives dozens of tokens that only spam may have had so far. So the trace
# headers add at most this to the log odds, which alone is not enough for a spam verdict.
MOST_FROM_TRACE = 4.0
# The log odds fall at this rate as a message's novelty rises above that of the model's own spam.
_LOG_ODDS_PER_NOVELTY = 30.0


class Calibration(NamedTuple):
    """The coefficients of a logistic regression, one for each of `evidence.predictors`."""

    intercept: float = 0.0
    scaled_weight: float = 0.0
    mean_weight: float = 0.0
    svm_body: float = 0.0
    svm_sender: float = 0.0
    svm_trace: float = 0.0
    svm_ngrams: float = 0.0
    mean_header_weight: float = 0.0
    svm_headers: float = 0.0
    spammiest_words: float = 0.0
    hammiest_words: float = 0.0

    def log_odds(self, inputs: Sequence[Value]) -> Value:
        """Return the log odds of spam for the predictors of one message, or of many."""
        total: Any = 0.0
        for coefficient, value in zip(self, inputs, strict=True):
            total = total + coefficient * value
        result: Value = total
        return result


class ScoreSteps(NamedTuple, Generic[Value]):
    """A message's log odds of spam after each step of `ScoreFormula.steps`."""

    calibrated: Value  # The main calibration's result.
    trace_limited: Value  # After the limit on what the trace headers add.
    padding_checked: Value  # After raising a message that may be padded spam.
    final: Value  # After lowering an unfamiliar message.


class ScoreFormula(NamedTuple):
    """The fitted part of a model that turns evidence into log odds of spam."""

    main: Calibration
    # A second opinion that uses only the predictors that padding with wanted words cannot lower.
    padded: Calibration = Calibration()
    familiarity: Familiarity = Familiarity()

    def steps(
        self, evidence: Evidence[Value], operations: Any = FloatOperations
    ) -> ScoreSteps[Value]:
        """Score one message or, with `numpy` as the `operations`, many at once."""
        minimum, maximum, where = operations.minimum, operations.maximum, operations.where
        inputs = predictors(evidence)
        inputs_without_trace = predictors(evidence.without_trace())

        calibrated = self.main.log_odds(inputs)
        limited = minimum(calibrated, self.main.log_odds(inputs_without_trace) + MOST_FROM_TRACE)

        # The second opinion ignores what speaks for the message, so it can only make it unsure.
        if_padded = minimum(
            self.padded.log_odds(inputs),
            self.padded.log_odds(inputs_without_trace) + MOST_FROM_TRACE,
        )
        checked = where(if_padded > UNSURE_LOG_ODDS, maximum(limited, UNSURE_LOG_ODDS), limited)

        # Being unfamiliar is no evidence of ham either, so it lowers a score only to unsure.
        excess = self.familiarity.novelty(evidence, operations) - self.familiarity.usual_novelty
        lowered = checked - _LOG_ODDS_PER_NOVELTY * maximum(excess, 0.0)
        final = minimum(checked, maximum(lowered, UNSURE_LOG_ODDS))

        # A message with no known token scores 0.5.
        return ScoreSteps(
            calibrated, limited, checked, where(evidence.known_tokens > 0, final, 0.0)
        )


# The formula of a model that was never calibrated. It was fitted across several corpora and sizes
# at the default k, and then rounded and leaned toward ham.
BUILT_IN = ScoreFormula(Calibration(intercept=-0.2, scaled_weight=0.12, mean_weight=7.4))


def probability(log_odds: float) -> float:
    """Return the logistic function of `log_odds`, without overflow.

    >>> probability(0.0), probability(-1000.0)
    (0.5, 0.0)
    """
    if log_odds > 0:
        return 1 / (1 + exp(-log_odds))
    odds = exp(log_odds)
    return odds / (1 + odds)


def logit(probability: float) -> float:
    """Return the log odds of a probability. They are finite even for 0 and 1."""
    return log(max(probability, 1e-15)) - log(max(1 - probability, 1e-15))


def finite(value: float) -> float | None:
    """Return the value, or None for NaN and the infinities, which JSON cannot hold."""
    return value if isfinite(value) else None


class Cutoffs(NamedTuple):
    """A score from `spam` up is spam, a score below `ham` is ham, and the rest are unsure."""

    ham: float = 0.2
    spam: float = 0.995

    def overridden(self, ham: float | None, spam: float | None) -> "Cutoffs":
        """Return these cut-offs with either or both replaced.

        If a new cut-off passes the other one, the other moves with it. Raises `UsageError` if both
        are given and they are in the wrong order.

        >>> Cutoffs().overridden(ham=None, spam=0.1)
        Cutoffs(ham=0.1, spam=0.1)
        """
        if ham is None:
            ham = self.ham if spam is None else min(self.ham, spam)
        if spam is None:
            spam = max(self.spam, ham)
        if not 0 <= ham <= spam <= 1:
            raise UsageError("cut-offs lie from 0 to 1", "keep --ham-cutoff at most --spam-cutoff")
        return Cutoffs(ham, spam)
