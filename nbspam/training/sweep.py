"""Compare values of the smoothing constant k on held-out mail, using naive Bayes' counts alone."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan
from typing import TypeVar

import numpy as np

from nbspam.model.calibration import finite
from nbspam.model.evidence import Evidence
from nbspam.training import calibrate, heldout, metrics
from nbspam.training.arrays import Flags, Floats, Ints
from nbspam.training.folds import Folds
from nbspam.training.heldout import HeldOut
from nbspam.training.options import SweepRow

# The training error is measured on at most this many messages.
MAX_TRAINING_SAMPLE = 4000
# Each thread holds several arrays that are as long as the vocabulary.
_MOST_THREADS = 2
_NO_LABEL = -1  # The prediction for a message that is impossible under every label.

Task = TypeVar("Task")
Done = TypeVar("Done")


class Validation:
    """Folds whose tokens have been looked up, so that naive Bayes can score them for any k."""

    def __init__(self, folds: Folds, jobs: int | None = 1) -> None:
        self._threads = min(jobs or _MOST_THREADS, _MOST_THREADS)
        self._folds = folds
        self._held_out = self._in_threads(self._look_up_fold, range(len(folds.messages_by_fold)))

    def _look_up_fold(self, number: int) -> HeldOut:
        parts = self._folds.parts
        left_out = parts.validation[number] | parts.test
        return self._look_up(self._folds.messages_by_fold[number], left_out)

    def _look_up(self, messages: Ints, left_out: Flags) -> HeldOut:
        """Prepare `messages` to be scored by the counts of all the mail that is not `left_out`."""
        folds = self._folds
        return HeldOut(folds.matrix, messages, folds.counts_without(left_out), folds.spam)

    def _in_threads(self, work: Callable[[Task], Done], tasks: Iterable[Task]) -> list[Done]:
        """Do the tasks in threads, which run side by side while they are inside numpy."""
        with ThreadPoolExecutor(self._threads) as threads:
            return list(threads.map(work, tasks))

    def log_joints(self, k: float) -> Floats:
        """Return `HeldOut.log_joints` for all the validation messages."""
        return np.vstack([fold.log_joints(k) for fold in self._held_out])

    def evidence(self, k: float) -> Evidence[Floats]:
        """Return `HeldOut.evidence` for all the validation messages."""
        return heldout.concatenated([fold.evidence(k) for fold in self._held_out])

    def predictors(self, k: float) -> Floats:
        """Return the calibration's inputs for all the validation messages."""
        return calibrate.predictor_table(self.evidence(k))

    def sweep(self, grid: Sequence[float]) -> list[SweepRow]:
        """Return a row of measures for each k."""
        # The training error is measured on the mail that the first fold's counts were made from.
        parts = self._folds.parts
        left_out = parts.validation[0] | parts.test
        trained_on = self._look_up(self._folds.sample(~left_out, MAX_TRAINING_SAMPLE), left_out)
        true_labels = self._folds.matrix.y[trained_on.messages]

        def row_for(k: float) -> SweepRow:
            is_wrong = _predicted(trained_on.log_joints(k)) != true_labels
            return self._measure(k)._replace(training_error=finite(metrics.share(is_wrong)))

        return self._in_threads(row_for, grid)

    def least_loss(self, grid: Sequence[float]) -> float:
        """Return the k that `best` would pick by log loss, without working out other measures."""
        if self._folds.spam is None:
            return best(self.sweep(grid), "log_loss").k

        def log_loss(k: float) -> float:
            log_odds = calibrate.fitted_log_odds(self.predictors(k), self._folds.is_spam)
            return float(calibrate.log_losses(log_odds, self._folds.is_spam).mean())

        largest_first = sorted(grid, reverse=True)  # The larger k wins a tie.
        return largest_first[int(np.argmin(self._in_threads(log_loss, largest_first)))]

    def test(self, k: float) -> SweepRow:
        """Return the test part's measures, with counts and calibration from all the other mail."""
        test = self._folds.parts.test
        return self._measure(k, self._look_up(np.flatnonzero(test), left_out=test))

    def _measure(self, k: float, test_part: HeldOut | None = None) -> SweepRow:
        """Measure k on the test part if that is given, and otherwise on the validation folds."""
        if test_part:
            y, joints = self._folds.matrix.y[test_part.messages], test_part.log_joints(k)
        else:
            y, joints = self._folds.y, self.log_joints(k)
        predicted = _predicted(joints)
        ham_lost = spam_missed = nan
        if self._folds.spam is None:
            log_loss, ranking_error = _posterior_measures(joints, y)
        else:
            is_spam = y == self._folds.spam
            inputs = self.predictors(k)
            coefficients = np.array(calibrate.fit(inputs, self._folds.is_spam))
            if test_part:
                inputs = calibrate.predictor_table(test_part.evidence(k))
            log_odds = np.where(predicted == _NO_LABEL, 0, inputs @ coefficients)
            log_loss = float(calibrate.log_losses(log_odds, is_spam).mean())
            ranking_error = metrics.ranking_error(log_odds, is_spam)
            ham_lost = metrics.share(predicted[~is_spam] == self._folds.spam)
            spam_missed = metrics.share(predicted[is_spam] != self._folds.spam)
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
