"""Draw the figures for `--plot`. matplotlib is optional, so it is imported only when drawing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

import nbspam
from nbspam.analysis import measures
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
def _panels(path: str, rows: int) -> Iterator[list["Axes"]]:
    """Yield the axes of a new figure, two to a row, and save it to `path` when the block ends."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2 * rows), layout="constrained")
    yield list(figure.subplots(rows, 2, squeeze=False).flat)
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
    with _panels(path, rows=1) as (left, right):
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
    """Plot the confusion matrix, the distribution of the scores, and any curves that exist."""
    has_curves = _has_curves(evaluation)
    with _panels(path, rows=2 if has_curves else 1) as panels:
        matrix, histogram = panels[:2]
        _draw_confusion(matrix, evaluation.confusion)
        if SPAM in evaluation.confusion:
            _draw_scores(histogram, evaluation.cases, cutoffs)
        else:
            histogram.hist([case.belief for case in evaluation.cases], 40, range=(0, 1), log=True)
            histogram.set(title="Probability given to the true label", xlabel="posterior")
        top = 2.5 * histogram.get_ylim()[1]  # This leaves room for the legend.
        histogram.set(ylabel="messages", ylim=(0.7, top))
        histogram.yaxis.set_major_formatter("{x:,.0f}")
        histogram.yaxis.set_minor_formatter("")
        if has_curves:
            _draw_curves(panels[2], panels[3], {"all cut-offs": evaluation})


def draw_comparison(by_model: dict[str, nbspam.Evaluation], path: str) -> None:
    """Plot the ROC and precision-recall curves of several models, given by their names."""
    if not all(_has_curves(evaluation) for evaluation in by_model.values()):
        raise UsageError(
            "models are compared by curves that need both spam and other mail",
            "give both, or plot each model by itself",
        )
    with _panels(path, rows=1) as (roc, precision_recall):
        _draw_curves(roc, precision_recall, by_model)


def _has_curves(evaluation: nbspam.Evaluation) -> bool:
    return SPAM in evaluation.confusion and evaluation.ranking_error is not None


def _draw_curves(
    roc: "Axes", precision_recall: "Axes", by_name: dict[str, nbspam.Evaluation]
) -> None:
    """Draw two curves for each evaluation, with a dot at the spam cut-off in use."""
    lines, legend = [], []
    for name, evaluation in by_name.items():
        true_positives, false_positives = measures.curve(evaluation.cases)
        spam, ham = true_positives[-1], false_positives[-1]
        recall = 100 * true_positives / spam
        precision = 100 * true_positives / (true_positives + false_positives)
        [line] = roc.plot([0, *(100 * false_positives / ham)], [0, *recall])
        colour = line.get_color()
        precision_recall.plot([0, *recall], [precision[0], *precision], color=colour)

        in_use = next(row for row in evaluation.cutoffs if row.in_use)
        caught, misfiled = in_use.spam_caught.hits, in_use.false_positives.hits
        [dot] = roc.plot(
            100 * misfiled / ham, 100 * caught / spam, "o", color=colour, clip_on=False
        )
        if caught + misfiled:
            point = 100 * caught / spam, 100 * caught / (caught + misfiled)
            precision_recall.plot(*point, "o", color=colour)
        lines += [line, dot]
        legend += [
            f"{name} (area {1 - (evaluation.ranking_error or 0):.4f})",
            f"cut-off in use, {in_use.spam_cutoff:.6g}",
        ]

    # Only low rates matter, so the scale is logarithmic from one false positive up.
    one_message = 100 / ham
    roc.set_xscale("symlog", linthresh=one_message, linscale=0.4)
    ticks = [0, *(tick for tick in (0.001, 0.01, 0.1, 1, 10, 100) if tick >= one_message / 2)]
    roc.set_xticks(ticks, [f"{tick:g}%" for tick in ticks])
    roc.set(title="ROC curve", xlabel="false positives", ylabel="spam caught", xlim=(0, 100))
    for text in roc.legend(lines, legend, loc="lower right").get_texts():
        text.set_parse_math(False)  # A file's name may have dollar signs.
    precision_recall.set(
        title="Precision-recall curve", xlabel="spam caught (recall)", ylabel="precision"
    )
    precision_recall.xaxis.set_major_formatter("{x:g}%")
    for axes in (roc, precision_recall):
        axes.yaxis.set_major_formatter("{x:g}%")
        axes.grid(alpha=0.25)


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
