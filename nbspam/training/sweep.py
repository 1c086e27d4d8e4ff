"""Compare values of the smoothing constant k on held-out mail, using naive Bayes' counts alone."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan
from typing import TypeVar

import numpy as np

from nbspam.labels import SPAM
from nbspam.model.calibration import finite
from nbspam.model.evidence import Evidence
from nbspam.model.model import Choices
from nbspam.training import calibrate, heldout, metrics
from nbspam.training.arrays import Flags, Floats, Ints
from nbspam.training.heldout import HeldOut
from nbspam.training.matrix import CountArrays, Matrix
from nbspam.training.options import Splitting, SweepRow
from nbspam.training.splits import Split, split

# Beyond these numbers, evenly spaced messages are scored for the rest. All are still trained on.
MAX_VALIDATION_MESSAGES = 15_000
MAX_TRAINING_SAMPLE = 4000
# Each thread holds several arrays that are as long as the vocabulary.
_MOST_THREADS = 2
_NO_LABEL = -1  # The prediction for a message that is impossible under every label.

Task = TypeVar("Task")
Done = TypeVar("Done")


class Validation:
    """A matrix that is split into folds, each ready to be scored by the counts of the others.

    `messages` has the row numbers of all the messages that are scored, fold after fold. `y`,
    `is_spam` and every result are in that order.
    """

    def __init__(
        self,
        matrix: Matrix,
        parts: Split,
        jobs: int | None = 1,
        most_messages: int = MAX_VALIDATION_MESSAGES,
        choices: Choices | None = None,
    ) -> None:
        """If the `choices` prune the model, each fold's counts are pruned in the same way."""
        self._choices = choices or Choices()
        self._threads = min(jobs or _MOST_THREADS, _MOST_THREADS)
        self.matrix = matrix
        self.parts = parts
        self.spam = matrix.labels.index(SPAM) if SPAM in matrix.labels else None
        self._counts_without_test = matrix.counts.without(matrix.count(parts.test))
        limit = most_messages // len(parts.validation)
        self.folds = self.map(
            lambda part: self._held_out(part, self.counts_for(part), limit), parts.validation
        )
        self.messages = np.concatenate([fold.messages for fold in self.folds])
        self.y = matrix.y[self.messages]
        self.is_spam: Flags = self.y == self.spam

    @classmethod
    def by_folds(cls, matrix: Matrix, choices: Choices, jobs: int | None) -> "Validation":
        """Return the five-fold cross-validation that every model is calibrated on."""
        parts = split(matrix.y, matrix.groups, Splitting(seed=choices.seed))
        return cls(matrix, parts, jobs, choices=choices)

    def map(self, work: Callable[[Task], Done], tasks: Iterable[Task]) -> list[Done]:
        """Do the tasks in threads, which run side by side while they are inside numpy."""
        with ThreadPoolExecutor(self._threads) as threads:
            return list(threads.map(work, tasks))

    def counts_for(self, part: Flags) -> CountArrays:
        """Return the counts that one validation part is scored by."""
        return self.pruned(self._counts_without_test.without(self.matrix.count(part)))

    def pruned(self, counts: CountArrays) -> CountArrays:
        """Return the counts, with 0 for each token that `model.updates.prune` would drop."""
        if not self._choices.prunes:
            return counts
        totals = counts.holding.sum(axis=0)
        keep = totals >= (self._choices.min_count or 1)
        if self._choices.max_tokens is not None:
            keep[np.argsort(-totals, kind="stable")[self._choices.max_tokens :]] = False
        return counts._replace(holding=counts.holding * keep)

    def evidence(self, k: float) -> Evidence[Floats]:
        """Return `HeldOut.evidence` for all the validation messages."""
        return heldout.concatenated([fold.evidence(k) for fold in self.folds])

    def predictors(self, k: float) -> Floats:
        """Return the calibration's inputs for all the validation messages."""
        return calibrate.predictor_table(self.evidence(k))

    def sweep(self, grid: Sequence[float]) -> list[SweepRow]:
        """Return a row of measures for each k."""
        # The training error is measured on the mail that the first fold's counts were made from.
        first = self.parts.validation[0]
        trained_on = self._held_out(
            ~first & ~self.parts.test, self.counts_for(first), MAX_TRAINING_SAMPLE
        )

        def row_for(k: float) -> SweepRow:
            is_wrong = _predicted(trained_on.log_joints(k)) != self.matrix.y[trained_on.messages]
            return self._measure(k)._replace(training_error=finite(metrics.share(is_wrong)))

        return self.map(row_for, grid)

    def least_loss(self, grid: Sequence[float]) -> float:
        """Return the k that `best` would pick by log loss, without working out other measures."""
        if self.spam is None:
            return best(self.sweep(grid), "log_loss").k

        def log_loss(k: float) -> float:
            log_odds = calibrate.fitted_log_odds(self.predictors(k), self.is_spam)
            return float(calibrate.log_losses(log_odds, self.is_spam).mean())

        largest_first = sorted(grid, reverse=True)  # The larger k wins a tie.
        return largest_first[int(np.argmin(self.map(log_loss, largest_first)))]

    def test(self, k: float) -> SweepRow:
        """Return the test part's measures, with counts and calibration from all the other mail."""
        counts = self.pruned(self._counts_without_test)
        return self._measure(k, self._held_out(self.parts.test, counts, len(self.matrix)))

    def _held_out(self, chosen: Flags, counts: CountArrays, limit: int) -> HeldOut:
        messages = np.flatnonzero(chosen)
        if len(messages) > limit:
            # Sorting by label keeps an even sample from missing one where the labels alternate.
            messages = messages[np.argsort(self.matrix.y[messages], kind="stable")]
            messages = messages[np.linspace(0, len(messages) - 1, max(limit, 1)).astype(int)]
        return HeldOut(self.matrix, messages, counts, self.spam)

    def _measure(self, k: float, test_part: HeldOut | None = None) -> SweepRow:
        """Measure k on the test part if that is given, and otherwise on the validation folds."""
        folds = [test_part] if test_part else self.folds
        y = self.matrix.y[np.concatenate([fold.messages for fold in folds])]
        joints = np.vstack([fold.log_joints(k) for fold in folds])
        predicted = _predicted(joints)
        ham_lost = spam_missed = nan
        if self.spam is None:
            log_loss, ranking_error = _posterior_measures(joints, y)
        else:
            is_spam = y == self.spam
            inputs = self.predictors(k)
            coefficients = np.array(calibrate.fit(inputs, self.is_spam))
            if test_part:
                inputs = calibrate.predictor_table(test_part.evidence(k))
            log_odds = np.where(predicted == _NO_LABEL, 0, inputs @ coefficients)
            log_loss = float(calibrate.log_losses(log_odds, is_spam).mean())
            ranking_error = metrics.ranking_error(log_odds, is_spam)
            ham_lost = metrics.share(predicted[~is_spam] == self.spam)
            spam_missed = metrics.share(predicted[is_spam] != self.spam)
        return SweepRow(
            k=k,
            log_loss=finite(log_loss),
            ranking_error=finite(ranking_error),
            accuracy=finite(metrics.share(predicted == y)),
            ham_lost=finite(ham_lost),
            spam_missed=finite(spam_missed),
            training_error=None,
        )


def best(rows: Sequence[SweepRow], metric: str) -> SweepRow:
    """Return the best row by `metric`. The lower log loss breaks a tie, and then the larger k."""

    def badness(row: SweepRow) -> tuple[float, float, float]:
        value = getattr(row, metric)
        if value is None:
            value = inf
        elif metric == "accuracy":
            value = -value
        return value, inf if row.log_loss is None else row.log_loss, -row.k

    return min(rows, key=badness)


def _predicted(joints: Floats) -> Ints:
    """Return the number of each message's likeliest label."""
    return np.where(joints.max(axis=1) > -np.inf, joints.argmax(axis=1), _NO_LABEL)


def _posterior_measures(joints: Floats, y: Ints) -> tuple[float, float]:
    """Return the log loss and ranking error of the posteriors, for a model with no spam label."""
    with np.errstate(invalid="ignore"):
        log_posteriors = joints - np.logaddexp.reduce(joints, axis=1, keepdims=True)
    log_posteriors[np.isnan(log_posteriors)] = -np.inf
    truth = y[:, None] == np.arange(joints.shape[1])
    return -float(log_posteriors[truth].mean()), metrics.mean_ranking_error(log_posteriors, truth)
