"""`nbspam refit`."""

from functools import partial

import click

import nbspam
from nbspam.cli import describing, options, output, render
from nbspam.store import pairing, reading

_SHOWN = ("inputs", "expected", "expired", "backup", "set_aside", "held_back", "look_wrong")


@click.command("refit")
@options.model
@click.option(
    "--expire",
    type=click.FloatRange(0),
    metavar="DAYS",
    help="First drop older mail, but keep the newest 200 messages of each label.",
)
@options.refine
@click.option("--if-due", is_flag=True, help="Do and print nothing unless a refit is due.")
@options.jobs
@options.text_or_json
def command(
    model: str | None,
    expire: float | None,
    refine: bool | None,
    if_due: bool,
    jobs: int | None,
    form: render.Form,
) -> None:
    """Fit a model again to all that it has been taught.

    It works from the journal, so the mail may be gone. Corrections and your choices are kept, and
    so is the old model, as a backup. `learn`, `serve` and `sort` refit by themselves when due.

    \b
    Example:
      nbspam refit --expire 730
    """
    path = reading.model_path(model)
    with output.progress("Reading the journal", total=partial(pairing.size, path)) as progress:
        done = nbspam.refit(
            path, expire=expire, refine=refine, if_due=if_due, jobs=jobs, progress=progress
        )
    if not done:
        return
    summary = done.classifier.info()
    summary.warnings[:0] = done.notes
    more = {name: getattr(done, name) for name in _SHOWN}
    describing.show(form, path, reading.journal_path(path), summary, **more)
    output.notes(summary.warnings)
