"""`nbspam evaluate`."""

import sys

import click

import nbspam
from nbspam.api.evaluation import Confusion
from nbspam.api.frames import case_rows
from nbspam.cli import options, output, plots, render
from nbspam.cli.labelling import LabelledCommand
from nbspam.cli.output import number


@click.command("evaluate", cls=LabelledCommand)
@options.labelled_mail
@options.model
@options.cutoffs
@click.option(
    "--worst",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="Mistakes to list. Default: 10.",
)
@options.plot
@options.jobs
@options.text_json_or_csv
def command(
    inputs: nbspam.Inputs,
    model: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    worst: int,
    plot: str | None,
    jobs: int | None,
    form: render.Form,
) -> None:
    """Measure a model against labelled mail that it has not seen.

    It measures the verdicts, and then the textbook's label. With --csv it prints a row for each
    message.

    \b
    Example:
      nbspam evaluate --ham later-ham.mbox --spam later-spam.mbox --plot scores.png
    """
    plots.check(plot)
    classifier = nbspam.load(model, ham_cutoff, spam_cutoff)
    with output.progress("Classifying", total=lambda: inputs.total(True)) as progress:
        found = nbspam.evaluate(classifier, inputs, worst=worst, jobs=jobs, progress=progress)
    render.show(found, form, _print_tables, rows=case_rows(found))
    if plot:
        cutoffs = classifier.model.cutoffs.overridden(ham_cutoff, spam_cutoff)
        plots.draw_evaluation(found, plot, cutoffs)


def _print_tables(found: nbspam.Evaluation) -> None:
    _print_confusion("verdict", found.confusion)
    rates = [
        [
            output.heading(name),
            number(rate.rate, ".3%"),
            f"{number(rate.low, '.3%')} to {number(rate.high, '.3%')}",
            f"{rate.hits:,} of {rate.total:,}",
        ]
        for name, rate in found.rates.items()
    ]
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
