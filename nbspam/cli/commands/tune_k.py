"""`nbspam tune-k`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import click

import nbspam
from nbspam.cli import options, output, plots, render, saving
from nbspam.cli.labelling import LabelledCommand
from nbspam.errors import UsageError
from nbspam.store import reading
from nbspam.store.replacing import Replacement
from nbspam.training.sweep import DEFAULT_GRID, METRICS, Row

_FOR_A_MODEL = ("refine", "ham_cutoff", "spam_cutoff", "max_ham_loss")
# These judge the textbook's label. Other commands say "called spam" of the verdict.
_HEADINGS = {
    **{field: field.replace("_", " ") for field in Row._fields},
    "accuracy": "label accuracy",
    "ham_lost": "ham mislabelled",
    "spam_missed": "spam mislabelled",
}
_METRIC_OF_COLUMN = {_HEADINGS[metric].replace(" ", "-"): metric for metric in METRICS}


def _metric(_context: click.Context, _option: click.Parameter, value: str) -> str:
    """By its column's heading, or as the JSON names it."""
    metric = _METRIC_OF_COLUMN.get(value.replace("_", "-"), value.replace("-", "_"))
    if metric not in METRICS:
        raise click.BadParameter(f"give one of {', '.join(_METRIC_OF_COLUMN)}.")
    return metric


def _grid(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[float]:
    try:
        return [float(k) for value in values for k in value.split(",")] or list(DEFAULT_GRID)
    except ValueError as error:
        raise click.BadParameter("write numbers with commas between, as in 0,0.01,1.") from error


@click.command("tune-k", cls=LabelledCommand)
@options.labelled_mail
@click.option(
    "-k",
    "grid",
    multiple=True,
    metavar="K,K,...",
    callback=_grid,
    help="The values to try. Default: 0.0001, 0.0003, 0.001 and so on to 10.",
)
@click.option("--folds", type=int, metavar="N", help="Cross-validate in N folds. Default: 5.")
@click.option("--validation", type=float, metavar="F", help="Or hold out one share F of the mail.")
@click.option("--test", default=0.0, metavar="F", help="Hold back a share F, for the winner alone.")
@click.option(
    "--split",
    type=click.Choice(["random", "order"]),
    default="random",
    help="'order' holds out the latest mail of each label. Default: random.",
)
@options.seed
@click.option(
    "--metric",
    default="log-loss",
    metavar="COLUMN",
    callback=_metric,
    help=f"The column that picks the best: {', '.join(_METRIC_OF_COLUMN)}. Default: log-loss.",
)
@options.plot
@click.option("--save", is_flag=True, help="Save a model of all the mail, with the best k.")
@options.model
@saving.model_options
@saving.reset
@options.words_only
@options.jobs
@options.text_json_or_csv
def command(
    inputs: nbspam.Inputs,
    grid: list[float],
    folds: int | None,
    validation: float | None,
    test: float,
    split: Literal["random", "order"],
    seed: int,
    metric: str,
    plot: str | None,
    save: bool,
    model: str | None,
    no_journal: bool,
    force: bool,
    jobs: int | None,
    form: render.Form,
    **choices: Any,
) -> None:
    """Compare values of the smoothing constant k on held-out mail.

    With --save it takes the options of `train` for the model that it saves.

    \b
    Example:
      nbspam tune-k --ham ~/Maildir --spam ~/Maildir/.Junk -k 0,0.01,1 --plot k.png
    """
    path = reading.model_path(model)
    plots.check(plot)
    replacement = Replacement(path, force) if save else None
    kept: list[str] = []
    if replacement:
        choices, kept = saving.with_earlier_choices(choices, replacement)
    elif choices.pop("reset") or any(choices[name] is not None for name in _FOR_A_MODEL):
        raise UsageError("--refine, --reset and the cut-offs shape a saved model", "add --save")
    with output.progress("Reading mail", total=partial(inputs.total, True)) as progress:
        tuning = nbspam.tune_k(
            inputs,
            grid,
            nbspam.Splitting(validation, folds, test, split, seed),
            metric=metric,
            journal=save and not no_journal,
            jobs=jobs,
            progress=progress,
            **choices,
        )
    notes = tuning.notes
    if replacement:
        saved = saving.save(tuning.training, replacement)
        notes = [*notes, *tuning.training.notes, f"Saved {path}.", *saved, *kept]
    render.show(_records(tuning, form), form, lambda _: _print_table(tuning, metric))
    output.notes(notes)
    if plot:
        plots.draw_sweep(tuning, plot)


def _records(tuning: nbspam.Tuning, form: render.Form) -> Iterator[dict[str, object]]:
    """The test part is a field of the best row in JSON, and a last row in CSV."""
    for row in tuning.rows:
        fields = {**row._asdict(), "best": row == tuning.best}
        if form == "csv":
            yield fields | {"part": "validation"}
        else:
            yield fields | ({"test": tuning.test} if fields["best"] and tuning.test else {})
    if form == "csv" and tuning.test:
        yield {**tuning.test._asdict(), "best": False, "part": "test"}


def _print_table(tuning: nbspam.Tuning, metric: str) -> None:
    def cells(row: Row, mark: str) -> list[str]:
        shares = [output.number(share, ".2%") for share in row[3:]]
        scores = [output.number(row.log_loss, ".5f"), output.number(row.ranking_error, ".4%")]
        return [f"{row.k:g}", *scores, *shares, mark]

    rows = [cells(row, "best" if row == tuning.best else "") for row in tuning.rows]
    if tuning.test:
        rows.append(cells(tuning.test, "test"))
    output.table([[*_HEADINGS.values(), ""], *rows], ">")
    output.line()
    output.line(f"Best by {_HEADINGS[metric]}. Log loss and ranking error judge the score;")
    output.line("the other columns judge the textbook's label, which is not the verdict.")
