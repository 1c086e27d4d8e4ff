"""Measure a model against labelled mail."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nbspam.api.bulk import for_each, with_previews
from nbspam.api.classifier import Classifier
from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM, UNSURE
from nbspam.learning import feedback
from nbspam.mail.identity import Preview
from nbspam.model.scoring import Result
from nbspam.sources.memory import Data
from nbspam.sources.scan import Scan
from nbspam.tokenizer import Content
from nbspam.training import metrics
from nbspam.training.metrics import Rate
from nbspam.util.grouping import Progress

# One certain mistake would make the log loss infinite.
_LEAST_PROBABILITY = 1e-15
# With k = 0, a message may be impossible under every label.
_NO_LABEL = "(none)"


class Case(NamedTuple):
    """One evaluated message. `belief` is the probability that the model gave to the truth."""

    source: str
    truth: str
    verdict: str
    score: float | None
    belief: float


class LabelMeasures(NamedTuple):
    """How well the textbook's label finds one label. None stands for 0 of 0."""

    precision: float | None
    recall: float | None
    f1: float | None
    messages: int


Confusion = dict[str, dict[str, int]]  # by the truth, how often each answer was given


@dataclass
class Evaluation:
    """How a model did. What is named `label_` is of the textbook's label, not of the verdict."""

    messages: int
    confusion: Confusion
    rates: dict[str, Rate]
    ranking_error: float | None
    log_loss: float
    label_confusion: Confusion
    label_measures: dict[str, LabelMeasures]
    worst: list[Case]  # the most confident mistakes
    trained_on: int  # how many of the messages the model already holds
    notes: list[str]
    cases: list[Case] = field(repr=False)
    captions: dict[str, Preview] = field(repr=False)  # by source

    def fields_of(self, case: Case) -> dict[str, object]:
        """A case's fields, with its message's `from` and `subject`."""
        return {**case._asdict(), **self.captions[case.source].fields()}

    def table(self) -> Iterator[dict[str, object]]:
        """A row for each message. One with neither sender nor subject is known by its `opening`."""
        for case in self.cases:
            yield {**self.fields_of(case), "opening": self.captions[case.source].opening}

    def as_json(self) -> dict[str, object]:
        """The figures, without a line for every message."""
        figures = {k: v for k, v in vars(self).items() if k not in ("notes", "cases", "captions")}
        return figures | {"worst": list(map(self.fields_of, self.worst))}


def evaluate(
    classifier: Classifier,
    inputs: Data,
    *,
    worst: int = 10,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    if not isinstance(classifier, Classifier):
        raise UsageError("evaluate takes a Classifier first", "get one from load(), or .classifier")
    known = list(classifier.model.counts.columns)
    cases, results, captions = [], [], {}
    trained_on = 0
    holds, scan = feedback.holding(classifier), Scan(need_labels=True, known_labels=known)

    def judge(messages: list[Content]) -> list[tuple[Result, Preview, bool]]:
        judged = zip(with_previews(classifier, messages), messages, strict=True)
        return [(result, caption, holds(message)) for (result, caption), message in judged]

    found = for_each(judge, inputs, jobs, scan, classifier.expect_many)
    for source, truth, (result, caption, is_held) in found:
        if truth not in known:
            raise BadDataError(
                f"{source} is labelled {truth!r}, but the model knows only {', '.join(known)}",
                "correct the label, train on it, or name the one that is spam with --spam-label",
            )
        cases.append(Case(source, truth, result.verdict, result.score, _belief(result, truth)))
        results.append(result)
        trained_on += is_held
        captions[source] = caption
        if progress:
            progress(1)

    truths = [case.truth for case in cases]
    labels = [result.label or _NO_LABEL for result in results]
    by_label = _confusion(truths, labels, known, known + [_NO_LABEL] * (_NO_LABEL in labels))
    beliefs = np.maximum([case.belief for case in cases], _LEAST_PROBABILITY)
    mistakes = (
        c for c in cases if c.verdict != c.truth and (c.verdict != UNSURE or c.belief < 0.5)
    )
    return Evaluation(
        messages=len(cases),
        confusion=_confusion(truths, [case.verdict for case in cases], known, [*known, UNSURE]),
        rates=_rates(cases, by_label),
        ranking_error=_ranking_error(results, truths, known),
        log_loss=float(-np.log(beliefs).mean()),
        label_confusion=by_label,
        label_measures={label: _measures(by_label, label) for label in known},
        worst=heapq.nsmallest(worst, mistakes, key=lambda case: case.belief),
        trained_on=trained_on,
        notes=scan.notes() + _notes(trained_on, len(cases)),
        cases=cases,
        captions=captions,
    )


def _belief(result: Result, truth: str) -> float:
    if result.score is None:
        return result.posteriors[truth] or 0.0
    return result.score if truth == SPAM else 1 - result.score


def _confusion(
    truths: list[str], answers: list[str], rows: list[str], columns: list[str]
) -> Confusion:
    pairs = Counter(zip(truths, answers, strict=True))
    return {truth: {answer: pairs[truth, answer] for answer in columns} for truth in rows}


def _measures(confusion: Confusion, label: str) -> LabelMeasures:
    right, real = confusion[label][label], sum(confusion[label].values())
    given = sum(row[label] for row in confusion.values())
    shares = [(right, given), (right, real), (2 * right, given + real)]
    precision, recall, f1 = (part / whole if whole else None for part, whole in shares)
    return LabelMeasures(precision, recall, f1, real)


def _ranking_error(results: list[Result], truths: list[str], known: list[str]) -> float | None:
    """The score's ranking error, or the posteriors' where no label is spam."""
    if SPAM in known:
        scores = np.array([result.score for result in results])
        error = metrics.ranking_error(scores, np.array(truths) == SPAM)
    else:
        posteriors = np.array([[it.posteriors[label] or 0 for label in known] for it in results])
        error = metrics.mean_ranking_error(posteriors, np.array(truths)[:, None] == np.array(known))
    return None if np.isnan(error) else error


def _notes(trained_on: int, messages: int) -> list[str]:
    if not trained_on:
        return []
    return [
        f"The model was trained on {trained_on:,} of these {messages:,} messages, or on copies of "
        "them. Results on those flatter it: evaluate on mail that it has not seen."
    ]


def _rates(cases: list[Case], by_label: Confusion) -> dict[str, Rate]:
    def share(among: list[Case], verdict: str) -> Rate:
        return metrics.rate(sum(case.verdict == verdict for case in among), len(among))

    rates = {}
    if SPAM in by_label:
        rates["ham_lost"] = share([case for case in cases if case.truth != SPAM], SPAM)
        rates["spam_caught"] = share([case for case in cases if case.truth == SPAM], SPAM)
    rates["unsure"] = share(cases, UNSURE)
    rates["verdict_accuracy"] = metrics.rate(sum(c.verdict == c.truth for c in cases), len(cases))
    right_labels = sum(row[label] for label, row in by_label.items())
    rates["label_accuracy"] = metrics.rate(right_labels, len(cases))
    return rates
