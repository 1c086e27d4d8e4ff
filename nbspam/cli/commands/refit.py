"""`nbspam refit`."""

from functools import partial

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import AMOUNT, SHARE, flag, value
from nbspam.cli.output import terminal
from nbspam.cli.output.model_summary import describe
from nbspam.store import journal_files, reading


@click.command()
@options.model
@value(
    "--expire DAYS",
    "First drop older mail, but keep the newest 200 messages of each label.",
    AMOUNT,
)
@value("-k FLOAT", "Laplace smoothing. Default: as before.", float)
@options.refine
@options.cutoffs
@value(
    "--max-ham-loss RATE",
    "Choose the spam cut-off that calls at most this share of validation ham spam.",
    SHARE,
)
@flag("--if-due", "Do and print nothing unless a refit is due, or an option is new.")
@options.jobs
@options.json
def refit(
    model: str | None,
    expire: float | None,
    k: float | None,
    refine: bool | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    max_ham_loss: float | None,
    if_due: bool,
    jobs: int | None,
) -> None:
    """Fit a model again to all that it has learned.

    The training examples come from the model's journal, so the original mail is not needed. Your
    corrections are kept, and so are the options of `train`, unless you give new ones. The old model
    becomes a backup. `learn`, `serve` and `sort` start a refit by themselves when one is due.

    \b
    Example:
      nbspam refit --expire 730
      nbspam refit --spam-cutoff 0.99
    """
    path = reading.model_path(model)
    with terminal.progress("Reading the journal", partial(journal_files.size, path)) as progress:
        result = nbspam.refit(
            path,
            expire=expire,
            k=k,
            refine=refine,
            ham_cutoff=ham_cutoff,
            spam_cutoff=spam_cutoff,
            max_ham_loss=max_ham_loss,
            if_due=if_due,
            jobs=jobs,
            progress=progress,
        )
    if result is None:
        return
    summary = result.classifier.info()
    summary = summary._replace(warnings=result.notes + summary.warnings)
    describe(
        path,
        has_journal=journal_files.is_there(path),
        summary=summary,
        inputs=result.inputs,
        expected=result.expected,
        expired=result.expired,
        backup=result.backup,
        set_aside=result.set_aside,
        held_back=result.held_back,
        look_wrong=result.look_wrong,
    )
    terminal.notes(summary.warnings)
