"""Classify labelled messages, and summarise how the model did."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nbspam.analysis import measures
from nbspam.analysis.bulk import classify_with_previews, for_each
from nbspam.analysis.measures import Case, Confusion, CutoffRow, LabelMeasures
from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM, UNSURE
from nbspam.learning import feedback
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import Preview
from nbspam.model.scoring import Result
from nbspam.sources.memory import Data
from nbspam.sources.scan import Scan
from nbspam.tokenizer import Content
from nbspam.training.metrics import Rate
from nbspam.util.grouping import Progress

# With k = 0, a message may have probability 0 under every label, and so get none.
_NO_LABEL = "(none)"
_USUAL_SPAM_CUTOFFS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999)


@dataclass
class Evaluation:
    """How a model did on labelled messages, as returned by `evaluate`.

    Attributes whose names start with `label_` measure the naive Bayes label. The others measure
    the calibrated score, and the verdict that comes from it.

    Attributes
    ----------
    messages : int
        The number of messages.
    confusion : dict
        `confusion[truth][verdict]` is a number of messages.
    rates : dict of str to Rate
        `ham_lost` (the false positive rate), `spam_caught` (the true positive rate), `unsure`,
        `verdict_accuracy` and `label_accuracy`, each with a 95% confidence interval.
    ranking_error : float or None
        1 - the area under the ROC curve. None if all the messages have one label.
    log_loss : float
        The mean negative log of the probability given to the true label.
    cutoffs : list of CutoffRow
        For several values of `spam_cutoff`, the `false_positives` and `spam_caught` that the scores
        would give. Empty if no label is spam.
    label_confusion : dict
        `label_confusion[truth][label]` is a number of messages.
    label_measures : dict
        For each label, its `precision`, `recall`, `f1` and number of `messages`.
    worst : list of Case
        The most confident mistakes.
    trained_on : int
        How many of the messages the model was trained on. This should be 0.
    notes : list of str
        Remarks for the user.
    cases : list of Case
        Each message's `source`, `truth`, `verdict`, `score` and `belief`, which is the probability
        given to its true label.
    captions : dict of str to Preview
        Each message's sender and subject, by its source.

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/texts.csv"])).classifier
    >>> evaluation = nbspam.evaluate(classifier, [("see you at lunch", "ham")])
    >>> evaluation.label_confusion["ham"]
    {'ham': 1, 'spam': 0}
    """

    messages: int
    confusion: Confusion
    rates: dict[str, Rate]
    ranking_error: float | None
    log_loss: float
    cutoffs: list[CutoffRow]
    label_confusion: Confusion
    label_measures: dict[str, LabelMeasures]
    worst: list[Case]
    trained_on: int
    notes: list[str]
    cases: list[Case] = field(repr=False)
    captions: dict[str, Preview] = field(repr=False)

    def fields_of(self, case: Case) -> dict[str, object]:
        """Return a case's fields, with its message's `from` and `subject`."""
        return {**case._asdict(), **self.captions[case.source].fields()}

    def table(self) -> Iterator[dict[str, object]]:
        """Yield a row for each message. `opening` is the start of a text that has no headers."""
        for case in self.cases:
            yield {**self.fields_of(case), "opening": self.captions[case.source].opening}

    def as_json(self) -> dict[str, object]:
        """Return the fields that `evaluate --json` prints. They do not include every case."""
        return {
            "messages": self.messages,
            "confusion": self.confusion,
            "rates": self.rates,
            "ranking_error": self.ranking_error,
            "log_loss": self.log_loss,
            "cutoffs": self.cutoffs,
            "label_confusion": self.label_confusion,
            "label_measures": self.label_measures,
            "worst": [self.fields_of(case) for case in self.worst],
            "trained_on": self.trained_on,
        }


class _Prediction(NamedTuple):
    result: Result
    preview: Preview
    was_trained_on: bool


def evaluate_models(
    classifiers: Sequence[OpenModel],
    inputs: Data,
    worst: int,
    jobs: int | None,
    progress: Progress | None,
) -> tuple[list[Evaluation], list[str]]:
    """Return an evaluation of each model, and notes on the inputs, which are read only once.

    The other parameters are those of `nbspam.evaluate`. The models must have the same labels.
    """
    labels = list(classifiers[0].model.counts.columns)
    if any(set(other.model.counts.columns) != set(labels) for other in classifiers):
        raise UsageError("the models have different labels", "evaluate each by itself")
    predictors = [_predictor(classifier) for classifier in classifiers]

    def predict_with_all(messages: Sequence[Content]) -> list[tuple[_Prediction, ...]]:
        return list(zip(*(predict(messages) for predict in predictors), strict=True))

    def prepare() -> None:
        for classifier in classifiers:
            classifier.expect_batches()

    scan = Scan(need_labels=True, known_labels=labels)
    sources, truths, by_message = [], [], []
    for source, truth, predictions in for_each(predict_with_all, inputs, jobs, scan, prepare):
        if truth not in labels:
            raise BadDataError(
                f"{source} is labelled {truth!r}, but the model knows only {', '.join(labels)}",
                "correct the label, train on it, or name the one that is spam with --spam-label",
            )
        sources.append(source)
        truths.append(truth)
        by_message.append(predictions)
        if progress:
            progress(1)

    in_use = [classifier.cutoffs.spam for classifier in classifiers]
    cutoffs = sorted({*_USUAL_SPAM_CUTOFFS, *in_use}) if SPAM in labels else []
    evaluations = [
        _summarise(classifier, sources, truths, predictions, cutoffs, worst)
        for classifier, predictions in zip(classifiers, zip(*by_message, strict=True), strict=True)
    ]
    return evaluations, scan.notes()


def _predictor(classifier: OpenModel) -> Callable[[Sequence[Content]], list[_Prediction]]:
    was_trained_on = feedback.holding(classifier)

    def predict(messages: Sequence[Content]) -> list[_Prediction]:
        results, previews = classify_with_previews(classifier, messages)
        return list(map(_Prediction, results, previews, map(was_trained_on, messages)))

    return predict


def _summarise(
    classifier: OpenModel,
    sources: list[str],
    truths: list[str],
    predictions: Sequence[_Prediction],
    cutoffs: list[float],
    worst: int,
) -> Evaluation:
    labels = list(classifier.model.counts.columns)
    results = [prediction.result for prediction in predictions]
    cases = [
        Case(source, truth, result.verdict, result.score, measures.belief_in(truth, result))
        for source, truth, result in zip(sources, truths, results, strict=True)
    ]
    verdicts = [result.verdict for result in results]
    given_labels = [result.label or _NO_LABEL for result in results]
    label_columns = [*labels, _NO_LABEL] if _NO_LABEL in given_labels else labels
    label_confusion = measures.confusion_matrix(truths, given_labels, labels, label_columns)
    mistakes = [case for case in cases if case.is_mistake]
    trained_on = sum(prediction.was_trained_on for prediction in predictions)
    notes = []
    if trained_on:
        notes.append(
            f"The model was trained on {trained_on:,} of these {len(cases):,} messages, or on "
            "copies of them. Results on those flatter it: evaluate on mail that it has not seen."
        )
    return Evaluation(
        messages=len(cases),
        confusion=measures.confusion_matrix(truths, verdicts, labels, [*labels, UNSURE]),
        rates=measures.rates(cases, label_confusion),
        ranking_error=measures.ranking_error(results, truths, labels),
        log_loss=measures.log_loss(cases),
        cutoffs=measures.cutoff_table(cases, cutoffs, in_use=classifier.cutoffs.spam),
        label_confusion=label_confusion,
        label_measures={label: measures.label_measures(label_confusion, label) for label in labels},
        worst=heapq.nsmallest(worst, mistakes, key=lambda case: case.belief),
        trained_on=trained_on,
        notes=notes,
        cases=cases,
        captions={
            source: prediction.preview
            for source, prediction in zip(sources, predictions, strict=True)
        },
    )
