"""Measures of a model's results on labelled messages."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam.labels import SPAM, UNSURE
from nbspam.model.scoring import Result
from nbspam.training import metrics
from nbspam.training.metrics import Rate

# Probabilities are clipped to this, because one certain mistake would make the log loss infinite.
_MIN_PROBABILITY = 1e-15

Confusion = dict[str, dict[str, int]]  # confusion[true label][prediction] is a number of messages


class Case(NamedTuple):
    """The result for one labelled message."""

    source: str
    truth: str  # the true label
    verdict: str
    score: float | None
    belief: float  # the probability that the model gave to the true label

    @property
    def is_mistake(self) -> bool:
        """Whether the verdict was wrong, or was unsure and leaned the wrong way."""
        if self.verdict == UNSURE:
            return self.belief < 0.5
        return self.verdict != self.truth


class LabelMeasures(NamedTuple):
    """How well the naive Bayes label finds the messages of one label. None stands for 0 / 0."""

    precision: float | None
    recall: float | None
    f1: float | None
    messages: int


class CutoffRow(NamedTuple):
    """What would be called spam if every score from `spam_cutoff` up were."""

    spam_cutoff: float
    false_positives: Rate
    spam_caught: Rate
    in_use: bool  # whether the verdicts were given with this cut-off


class Curve(NamedTuple):
    """The number of spam and of other messages at or above each distinct score, highest first."""

    true_positives: NDArray[np.int64]
    false_positives: NDArray[np.int64]


def belief_in(truth: str, result: Result) -> float:
    """Return the probability that a result gives to the true label."""
    if result.score is None:
        return result.posteriors[truth] or 0.0
    return result.score if truth == SPAM else 1 - result.score


def log_loss(cases: list[Case]) -> float:
    """Return the mean negative log of the probability given to the true label."""
    beliefs = np.maximum([case.belief for case in cases], _MIN_PROBABILITY)
    return float(-np.log(beliefs).mean())


def confusion_matrix(
    truths: list[str], predictions: list[str], rows: list[str], columns: list[str]
) -> Confusion:
    """Count each pair of a true label in `rows` and a prediction in `columns`.

    >>> confusion_matrix(["ham", "ham"], ["ham", "unsure"], ["ham"], ["ham", "spam", "unsure"])
    {'ham': {'ham': 1, 'spam': 0, 'unsure': 1}}
    """
    pairs = Counter(zip(truths, predictions, strict=True))
    return {truth: {column: pairs[truth, column] for column in columns} for truth in rows}


def label_measures(confusion: Confusion, label: str) -> LabelMeasures:
    """Return the precision, recall and F1 for one label of a confusion matrix."""
    correct = confusion[label][label]
    actual = sum(confusion[label].values())
    predicted = sum(row[label] for row in confusion.values())
    return LabelMeasures(
        precision=_ratio(correct, predicted),
        recall=_ratio(correct, actual),
        f1=_ratio(2 * correct, predicted + actual),
        messages=actual,
    )


def ranking_error(results: list[Result], truths: list[str], labels: list[str]) -> float | None:
    """Return 1 - ROC AUC of the score, or its mean over the posteriors if no label is spam.

    Returns None if it is undefined, as when all the messages have one label.
    """
    if SPAM in labels:
        scores = np.array([result.score for result in results])
        error = metrics.ranking_error(scores, np.array(truths) == SPAM)
    else:
        posteriors = [[result.posteriors[label] or 0 for label in labels] for result in results]
        is_true_label = np.array(truths)[:, None] == np.array(labels)
        error = metrics.mean_ranking_error(np.array(posteriors), is_true_label)
    return None if np.isnan(error) else error


def rates(cases: list[Case], label_confusion: Confusion) -> dict[str, Rate]:
    """Return the rates that `Evaluation.rates` describes."""
    by_name = {}
    if SPAM in label_confusion:
        by_name["ham_lost"] = _verdict_rate([case for case in cases if case.truth != SPAM], SPAM)
        by_name["spam_caught"] = _verdict_rate([case for case in cases if case.truth == SPAM], SPAM)
    by_name["unsure"] = _verdict_rate(cases, UNSURE)
    correct_verdicts = sum(case.verdict == case.truth for case in cases)
    by_name["verdict_accuracy"] = metrics.rate(correct_verdicts, len(cases))
    correct_labels = sum(row[label] for label, row in label_confusion.items())
    by_name["label_accuracy"] = metrics.rate(correct_labels, len(cases))
    return by_name


def cutoff_table(cases: list[Case], cutoffs: list[float], in_use: float) -> list[CutoffRow]:
    """Count the false positives and the spam caught at each of the spam `cutoffs`."""
    scores, is_spam = _scores_and_truth(cases)

    def rate_from(cutoff: float, among: NDArray[np.float64]) -> Rate:
        return metrics.rate(int((among >= cutoff).sum()), len(among))

    return [
        CutoffRow(
            spam_cutoff=cutoff,
            false_positives=rate_from(cutoff, scores[~is_spam]),
            spam_caught=rate_from(cutoff, scores[is_spam]),
            in_use=cutoff == in_use,
        )
        for cutoff in cutoffs
    ]


def curve(cases: list[Case]) -> Curve:
    """Return the counts from which the ROC and precision-recall curves are drawn."""
    scores, is_spam = _scores_and_truth(cases)
    distinct, position = np.unique(-scores, return_inverse=True)
    return Curve(
        true_positives=np.bincount(position[is_spam], minlength=len(distinct)).cumsum(),
        false_positives=np.bincount(position[~is_spam], minlength=len(distinct)).cumsum(),
    )


def _scores_and_truth(cases: list[Case]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    scores = np.array([case.score for case in cases], float)
    return scores, np.array([case.truth == SPAM for case in cases])


def _verdict_rate(cases: list[Case], verdict: str) -> Rate:
    return metrics.rate(sum(case.verdict == verdict for case in cases), len(cases))


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
