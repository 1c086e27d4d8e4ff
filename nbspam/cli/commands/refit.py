"""`nbspam refit`."""

from functools import partial

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import AMOUNT, flag, value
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
@options.refine
@flag("--if-due", "Do and print nothing unless a refit is due.")
@options.jobs
@options.json
def refit(
    model: str | None, expire: float | None, refine: bool | None, if_due: bool, jobs: int | None
) -> None:
    """Fit a model again to all that it has learned.

    The training examples come from the model's journal, so the original mail is not needed. Your
    corrections and options are kept, and the old model becomes a backup. `learn`, `serve` and
    `sort` start a refit by themselves when one is due.

    \b
    Example:
      nbspam refit --expire 730
    """
    path = reading.model_path(model)
    with terminal.progress("Reading the journal", partial(journal_files.size, path)) as progress:
        result = nbspam.refit(
            path, expire=expire, refine=refine, if_due=if_due, jobs=jobs, progress=progress
        )
    if result is None:
        return
    summary = result.classifier.info()
    summary = summary._replace(warnings=result.notes + summary.warnings)
    describe(
        path,
        has_journal=True,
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
