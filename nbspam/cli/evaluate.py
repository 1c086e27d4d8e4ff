"""`nbspam evaluate`."""

import sys
from typing import Any

import click

import nbspam
from nbspam.api.evaluation import Confusion
from nbspam.cli import options, output, plots, render
from nbspam.cli.options import FROM_0, LabelledCommand, value
from nbspam.cli.output import number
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
    with output.progress("Classifying", inputs.total) as progress:
        found = nbspam.evaluate(classifier, inputs, worst=worst, jobs=jobs, progress=progress)
    render.show(found, _print_tables, found.table())
    if plot:
        plots.draw_evaluation(found, plot, classifier.cutoffs)


def _print_tables(found: nbspam.Evaluation) -> None:
    _print_confusion("verdict", found.confusion)
    rates = output.rate_rows(found.rates, ".3%")
    rates.append(["ranking error", number(found.ranking_error, ".4%"), "", ""])
    rates.append(["log loss", number(found.log_loss, ".5f"), "", ""])
    output.table([["", "value", "95% interval", "messages"], *rates], "<>")
    output.line()
    output.line("The textbook naive Bayes label")
    _print_confusion("label", found.label_confusion)
    measures = [
        [label, *(number(share, ".3%") for share in each[:3]), f"{each.messages:,}"]
        for label, each in found.label_measures.items()
    ]
    output.table([["label", "precision", "recall", "F1", "messages"], *measures], "<>")
    if found.worst:
        output.line()
        output.line("Worst mistakes")
        _print_worst(found)


def _print_confusion(answer: str, confusion: Confusion) -> None:
    answers = next(iter(confusion.values()))
    counts = [[truth, *(f"{n:,}" for n in row.values())] for truth, row in confusion.items()]
    output.table([[f"truth \\ {answer}", *answers], *counts], "<>")
    output.line()


def _print_worst(found: nbspam.Evaluation) -> None:
    cases = [[c.truth, c.verdict, number(c.score, ".6f"), c.source] for c in found.worst]
    header, *lines = output.aligned([["truth", "verdict", "score", "source"], *cases], "<<><")
    output.line(header)
    for line, case in zip(lines, found.worst, strict=True):
        output.line(line)
        if sys.stdout.isatty():
            output.caption(found.captions[case.source], indent=header.index("source"))
