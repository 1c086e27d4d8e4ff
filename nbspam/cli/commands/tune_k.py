"""`nbspam tune-k`, which compares values of the smoothing constant on held-out mail."""

from typing import Literal

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import LabelledCommand, flag, value
from nbspam.cli.output import render, terminal
from nbspam.cli.output.model_summary import print_expected_rates
from nbspam.cli.training_options import ModelOptions, model_options, with_earlier_choices
from nbspam.errors import UsageError
from nbspam.sources.inputs import Inputs
from nbspam.store import reading
from nbspam.store.replacing import Replacement
from nbspam.training.options import DEFAULT_GRID, METRICS, Splitting, SweepRow

# The heading of each field of a `SweepRow`. "Mislabelled" is said of naive Bayes' label, where the
# other commands say "called spam" of the verdict.
_HEADINGS = {
    "k": "k",
    "log_loss": "log loss",
    "ranking_error": "ranking error",
    "accuracy": "label accuracy",
    "ham_lost": "ham mislabelled",
    "spam_missed": "spam mislabelled",
    "training_error": "training error",
}
_METRIC_OF_COLUMN = {_HEADINGS[metric].replace(" ", "-"): metric for metric in METRICS}


def _parse_metric(_context: click.Context, _option: click.Parameter, name: str) -> str:
    """Return the metric that is named by its column's heading, or by its field in the JSON."""
    metric = _METRIC_OF_COLUMN.get(name.replace("_", "-"), name.replace("-", "_"))
    if metric not in METRICS:
        raise click.BadParameter(f"give one of {', '.join(_METRIC_OF_COLUMN)}.")
    return metric


def _parse_grid(
    _context: click.Context, _option: click.Parameter, lists: tuple[str, ...]
) -> list[float]:
    try:
        return [float(k) for text in lists for k in text.split(",")] or list(DEFAULT_GRID)
    except ValueError as error:
        raise click.BadParameter("write numbers with commas between, as in 0,0.01,1.") from error


@click.command("tune-k", cls=LabelledCommand)
@options.labelled_mail
@value(
    "-k grid K,K,...",
    "The values to try. Default: 0.0001, 0.0003, 0.001 and so on to 10.",
    multiple=True,
    callback=_parse_grid,
)
@value("--folds N", "Cross-validate in N folds. Default: 5.", int)
@value("--validation F", "Or hold out one share F of the mail.", float)
@value("--test F", "Hold back a share F, and measure only the best k on it.", float, default=0)
@value(
    "--split [random|order]",
    "'order' holds out the latest mail of each label.",
    click.Choice(["random", "order"]),
    default="random",
)
@value(
    "--metric COLUMN",
    f"The column that picks the best k: {', '.join(_METRIC_OF_COLUMN)}.",
    default="log-loss",
    callback=_parse_metric,
)
@options.plot
@flag("--save", "Save the model that 'train -k' would make with the best k.")
@options.model
@model_options
@options.json_or_csv
def tune_k(
    inputs: Inputs,
    grid: list[float],
    folds: int | None,
    validation: float | None,
    test: float,
    split: Literal["random", "order"],
    metric: str,
    plot: str | None,
    save: bool,
    model: str | None,
    chosen: ModelOptions,
    no_journal: bool,
    force: bool,
    reset: bool,
    jobs: int | None,
) -> None:
    """Compare values of the smoothing constant k on held-out mail.

    The table describes the naive Bayes model. It is followed by the rates of the verdicts to expect
    at the best k, for the model that `train` would make with the same options.

    \b
    Example:
      nbspam tune-k --ham ~/Maildir --spam ~/Maildir/.Junk -k 0,0.01,1 --plot k.png
    """
    from nbspam.cli.output import plots  # Imported here, so that --help does not wait for numpy.

    plots.check(plot)
    if reset and not save:
        raise UsageError("--reset drops the choices of a saved model", "add --save")
    replacement = Replacement(reading.model_path(model), force) if save else None
    old = replacement.old if replacement and not reset else None
    chosen, notes_on_choices = with_earlier_choices(chosen, old)
    with terminal.progress("Reading mail", inputs.total) as progress:
        tuning = nbspam.tune_k(
            inputs,
            grid,
            Splitting(validation, folds, test, split, chosen.seed),
            metric=metric,
            refine=chosen.refine,
            ham_cutoff=chosen.ham_cutoff,
            spam_cutoff=chosen.spam_cutoff,
            max_ham_loss=chosen.max_ham_loss,
            words_only=chosen.words_only,
            journal=save and not no_journal,
            pruning=chosen.pruning,
            jobs=jobs,
            progress=progress,
        )
    notes = list(tuning.notes)
    if replacement:
        notes_on_saving = replacement.save(tuning.classifier.model, tuning.classifier.journal)
        notes += [*tuning.training.notes, f"Saved {replacement.path}."]
        notes += notes_on_saving + notes_on_choices
    _show(tuning, metric)
    terminal.notes(notes)
    if plot:
        plots.draw_sweep(tuning, plot)


def _show(tuning: "nbspam.Tuning", metric: str) -> None:
    """Print the result. The test part is a field of the best row in JSON, and a last row in CSV."""
    json_records = tuning.table()
    best_record = json_records[tuning.rows.index(tuning.best)]
    csv_rows = [row | {"part": "validation"} for row in tuning.table()]
    if tuning.test:
        best_record["test"] = tuning.test
        csv_rows.append({**tuning.test._asdict(), "best": False, "part": "test"})
    if render.form() == "json":  # CSV has no place for the rates, and so need not wait for the fit.
        best_record["expected"] = tuning.training.expected
    render.show(json_records, lambda _: _print_text(tuning, metric), csv_rows)


def _print_text(tuning: "nbspam.Tuning", metric: str) -> None:
    rows = [_cells(row, "best" if row == tuning.best else "") for row in tuning.rows]
    if tuning.test:
        rows.append(_cells(tuning.test, "test"))
    terminal.table([[*_HEADINGS.values(), ""], *rows], ">")
    terminal.line()
    terminal.line(
        f"Best by {_HEADINGS[metric]}. The table describes the naive Bayes model, and not the "
        "verdicts."
    )
    if expected := tuning.training.expected:
        terminal.line()
        print_expected_rates(expected, f"the verdicts at k = {tuning.best.k:g}")


def _cells(row: SweepRow, mark: str) -> list[str]:
    shares = (row.accuracy, row.ham_lost, row.spam_missed, row.training_error)
    return [
        f"{row.k:g}",
        terminal.number(row.log_loss, ".5f"),
        terminal.number(row.ranking_error, ".4%"),
        *(terminal.number(share, ".2%") for share in shares),
        mark,
    ]
