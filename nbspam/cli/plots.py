"""The pictures behind `--plot`. matplotlib is an extra, imported only to draw."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

import nbspam
from nbspam.errors import UsageError, unwritable
from nbspam.labels import SPAM

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCORE_FLOOR = 1e-9


def check(path: str | None) -> None:
    """Fail before the long work, if the plot could not be drawn after it."""
    if path is None:
        return
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"cannot tell how to draw {path}; end its name in .png, .svg or .pdf")
    if not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib; in nbspam's folder run: pip install '.[plot]'")


@contextmanager
def _two_panels(path: str) -> Iterator[tuple["Axes", "Axes"]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    yield left, right
    try:
        figure.savefig(path)
    except OSError as error:
        raise unwritable(path, error) from error


def draw_sweep(tuning: nbspam.Tuning, path: str) -> None:
    """Each measure against k."""
    ks, loss, ranking, accuracy, lost, missed, training = np.array(tuning.rows, float).T
    curves = {
        "validation error": 1 - accuracy,
        "training error": training,
        "ham lost": lost,
        "spam missed": missed,
        "ranking error": ranking,
    }
    with _two_panels(path) as (left, right):
        left.plot(ks, loss, marker="o", label="validation log loss")
        left.set_ylabel("log loss")
        for name, values in curves.items():
            if not np.isnan(values).all():
                right.plot(ks, 100 * values, marker=".", label=name)
        right.set_ylabel("percent")
        for axes in (left, right):
            if ks.min() > 0:
                axes.set_xscale("log")
            else:
                axes.set_xscale("symlog", linthresh=min(ks[ks > 0], default=1))
            axes.axvline(tuning.classifier.model.k, color="grey", linestyle=":", label="best k")
            axes.set_xlabel("k")
            axes.legend()


def draw_evaluation(evaluation: nbspam.Evaluation, path: str) -> None:
    """The confusion matrix, and how the scores fall."""
    with _two_panels(path) as (left, right):
        _draw_confusion(left, evaluation.confusion)
        cases = evaluation.cases
        if SPAM in evaluation.confusion:
            scores = np.clip(
                np.array([c.score for c in cases], float), _SCORE_FLOOR, 1 - _SCORE_FLOOR
            )
            is_spam = np.array([case.truth == SPAM for case in cases])
            log_odds = np.log(scores / (1 - scores))
            sides = [log_odds[~is_spam], log_odds[is_spam]]
            right.hist(sides, 60, histtype="step", log=True, label=["not spam", "spam"])
            right.set_xlabel("log odds of the score")
            right.legend()
        else:
            right.hist([case.belief for case in cases], 40, range=(0, 1), log=True)
            right.set_xlabel("posterior of the true label")
        right.set_ylabel("messages")


def _draw_confusion(axes: "Axes", confusion: dict[str, dict[str, int]]) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    verdicts = list(next(iter(confusion.values())))
    axes.imshow(np.log1p(counts), cmap="Blues", alpha=0.6)
    axes.set_xticks(range(len(verdicts)), verdicts, parse_math=False)
    axes.set_yticks(range(len(confusion)), list(confusion), parse_math=False)
    axes.set(xlabel="verdict", ylabel="true label")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}", ha="center", va="center")
