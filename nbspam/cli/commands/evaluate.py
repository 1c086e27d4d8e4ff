"""`nbspam evaluate`, which measures a model against labelled mail."""

import sys

import click

import nbspam
from nbspam.analysis.measures import Confusion
from nbspam.cli import options
from nbspam.cli.options import FROM_0, LabelledCommand, value
from nbspam.cli.output import plots, render, terminal
from nbspam.cli.output.terminal import number
from nbspam.sources.inputs import Inputs


@click.command(cls=LabelledCommand)
@options.labelled_mail
@options.model
@options.cutoffs
@value("--worst N", "Mistakes to list.", FROM_0, default=10)
@options.plot
@options.jobs
@options.json_or_csv
def evaluate(
    inputs: Inputs,
    model: str | None,
    worst: int,
    plot: str | None,
    jobs: int | None,
    ham_cutoff: float | None,
    spam_cutoff: float | None,
) -> None:
    """Measure a model against labelled mail that it has not seen.

    It measures the verdicts, and then the plain naive Bayes label. With --csv it prints a row for
    each message.

    \b
    Example:
      nbspam evaluate --ham later-ham.mbox --spam later-spam.mbox --plot scores.png
    """
    plots.check(plot)
    classifier = nbspam.load(model, ham_cutoff=ham_cutoff, spam_cutoff=spam_cutoff)
    with terminal.progress("Classifying", inputs.total) as progress:
        evaluation = nbspam.evaluate(classifier, inputs, worst=worst, jobs=jobs, progress=progress)
    render.show(evaluation, _print_tables, evaluation.table())
    if plot:
        plots.draw_evaluation(evaluation, plot, classifier.cutoffs)


def _print_tables(evaluation: nbspam.Evaluation) -> None:
    _print_confusion("verdict", evaluation.confusion)
    rates = terminal.rate_rows(evaluation.rates, ".3%")
    rates.append(["ranking error", number(evaluation.ranking_error, ".4%"), "", ""])
    rates.append(["log loss", number(evaluation.log_loss, ".5f"), "", ""])
    terminal.table([["", "value", "95% interval", "messages"], *rates], "<>")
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


def _print_confusion(prediction: str, confusion: Confusion) -> None:
    predictions = next(iter(confusion.values()))
    counts = [[truth, *(f"{n:,}" for n in row.values())] for truth, row in confusion.items()]
    terminal.table([[f"truth \\ {prediction}", *predictions], *counts], "<>")
    terminal.line()


def _print_worst(evaluation: nbspam.Evaluation) -> None:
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
