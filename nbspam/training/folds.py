"""Which messages each fold of a cross-validation scores, and by which counts."""

import numpy as np

from nbspam.labels import SPAM
from nbspam.model.model import Choices
from nbspam.training.arrays import Flags, Ints
from nbspam.training.matrix import CountArrays, Matrix
from nbspam.training.options import Splitting
from nbspam.training.splits import Split, split

# Beyond this number, evenly spaced messages are scored for the rest. All are still trained on.
MAX_VALIDATION_MESSAGES = 15_000


class Folds:
    """A matrix that is split for cross-validation.

    `messages` has the row numbers of all the messages that are scored, fold after fold. `y`,
    `is_spam` and every held-out result are in that order.
    """

    def __init__(
        self,
        matrix: Matrix,
        parts: Split,
        choices: Choices | None = None,
        most_messages: int = MAX_VALIDATION_MESSAGES,
    ) -> None:
        """If the `choices` prune the model, each fold's counts are pruned in the same way."""
        self._choices = choices or Choices()
        self.matrix = matrix
        self.parts = parts
        self.spam = matrix.labels.index(SPAM) if SPAM in matrix.labels else None
        limit = most_messages // len(parts.validation)
        self.messages_by_fold = [self.sample(part, limit) for part in parts.validation]
        self.messages = np.concatenate(self.messages_by_fold)
        self.y = matrix.y[self.messages]
        self.is_spam: Flags = self.y == self.spam

    @classmethod
    def for_calibration(cls, matrix: Matrix, choices: Choices) -> "Folds":
        """Return the five folds that every model is calibrated on."""
        return cls(matrix, split(matrix.y, matrix.groups, Splitting(seed=choices.seed)), choices)

    def sample(self, chosen: Flags, limit: int) -> Ints:
        """Return the numbers of the chosen messages, or of `limit` evenly spaced ones."""
        messages = np.flatnonzero(chosen)
        if len(messages) > limit:
            # Sorting by label keeps an even sample from missing one where the labels alternate.
            messages = messages[np.argsort(self.matrix.y[messages], kind="stable")]
            messages = messages[np.linspace(0, len(messages) - 1, max(limit, 1)).astype(int)]
        return messages

    def counts_without(self, left_out: Flags) -> CountArrays:
        """Return the counts of all other messages, with 0 for each token that would be pruned."""
        counts = self.matrix.counts.without(self.matrix.count(left_out))
        if not self._choices.prunes:
            return counts
        totals = counts.holding.sum(axis=0)
        keep = totals >= (self._choices.min_count or 1)
        if self._choices.max_tokens is not None:
            keep[np.argsort(-totals, kind="stable")[self._choices.max_tokens :]] = False
        return counts._replace(holding=counts.holding * keep)
