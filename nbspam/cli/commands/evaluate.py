"""`nbspam evaluate`."""

import sys

import click

import nbspam
from nbspam.api.frames import case_rows
from nbspam.cli import options, output, plots
from nbspam.cli.output import number


@click.command("evaluate")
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
@options.as_json
@options.as_csv
def command(
    inputs: nbspam.Inputs,
    model: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    worst: int,
    plot: str | None,
    jobs: int | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Measure a model against labelled mail that it has not seen.

    With --csv it prints a row for each message.

    \b
    Example:
      nbspam evaluate --ham later-ham.mbox --spam later-spam.mbox --plot scores.png
    """
    plots.check(plot)
    classifier = nbspam.load(model, ham_cutoff, spam_cutoff)
    with output.progress("Classifying", total=lambda: inputs.total(True)) as progress:
        found = nbspam.evaluate(classifier, inputs, worst=worst, jobs=jobs, progress=progress)
    if as_json:
        fields = found._asdict()
        del fields["cases"]
        fields["rates"] = {name: rate._asdict() for name, rate in found.rates.items()}
        fields["worst"] = list(map(found.fields_of, found.worst))
        output.json_line({**fields, "trained_on": found.trained_on})
    elif as_csv:
        output.csv_table(case_rows(found))
    else:
        _print_tables(found)
    output.notes(found.notes)
    if plot:
        cutoffs = classifier.model.cutoffs.overridden(ham_cutoff, spam_cutoff)
        plots.draw_evaluation(found, plot, cutoffs)


def _print_tables(found: nbspam.Evaluation) -> None:
    verdicts = next(iter(found.confusion.values()))
    counts = [[truth, *(f"{n:,}" for n in row.values())] for truth, row in found.confusion.items()]
    output.table([["truth \\ verdict", *verdicts], *counts], "<>")
    output.line()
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
    if found.worst:
        output.line()
        output.line("Worst mistakes")
        _print_worst(found)


def _print_worst(found: nbspam.Evaluation) -> None:
    cases = [[c.truth, c.verdict, number(c.score, ".6f"), c.source] for c in found.worst]
    header, *lines = output.aligned([["truth", "verdict", "score", "source"], *cases], "<<><")
    output.line(header)
    for line, case in zip(lines, found.worst, strict=True):
        output.line(line)
        if sys.stdout.isatty():
            output.caption(found.captions[case.source], indent=header.index("source"))
