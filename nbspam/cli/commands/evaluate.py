"""`nbspam evaluate`, which measures one or more models against labelled mail."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import FROM_0, PATH, LabelledCommand, value
from nbspam.cli.output import render, terminal
from nbspam.cli.output.terminal import number
from nbspam.errors import UsageError
from nbspam.sources.inputs import Inputs
from nbspam.store import reading

if TYPE_CHECKING:
    from nbspam.analysis.evaluation import Evaluation
    from nbspam.analysis.measures import Confusion, CutoffRow
    from nbspam.training.metrics import Rate


@click.command(cls=LabelledCommand)
@options.labelled_mail
@value(
    "-m --model models FILE",
    "The model. Repeat it to compare several. Default: $NBSPAM_MODEL, else the usual one.",
    PATH,
    multiple=True,
)
@options.cutoffs
@value("--worst N", "Mistakes to list.", FROM_0, default=10)
@options.plot
@options.jobs
@options.json_or_csv
def evaluate(
    inputs: Inputs,
    models: tuple[str, ...],
    ham_cutoff: float | None,
    spam_cutoff: float | None,
    worst: int,
    plot: str | None,
    jobs: int | None,
) -> None:
    """Measure a model against labelled mail that it has not seen.

    It measures the verdicts, the effect of other spam cut-offs, and the plain naive Bayes label.
    Several models are shown side by side. --plot draws ROC and precision-recall curves, and --csv
    prints a row for each message.

    \b
    Example:
      nbspam evaluate --ham later-ham.mbox --spam later-spam.mbox --plot curves.png
      nbspam evaluate test.csv -m old.joblib -m new.joblib
    """
    # These are imported here, so that --help does not wait for numpy.
    from nbspam.analysis.evaluation import evaluate_models
    from nbspam.cli.output import plots

    plots.check(plot)
    paths = list(models) or [reading.model_path(None)]
    if len(set(paths)) < len(paths):
        raise UsageError("the same model is given twice", "give each one once")
    classifiers = [nbspam.load(path, ham_cutoff, spam_cutoff) for path in paths]
    with terminal.progress("Classifying", inputs.total) as progress:
        evaluations, notes = evaluate_models(classifiers, inputs, worst, jobs, progress)
    by_model = dict(zip(paths, evaluations, strict=True))

    render.show(
        [{"model": path, **evaluation.as_json()} for path, evaluation in by_model.items()],
        text=lambda _: _print_comparison(by_model) if len(paths) > 1 else _print(evaluations[0]),
        rows=_csv_rows(by_model),
    )
    terminal.notes(notes)
    for path, evaluation in by_model.items():
        prefix = f"{path}: " if len(paths) > 1 else ""
        terminal.notes(prefix + note for note in evaluation.notes)
    if plot and len(paths) > 1:
        plots.draw_comparison(by_model, plot)
    elif plot:
        plots.draw_evaluation(evaluations[0], plot, classifiers[0].cutoffs)


def _csv_rows(by_model: dict[str, "Evaluation"]) -> Iterator[dict[str, object]]:
    for path, evaluation in by_model.items():
        for row in evaluation.table():
            yield {"model": path, **row} if len(by_model) > 1 else row


def _print(evaluation: "Evaluation") -> None:
    _print_confusion("verdict", evaluation.confusion)
    rates = terminal.rate_rows(evaluation.rates, ".3%")
    rates.append(["ranking error", number(evaluation.ranking_error, ".4%"), "", ""])
    rates.append(["log loss", number(evaluation.log_loss, ".5f"), "", ""])
    terminal.table([["", "value", "95% interval", "messages"], *rates], "<>")
    terminal.line()
    if evaluation.cutoffs:
        _print_cutoffs(evaluation.cutoffs)
        terminal.line()
    terminal.line("The textbook naive Bayes label")
    _print_confusion("label", evaluation.label_confusion)
    measures = [
        [label, number(precision, ".3%"), number(recall, ".3%"), number(f1, ".3%"), f"{messages:,}"]
        for label, (precision, recall, f1, messages) in evaluation.label_measures.items()
    ]
    terminal.table([["label", "precision", "recall", "F1", "messages"], *measures], "<>")
    if evaluation.worst:
        terminal.line()
        terminal.line("Worst mistakes")
        _print_worst(evaluation)


def _print_confusion(prediction: str, confusion: "Confusion") -> None:
    predictions = next(iter(confusion.values()))
    counts = [[truth, *(f"{n:,}" for n in row.values())] for truth, row in confusion.items()]
    terminal.table([[f"truth \\ {prediction}", *predictions], *counts], "<>")
    terminal.line()


def _print_cutoffs(rows: list["CutoffRow"]) -> None:
    cells = [
        [
            f"{row.spam_cutoff:.6g}",
            _count_and_share(row.false_positives),
            _count_and_share(row.spam_caught),
            "in use" if row.in_use else "",
        ]
        for row in rows
    ]
    terminal.table([["spam cut-off", "false positives", "spam caught", ""], *cells], "<>><")


def _print_worst(evaluation: "Evaluation") -> None:
    cases = [
        [case.truth, case.verdict, number(case.score, ".6f"), case.source]
        for case in evaluation.worst
    ]
    header, *lines = terminal.aligned([["truth", "verdict", "score", "source"], *cases], "<<><")
    terminal.line(header)
    for line, case in zip(lines, evaluation.worst, strict=True):
        terminal.line(line)
        if sys.stdout.isatty():
            terminal.caption(evaluation.captions[case.source], indent=header.index("source"))


def _print_comparison(by_model: dict[str, "Evaluation"]) -> None:
    """Print the measures, and then the cut-offs, with a column for each model."""
    evaluations = list(by_model.values())
    rows = [["", *by_model]]
    titles = [row[0] for row in terminal.rate_rows(evaluations[0].rates, "")]
    for name, title in zip(evaluations[0].rates, titles, strict=True):
        rates = [_count_and_share(evaluation.rates[name]) for evaluation in evaluations]
        rows.append([title, *rates])
    rows.append(["ranking error", *(number(model.ranking_error, ".4%") for model in evaluations)])
    rows.append(["log loss", *(number(model.log_loss, ".5f") for model in evaluations)])
    terminal.table(rows, "<>")
    if not evaluations[0].cutoffs:
        return

    terminal.line()
    rows = [
        ["", *chain.from_iterable([path, ""] for path in by_model)],
        ["spam cut-off", *["false positives", "spam caught"] * len(by_model)],
    ]
    for same_cutoff in zip(*(evaluation.cutoffs for evaluation in evaluations), strict=True):
        cells = [f"{same_cutoff[0].spam_cutoff:.6g}"]
        for row in same_cutoff:
            cells += [_count_and_share(row.false_positives), _count_and_share(row.spam_caught)]
        rows.append(cells)
    terminal.table(rows, "<>")


def _count_and_share(rate: "Rate") -> str:
    return f"{rate.hits:,} ({number(rate.rate, '.2%')})"
