"""Bernoulli naive Bayes, as docs/maths.md states it.

A message is a vector f of binary features: f_i is 1 if it contains token i. Of the N messages in
training, N_y have the label y, and c_iy of those contain token i. k is the additive smoothing.

`log_joint` is the definition, and visits the whole vocabulary. Scoring uses `weights`, which gets
the same number from the message's own tokens and is tested against it. log 0 is minus infinity.

>>> from nbspam.bayes.counts import Vocabulary
>>> counts = Counts(Vocabulary(), {})
>>> counts.add({b"win"}, "spam", copies=1)
>>> counts.add({b"lunch"}, "ham", copies=1)
>>> joints = {label: log_joint(counts, 1, label, {b"win"}) for label in ("ham", "spam")}
>>> likeliest(joints), round(posteriors(joints)["spam"], 3)
('spam', 0.8)
"""

from collections.abc import Collection, Sequence
from math import exp, fsum, inf, log, nan

from nbspam.bayes.counts import Counts

DEFAULT_K = 0.1
MAX_K = 1e300


def estimate(count: int, messages: int, k: float) -> float:
    """P(F_i = 1 | y) = (c_iy + k) / (N_y + 2k)."""
    return (count + k) / (messages + 2 * k)


def log_prior(counts: Counts, label: str) -> float:
    """log P(y) = log(N_y / N)."""
    messages = counts.messages
    return log(messages[label] / sum(messages.values())) if messages[label] else -inf


def log_joint(counts: Counts, k: float, label: str, tokens: Collection[bytes]) -> float:
    """log P(y, f) = log P(y) + the sum over the vocabulary of log P(F_i = f_i | y)."""
    column = counts.columns[label]
    logs = [log_prior(counts, label)]
    for token, count in zip(counts.vocabulary.in_row_order(), column.holding, strict=True):
        if token and column.messages:
            p = estimate(count, column.messages, k)
            likelihood = p if token in tokens else 1 - p
            logs.append(log(likelihood) if likelihood else -inf)
    return fsum(logs)


def posteriors(log_joints: dict[str, float]) -> dict[str, float]:
    """P(y | f) = P(y, f) / P(f). Every value is NaN if P(f) is 0, which can happen when k is 0."""
    total = log_sum_exp(list(log_joints.values()))
    return {y: exp(joint - total) if total > -inf else nan for y, joint in log_joints.items()}


def log_sum_exp(values: Sequence[float]) -> float:
    """log(sum(exp(v))) without underflow."""
    top = max(values, default=-inf)
    return top if top == -inf else top + log(fsum(exp(value - top) for value in values))


def likeliest(log_joints: dict[str, float]) -> str | None:
    """Return the label with the highest joint, or None if all are 0. The first label wins a tie."""
    possible = [label for label, joint in log_joints.items() if joint > -inf]
    return max(possible, key=log_joints.__getitem__, default=None)
