"""`nbspam train` and `tune-k`, which make a model from labelled mail."""

from typing import Any

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.commands.info import describe
from nbspam.cli.options import SHARE, LabelledCommand, flag, value
from nbspam.cli.output import plots, render, terminal
from nbspam.errors import UsageError
from nbspam.model.model import Model
from nbspam.sources.inputs import Inputs
from nbspam.store import reading
from nbspam.store.replacing import Replacement
from nbspam.training.splits import Splitting
from nbspam.training.sweep import DEFAULT_GRID, METRICS, SweepRow

_FOR_A_MODEL = ("refine", "ham_cutoff", "spam_cutoff", "max_ham_loss")

# These judge the textbook's label. Other commands say "called spam" of the verdict.
_HEADINGS = {
    **{field: field.replace("_", " ") for field in SweepRow._fields},
    "accuracy": "label accuracy",
    "ham_lost": "ham mislabelled",
    "spam_missed": "spam mislabelled",
}

_METRIC_OF_COLUMN = {_HEADINGS[metric].replace(" ", "-"): metric for metric in METRICS}


_model_options = options.stack(
    options.refine,
    options.cutoffs,
    value(
        "--max-ham-loss RATE",
        "Choose the spam cut-off that calls at most this share of validation ham spam.",
        SHARE,
    ),
    flag("--no-journal", "Keep no journal, and so allow no refit or report."),
    flag("--force", "Replace even a model that holds corrections, or other mail."),
    flag("--reset", "Drop the choices made for the old model."),
    options.words_only,
    value("--seed S", "Seed for the validation split.", click.IntRange(0, 2**32 - 1), default=0),
    options.jobs,
)


@click.command(cls=LabelledCommand)
@options.labelled_mail
@options.model
@value("-k FLOAT", "Laplace smoothing. Default: the best on validation mail.", float)
@_model_options
@options.json
def train(inputs: Inputs, model: str | None, no_journal: bool, force: bool, **how: Any) -> None:
    """Fit a model to labelled mail, and save it.

    An INPUT carries its own labels: a folder with a subfolder for each, a TREC-style index, or a
    CSV or TSV table. Training again keeps what you chose before, such as a cut-off.

    \b
    Example:
      nbspam train --ham ~/Maildir --spam ~/Maildir/.Junk
    """
    replacement = Replacement(reading.model_path(model), force)
    kept = _add_earlier_choices(how, replacement.old)
    with terminal.progress("Reading mail", inputs.total) as progress:
        training = nbspam.train(inputs, journal=not no_journal, progress=progress, **how)
    saved = replacement.save(training.classifier.model, training.classifier.journal)
    summary = training.classifier.info()
    summary.warnings[:0] = training.notes
    more = {"inputs": training.inputs, "expected": training.expected}
    describe(replacement.path, not no_journal, summary, **more)
    terminal.notes(saved + kept + summary.warnings)


def _add_earlier_choices(how: dict[str, Any], old: Model | None) -> list[str]:
    """Fill in the options for training from the model to be replaced. Gives a note on that."""
    if how.pop("reset") or not old:
        return []
    earlier = old.choices._asdict() | {"words_only": old.tokenizer.words_only or None}
    earlier["seed"] = earlier["seed"] or None
    if old.choices.refine != old.tokenizer.words_only:  # as it is by default
        earlier["refine"] = None
    typed = options.on_command_line(how).keys()
    if typed & {"spam_cutoff", "max_ham_loss"}:  # each takes the place of the other
        earlier["spam_cutoff"] = earlier["max_ham_loss"] = None
    kept = {n: earlier[n] for n in how if n not in typed and earlier.get(n) is not None}
    words = [_as_typed(*each) for each in kept.items()] + ["prune"] * old.choices.prunes
    how.update(kept, pruning=(old.choices.min_count, old.choices.max_tokens))
    return [f"Kept your earlier choices: {', '.join(words)}. --reset drops them."] * bool(words)


