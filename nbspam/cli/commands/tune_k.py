"""`nbspam tune-k`."""

from functools import partial
from typing import Any, Literal

import click

import nbspam
from nbspam.cli import options, output, plots, saving
from nbspam.errors import UsageError
from nbspam.store import reading
from nbspam.store.replacing import Replacement
from nbspam.training.sweep import DEFAULT_GRID, METRICS, Row


def _grid(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[float]:
    try:
        return [float(k) for value in values for k in value.split(",")] or list(DEFAULT_GRID)
    except ValueError as error:
        raise click.BadParameter("write numbers with commas between, as in 0,0.01,1.") from error


@click.command("tune-k")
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
    type=click.Choice([name.replace("_", "-") for name in METRICS]),
    default="log-loss",
    help="What picks the best. Default: log-loss.",
)
@options.plot
@click.option("--save", is_flag=True, help="Save a model of all the mail, with the best k.")
@options.model
@saving.model_options
@options.words_only
@options.jobs
@options.as_json
@options.as_csv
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
    words_only: bool,
    jobs: int | None,
    as_json: bool,
    as_csv: bool,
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
    if not save and any(value is not None and value is not False for value in choices.values()):
        raise UsageError("--refine and the cut-offs shape a saved model; add --save, or drop them")
    replacement = Replacement(path, force) if save else None
    with output.progress("Reading mail", total=partial(inputs.total, True)) as progress:
        tuning = nbspam.tune_k(
            inputs,
            grid,
            nbspam.Splitting(validation, folds, test, split, seed),
            metric=metric.replace("-", "_"),
            words_only=words_only,
            journal=save and not no_journal,
            jobs=jobs,
            progress=progress,
            **choices,
        )
    notes = tuning.notes
    if replacement:
        saved = saving.save(tuning.training, replacement)
        notes = [*notes, *tuning.training.notes, f"Saved {path}.", *saved]
    if as_csv:
        _print_csv(tuning)
    elif as_json:
        _print_json(tuning)
    else:
        _print_table(tuning, metric)
    output.notes(notes)
    if plot:
        plots.draw_sweep(tuning, plot)


def _print_json(tuning: nbspam.Tuning) -> None:
    for row in tuning.rows:
        is_best = row == tuning.best
        test = {"test": tuning.test._asdict()} if is_best and tuning.test else {}
        output.json_line({**row._asdict(), "best": is_best, **test})


def _print_csv(tuning: nbspam.Tuning) -> None:
    rows = [{**r._asdict(), "best": r == tuning.best, "part": "validation"} for r in tuning.rows]
    if tuning.test:
        rows.append({**tuning.test._asdict(), "best": False, "part": "test"})
    output.csv_table(rows)


def _print_table(tuning: nbspam.Tuning, metric: str) -> None:
    def cells(row: Row, mark: str) -> list[str]:
        shares = [output.number(share, ".2%") for share in row[3:]]
        scores = [output.number(row.log_loss, ".5f"), output.number(row.ranking_error, ".4%")]
        return [f"{row.k:g}", *scores, *shares, mark]

    rows = [cells(row, "best" if row == tuning.best else "") for row in tuning.rows]
    if tuning.test:
        rows.append(cells(tuning.test, "test"))
    output.table([[*map(output.heading, Row._fields), ""], *rows], ">")
    output.line()
    measure = output.heading(metric.replace("-", "_"))
    output.line(f"Best by {measure}. Log loss and ranking error judge the score;")
    output.line("the other columns judge the plain naive Bayes label.")
