"""`nbspam refit`."""

from functools import partial

import click

import nbspam
from nbspam.cli import describing, options, output
from nbspam.store import pairing, reading


@click.command("refit")
@options.model
@click.option(
    "--expire",
    type=click.FloatRange(0),
    metavar="DAYS",
    help="First drop older mail, but keep the newest 200 messages of each label.",
)
@click.option(
    "--refine/--no-refine",
    default=None,
    help="Refit the weights too, or stop doing so. Default: as before.",
)
@click.option("--if-due", is_flag=True, help="Do and print nothing unless a refit is due.")
@options.jobs
@options.as_json
def command(
    model: str | None,
    expire: float | None,
    refine: bool | None,
    if_due: bool,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Fit a model again to all that it has been taught.

    It works from the journal, so the mail may be gone. Corrections and your choices are kept, and
    so is the old model, as a backup.

    \b
    Example:
      nbspam refit --if-due --expire 730
    """
    path = reading.model_path(model)
    with output.progress("Reading the journal", total=partial(pairing.size, path)) as progress:
        done = nbspam.refit(
            path, expire=expire, refine=refine, if_due=if_due, jobs=jobs, progress=progress
        )
    if not done:
        return
    summary, journal = done.classifier.info(), reading.journal_path(path)
    warnings = done.notes + summary.warnings
    if as_json:
        output.json_line(
            {
                **describing.fields(path, summary._replace(warnings=warnings), journal),
                "inputs": [count._asdict() for count in done.inputs],
                "expected": describing.expected_fields(done.expected),
                "expired": done.expired,
                "backup": done.backup,
                "set_aside": done.set_aside,
                "held_back": done.held_back,
            }
        )
    else:
        more = [("expired", f"{done.expired:,} messages")] * (expire is not None)
        more += describing.doubts(done.set_aside, done.held_back)
        describing.show(path, summary, journal, [*more, ("backup", done.backup or "none")])
        output.line()
        rows = [(f"{n:,}", label, by) for by, label, n in done.inputs]
        output.table([("messages", "label", "taught by"), *rows], "><")
        describing.show_expected(done.expected)
    output.notes(warnings)