def _as_typed(name: str, value: object) -> str:
    option = "-k" if name == "k" else "--" + "no-" * (value is False) + name.replace("_", "-")
    return option if isinstance(value, bool) else f"{option} {value:g}"


def _metric(_context: click.Context, _option: click.Parameter, value: str) -> str:
    """The metric that is named by its column's heading, or by its field in the JSON."""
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
@value(
    "-k grid K,K,...",
    "The values to try. Default: 0.0001, 0.0003, 0.001 and so on to 10.",
    multiple=True,
    callback=_grid,
)
@value("--folds N", "Cross-validate in N folds. Default: 5.", int)
@value("--validation F", "Or hold out one share F of the mail.", float)
@value("--test F", "Hold back a share F, for the winner alone.", float, default=0)
@value(
    "--split [random|order]",
    "'order' holds out the latest mail of each label.",
    click.Choice(["random", "order"]),
    default="random",
)
@value(
    "--metric COLUMN",
    f"The column that picks the best: {', '.join(_METRIC_OF_COLUMN)}.",
    default="log-loss",
    callback=_metric,
)
@options.plot
@flag("--save", "Save a model of all the mail, with the best k.")
@options.model
@_model_options
@options.json_or_csv
def tune_k(
    inputs: Inputs, plot: str | None, save: bool, model: str | None, force: bool, **how: Any
) -> None:
    """Compare values of the smoothing constant k on held-out mail.

    With --save it takes the options of `train` for the model that it saves.

    \b
    Example:
      nbspam tune-k --ham ~/Maildir --spam ~/Maildir/.Junk -k 0,0.01,1 --plot k.png
    """
    splitting = Splitting._make(map(how.pop, Splitting._fields))
    plots.check(plot)
    if not save and (how["reset"] or any(how[name] is not None for name in _FOR_A_MODEL)):
        raise UsageError("--refine, --reset and the cut-offs shape a saved model", "add --save")
    replacement = Replacement(reading.model_path(model), force) if save else None
    kept = _add_earlier_choices(how, replacement.old if replacement else None)
    how["journal"] = not how.pop("no_journal") and save
    with terminal.progress("Reading mail", inputs.total) as progress:
        tuning = nbspam.tune_k(inputs, splitting=splitting, progress=progress, **how)
    notes = tuning.notes
    if replacement:
        saved = replacement.save(tuning.classifier.model, tuning.classifier.journal)
        notes = [*notes, *tuning.training.notes, f"Saved {replacement.path}.", *saved, *kept]
    # The test part is a field of the best row in JSON, and a last row in CSV.
    rows = [row | {"part": "validation"} for row in tuning.table()]
    records = tuning.table()
    if tuning.test:
        rows.append({**tuning.test._asdict(), "best": False, "part": "test"})
        records[tuning.rows.index(tuning.best)]["test"] = tuning.test
    render.show(records, lambda _: _print_table(tuning, how["metric"]), rows)
    terminal.notes(notes)
    if plot:
        plots.draw_sweep(tuning, plot)


def _print_table(tuning: nbspam.Tuning, metric: str) -> None:
    def cells(row: SweepRow, mark: str) -> list[str]:
        shares = [terminal.number(share, ".2%") for share in row[3:]]
        scores = [terminal.number(row.log_loss, ".5f"), terminal.number(row.ranking_error, ".4%")]
        return [f"{row.k:g}", *scores, *shares, mark]

    rows = [cells(row, "best" if row == tuning.best else "") for row in tuning.rows]
    if tuning.test:
        rows.append(cells(tuning.test, "test"))
    terminal.table([[*_HEADINGS.values(), ""], *rows], ">")
    terminal.line()
    terminal.line(f"Best by {_HEADINGS[metric]}. Log loss and ranking error judge the score;")
    terminal.line("the other columns judge the textbook's label, which is not the verdict.")
