"""Draw the figures for `--plot`. matplotlib is optional, so it is imported only when drawing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

import nbspam
from nbspam.analysis.measures import Case
from nbspam.errors import UsageError, unwritable
from nbspam.labels import SPAM
from nbspam.model.calibration import Cutoffs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_SCORE_FLOOR = 1e-9
_PERCENT_TICKS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


def check(path: str | None) -> None:
    """Raise `UsageError` if a plot cannot be drawn to `path`. Call this before any long work."""
    if path is None:
        return
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"cannot tell how to draw {path}", "end its name in .png, .svg or .pdf")
    if not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib", "install nbspam with its 'plot' extra")


@contextmanager
def _two_panels(path: str) -> Iterator[tuple["Axes", "Axes"]]:
    """Yield the two axes of a new figure, and save it to `path` when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    yield left, right
    try:
        figure.savefig(path)
    except OSError as error:
        raise unwritable(path, error) from error


def draw_sweep(tuning: nbspam.Tuning, path: str) -> None:
    """Plot the validation log loss, and the training and validation error, against k."""
    ks = np.array([row.k for row in tuning.rows], float)
    loss = np.array([row.log_loss for row in tuning.rows], float)
    validation_error = 100 * (1 - np.array([row.accuracy for row in tuning.rows], float))
    training_error = 100 * np.array([row.training_error for row in tuning.rows], float)
    with _two_panels(path) as (left, right):
        left.plot(ks, loss, marker="o", label="validation log loss")
        left.set(title="How good the scores are", ylabel="log loss (lower is better)")
        right.plot(ks, validation_error, marker="o", label="validation error", clip_on=False)
        right.plot(ks, training_error, marker="o", label="training error", clip_on=False)
        right.set(title="From overfitting (small k) to underfitting (large k)")
        _scale_for_errors(right, validation_error, training_error)
        for axes in (left, right):
            if ks.min() > 0:
                axes.set_xscale("log")
            else:
                axes.set_xscale("symlog", linthresh=min(ks[ks > 0], default=1))
                axes.set_xlim(left=0)
            best = tuning.best.k
            axes.axvline(best, color="grey", linestyle=":", label=f"chosen k = {best:g}")
            axes.set_xlabel("smoothing k")
            axes.grid(alpha=0.25)
            axes.legend()


def _scale_for_errors(
    axes: "Axes", validation: "NDArray[np.float64]", training: "NDArray[np.float64]"
) -> None:
    """Set a log scale for errors in percent, so that large ones do not flatten the rest.

    The scale is linear below the smallest validation error, so that it can show 0.
    """
    least = min((percent for percent in validation if percent > 0), default=1)
    linear_below = 10 ** np.floor(np.log10(least))
    axes.set_yscale("symlog", linthresh=linear_below, linscale=0.4)
    ticks = [tick for tick in _PERCENT_TICKS if tick >= linear_below]
    highest = np.nan_to_num([validation, training]).max()
    top = next((tick for tick in ticks if tick > highest), 100)
    axes.set_yticks([0, *ticks], [f"{tick:g}%" for tick in [0, *ticks]])
    axes.set(ylim=(0, top), ylabel="messages given the wrong naive Bayes label")


def draw_evaluation(evaluation: nbspam.Evaluation, path: str, cutoffs: Cutoffs) -> None:
    """Plot the confusion matrix, and the distribution of the scores."""
    with _two_panels(path) as (left, right):
        _draw_confusion(left, evaluation.confusion)
        if SPAM in evaluation.confusion:
            _draw_scores(right, evaluation.cases, cutoffs)
        else:
            right.hist([case.belief for case in evaluation.cases], 40, range=(0, 1), log=True)
            right.set(
                title="Probability given to the true label", xlabel="posterior of the true label"
            )
        right.set(ylabel="messages", ylim=(0.7, 2.5 * right.get_ylim()[1]))  # room for a legend
        right.yaxis.set_major_formatter("{x:,.0f}")
        right.yaxis.set_minor_formatter("")


def _draw_scores(axes: "Axes", cases: list[Case], cutoffs: Cutoffs) -> None:
    log_odds = _log_odds([case.score for case in cases])
    is_spam = np.array([case.truth == SPAM for case in cases])
    bins = np.histogram_bin_edges(log_odds, 60).tolist()
    for selected, name, colour in [(~is_spam, "not spam", "C0"), (is_spam, "spam", "C3")]:
        if selected.any():
            axes.hist(log_odds[selected], bins, log=True, label=name, color=colour, alpha=0.55)
    axes.axvspan(*_log_odds(cutoffs), color="grey", alpha=0.15, label="called unsure", zorder=0)
    axes.set(title="Scores, by true label", xlabel="log odds of the score")
    axes.legend(loc="upper center", ncols=3)


def _log_odds(scores: Sequence[float | None]) -> "NDArray[np.float64]":
    clipped = np.clip(np.array(scores, float), _SCORE_FLOOR, 1 - _SCORE_FLOOR)
    return np.array(np.log(clipped / (1 - clipped)))


def _draw_confusion(axes: "Axes", confusion: dict[str, dict[str, int]]) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    verdicts = list(next(iter(confusion.values())))
    axes.imshow(np.log1p(counts), cmap="Blues", alpha=0.6)
    axes.set_xticks(range(len(verdicts)), verdicts, parse_math=False)
    axes.set_yticks(range(len(confusion)), list(confusion), parse_math=False)
    axes.set(title="Verdicts", xlabel="verdict", ylabel="true label")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}", ha="center", va="center")
