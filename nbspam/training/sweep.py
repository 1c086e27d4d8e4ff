"""Try values of k on held-out mail, from counts alone."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan
from typing import NamedTuple, TypeVar

import numpy as np

from nbspam.labels import SPAM
from nbspam.model.calibration import finite
from nbspam.model.model import Choices
from nbspam.training import calibrate, metrics
from nbspam.training.arrays import Flags, Floats, Ints
from nbspam.training.heldout import HeldOut, predictors
from nbspam.training.matrix import CountArrays, Matrix
from nbspam.training.splits import Split, Splitting, split

DEFAULT_GRID = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
METRICS = ("log_loss", "ranking_error", "accuracy", "ham_lost", "spam_missed")
# Beyond these, evenly spaced messages stand for the rest, which still count in training.
MAX_VALIDATION_MESSAGES = 15_000
MAX_TRAINING_SAMPLE = 4000
# Each thread holds several arrays as long as the vocabulary.
_MOST_THREADS = 2

Task = TypeVar("Task")
Done = TypeVar("Done")


class SweepRow(NamedTuple):
    """How one k did. The first two measures are of the score, the rest of the naive Bayes label.

    None stands for what is infinite, or undefined without a spam label.
    """

    k: float
    log_loss: float | None
    ranking_error: float | None
    accuracy: float | None
    ham_lost: float | None
    spam_missed: float | None
    training_error: float | None


class Validation:
    """The validation parts, each ready to be scored by the counts of the others."""

    def __init__(
        self,
        matrix: Matrix,
        parts: Split,
        jobs: int | None = 1,
        most_messages: int = MAX_VALIDATION_MESSAGES,
        choices: Choices | None = None,
    ) -> None:
        self._choices = choices or Choices()
        self._threads = min(jobs or _MOST_THREADS, _MOST_THREADS)
        self.matrix = matrix
        self.parts = parts
        self.spam = matrix.labels.index(SPAM) if SPAM in matrix.labels else None
        self._usable = matrix.counts.without(matrix.count(parts.test))
        limit = most_messages // len(parts.validation)
        self.folds = self.map(
            lambda part: self._held_out(part, self.counts_for(part), limit), parts.validation
        )
        self.messages = np.concatenate([fold.messages for fold in self.folds])
        self.y = matrix.y[self.messages]
        self.is_spam: Flags = self.y == self.spam

    @classmethod
    def by_folds(cls, matrix: Matrix, choices: Choices, jobs: int | None) -> "Validation":
        """The usual cross-validation, with counts that are pruned as the model's will be."""
        parts = split(matrix.y, matrix.groups, Splitting(seed=choices.seed))
        return cls(matrix, parts, jobs, choices=choices)

    def map(self, work: Callable[[Task], Done], tasks: Iterable[Task]) -> list[Done]:
        """Do the tasks in threads, which numpy lets run side by side."""
        with ThreadPoolExecutor(self._threads) as threads:
            return list(threads.map(work, tasks))

    def counts_for(self, part: Flags) -> CountArrays:
        """The counts that a validation part is scored by."""
        return self.pruned(self._usable.without(self.matrix.count(part)))

    def pruned(self, counts: CountArrays) -> CountArrays:
        """The counts, with 0 for each token that `learning.prune` would drop."""
        if not self._choices.prunes:
            return counts
        totals = counts.holding.sum(axis=0)
        keep = totals >= (self._choices.min_count or 1)
        if self._choices.max_tokens is not None:
            keep[np.argsort(-totals, kind="stable")[self._choices.max_tokens :]] = False
        return counts._replace(holding=counts.holding * keep)

    def sections(self, k: float) -> Floats:
        """`HeldOut.sections`, for every validation message."""
        return np.concatenate([fold.sections(k) for fold in self.folds], axis=-1)

    def predictors(self, k: float) -> Floats:
        """The calibration's inputs for every validation message."""
        return predictors(self.sections(k))

    def sweep(self, grid: Sequence[float]) -> list[SweepRow]:
        """A row for each k."""
        first = self.parts.validation[0]
        seen = self._held_out(
            ~first & ~self.parts.test, self.counts_for(first), MAX_TRAINING_SAMPLE
        )

        def row_for(k: float) -> SweepRow:
            wrong = _argmax(seen.log_joints(k)) != self.matrix.y[seen.messages]
            row = self._measure(k)
            return row._replace(training_error=finite(metrics.share(wrong)))

        return self.map(row_for, grid)

    def least_loss(self, grid: Sequence[float]) -> float:
        """The k that `best` picks from `sweep` by log loss, without the other measures' cost."""
        if self.spam is None:
            return best(self.sweep(grid), "log_loss").k
        largest_first = sorted(grid, reverse=True)
        losses = self.map(lambda k: calibrate.loss(self.predictors(k), self.is_spam), largest_first)
        return largest_first[int(np.argmin(losses))]

    def test(self, k: float) -> SweepRow:
        """The test part's measures, with counts and calibration from all the other mail."""
        return self._measure(k, self._held_out(self.parts.test, self._usable, len(self.matrix)))

    def _held_out(self, chosen: Flags, counts: CountArrays, limit: int) -> HeldOut:
        messages = np.flatnonzero(chosen)
        if len(messages) > limit:
            # By label first, so that mail which alternates labels cannot hide one.
            messages = messages[np.argsort(self.matrix.y[messages], kind="stable")]
            messages = messages[np.linspace(0, len(messages) - 1, max(limit, 1)).astype(int)]
        return HeldOut(self.matrix, messages, counts, self.spam)

    def _measure(self, k: float, held_back: HeldOut | None = None) -> SweepRow:
        folds = [held_back] if held_back else self.folds
        y = self.matrix.y[np.concatenate([fold.messages for fold in folds])]
        joints = np.vstack([fold.log_joints(k) for fold in folds])
        guess = _argmax(joints)
        lost = missed = nan
        if self.spam is None:
            loss, ranking = _posterior_measures(joints, y)
        else:
            is_spam = y == self.spam
            inputs = self.predictors(k)
            fitted = np.array(calibrate.fit(inputs, self.is_spam))
            log_odds = (predictors(held_back.sections(k)) if held_back else inputs) @ fitted
            log_odds[guess < 0] = 0
            loss = float(calibrate.losses(log_odds, is_spam).mean())
            ranking = metrics.ranking_error(log_odds, is_spam)
            lost = metrics.share(guess[~is_spam] == self.spam)
            missed = metrics.share(guess[is_spam] != self.spam)
        return SweepRow(
            k, *map(finite, (loss, ranking, metrics.share(guess == y), lost, missed, nan))
        )


def best(rows: Sequence[SweepRow], metric: str) -> SweepRow:
    """The best row by `metric`. Log loss breaks a tie, and then the larger k."""

    def badness(row: SweepRow) -> tuple[float, ...]:
        sign = -1 if metric == "accuracy" else 1
        value = getattr(row, metric)
        return (
            inf if value is None else sign * value,
            inf if row.log_loss is None else row.log_loss,
            -row.k,
        )

    return min(rows, key=badness)


def _argmax(joints: Floats) -> Ints:
    """-1 for a message that is impossible under every label."""
    return np.where(joints.max(axis=1) > -np.inf, joints.argmax(axis=1), -1)


def _posterior_measures(joints: Floats, y: Ints) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        posteriors = joints - np.logaddexp.reduce(joints, axis=1, keepdims=True)
    posteriors[np.isnan(posteriors)] = -np.inf
    truth = y[:, None] == np.arange(joints.shape[1])
    return -float(posteriors[truth].mean()), metrics.mean_ranking_error(posteriors, truth)
