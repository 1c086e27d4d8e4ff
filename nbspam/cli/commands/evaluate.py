"""`nbspam evaluate`."""

import sys
from typing import Any

import click

import nbspam
from nbspam.api.evaluation import Confusion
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
    **cutoffs: Any,
) -> None:
    """Measure a model against labelled mail that it has not seen.

    It measures the verdicts, and then the textbook's label. With --csv it prints a row for each
    message.

    \b
    Example:
      nbspam evaluate --ham later-ham.mbox --spam later-spam.mbox --plot scores.png
    """
    plots.check(plot)
    classifier = nbspam.load(model, **cutoffs)
    with terminal.progress("Classifying", inputs.total) as progress:
        found = nbspam.evaluate(classifier, inputs, worst=worst, jobs=jobs, progress=progress)
    render.show(found, _print_tables, found.table())
    if plot:
        plots.draw_evaluation(found, plot, classifier.cutoffs)


def _print_tables(found: nbspam.Evaluation) -> None:
    _print_confusion("verdict", found.confusion)
    rates = terminal.rate_rows(found.rates, ".3%")
    rates.append(["ranking error", number(found.ranking_error, ".4%"), "", ""])
    rates.append(["log loss", number(found.log_loss, ".5f"), "", ""])
    terminal.table([["", "value", "95% interval", "messages"], *rates], "<>")
    terminal.line()
    terminal.line("The textbook naive Bayes label")
    _print_confusion("label", found.label_confusion)
    measures = [
        [label, *(number(share, ".3%") for share in each[:3]), f"{each.messages:,}"]
        for label, each in found.label_measures.items()
    ]
    terminal.table([["label", "precision", "recall", "F1", "messages"], *measures], "<>")
    if found.worst:
        terminal.line()
        terminal.line("Worst mistakes")
        _print_worst(found)


def _print_confusion(answer: str, confusion: Confusion) -> None:
    answers = next(iter(confusion.values()))
    counts = [[truth, *(f"{n:,}" for n in row.values())] for truth, row in confusion.items()]
    terminal.table([[f"truth \\ {answer}", *answers], *counts], "<>")
    terminal.line()


def _print_worst(found: nbspam.Evaluation) -> None:
    cases = [[c.truth, c.verdict, number(c.score, ".6f"), c.source] for c in found.worst]
    header, *lines = terminal.aligned([["truth", "verdict", "score", "source"], *cases], "<<><")
    terminal.line(header)
    for line, case in zip(lines, found.worst, strict=True):
        terminal.line(line)
        if sys.stdout.isatty():
            terminal.caption(found.captions[case.source], indent=header.index("source"))
