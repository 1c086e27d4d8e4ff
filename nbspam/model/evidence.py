"""The sums that a model measures in a message, and the calibration's inputs made from them.

Every value here is a float for one message, or a numpy array for many messages. The arithmetic is
the same for both, so it is written once and this module does not import numpy.
"""

from typing import Any, Generic, NamedTuple, TypeVar

Value = TypeVar("Value", bound=Any)

# With k = 0 a token's weight can be infinite, so the score smooths its weights at least this much.
LEAST_K = 1e-6
# This is added to every count of tokens, so that a very short message weighs less than a long one.
_LENGTH_OFFSET = 5


class SectionSums(NamedTuple, Generic[Value]):
    """Sums over the tokens in one section of a message."""

    tokens: Value  # How many tokens the section has.
    known: Value  # How many of them are in the model's vocabulary.
    weights: Value  # The sum of their naive Bayes weights for spam.
    positive_cubes: Value  # The sum of the cubes of the weights that are above 0.
    negative_cubes: Value  # The same for the weights that are below 0, as a positive number.
    svm: Value  # The sum of their SVM weights.


class Evidence(NamedTuple, Generic[Value]):
    """Everything about a message that its score depends on.

    The three sections are those of `tokenizer.Sections`. The two counts of header tokens leave out
    the subject, which a spammer can fill with new words at no cost.
    """

    body: SectionSums[Value]
    sender: SectionSums[Value]
    trace: SectionSums[Value]
    ngrams: Value  # The sum of the character n-grams' SVM weights, times their `length_scale`.
    header_tokens: Value
    header_tokens_seen_in_spam: Value

    @property
    def known_tokens(self) -> Value:
        """How many of the message's tokens are in the model's vocabulary."""
        total: Value = self.body.known + self.sender.known + self.trace.known
        return total

    def without_trace(self) -> "Evidence[Value]":
        """Return the evidence as it would be if the trace headers' tokens had no weight."""
        zero = self.trace.tokens - self.trace.tokens
        return self._replace(trace=self.trace._replace(weights=zero, svm=zero))


def predictors(evidence: Evidence[Value]) -> tuple[Value, ...]:
    """Return the inputs of the logistic regression, in the order of `Calibration`'s fields.

    Except for the intercept, each one is 0 for a message of which the model knows nothing. So the
    lack of evidence never counts as evidence. docs/maths.md gives the reason for each input.
    """
    body, sender, trace = evidence.body, evidence.sender, evidence.trace
    known = body.known + sender.known
    weights = body.weights + sender.weights
    return (
        known - known + 1,  # This is 1, as a float or as an array of the right length.
        weights * length_scale(known),
        weights / (known + _LENGTH_OFFSET),
        body.svm * length_scale(body.tokens),
        sender.svm * length_scale(sender.known),  # New words in a subject cannot dilute this.
        trace.svm * length_scale(trace.tokens),
        evidence.ngrams,
        (sender.weights + trace.weights) / (sender.known + trace.known + _LENGTH_OFFSET),
        (sender.svm + trace.svm) * length_scale(sender.tokens + trace.tokens),
        body.positive_cubes ** (1 / 3),
        -(body.negative_cubes ** (1 / 3)),
    )


def length_scale(tokens: Value) -> Value:
    """Return the factor that normalises a sum over this many tokens: about 1 / sqrt(tokens).

    >>> length_scale(95)
    0.1
    """
    scale: Value = 1 / (tokens + _LENGTH_OFFSET) ** 0.5  # numpy has a fast path for this power.
    return scale


class FloatOperations:
    """The few numpy functions that the score needs, for plain floats.

    A function that works on both kinds of `Value` takes either this class or the numpy module.
    """

    minimum = staticmethod(min)
    maximum = staticmethod(max)

    @staticmethod
    def where(condition: bool, if_true: float, if_false: float) -> float:
        return if_true if condition else if_false
