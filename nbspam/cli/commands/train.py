"""`nbspam train`."""

from functools import partial
from typing import Any

import click

import nbspam
from nbspam.cli import describing, options, output, render, saving
from nbspam.cli.labelling import LabelledCommand
from nbspam.store import reading
from nbspam.store.replacing import Replacement


@click.command("train", cls=LabelledCommand)
@options.labelled_mail
@options.model
@click.option("-k", type=float, help="Laplace smoothing. Default: the best on validation mail.")
@saving.model_options
@saving.reset
@options.words_only
@options.seed
@options.jobs
@options.text_or_json
def command(
    inputs: nbspam.Inputs,
    model: str | None,
    no_journal: bool,
    force: bool,
    form: render.Form,
    **how: Any,
) -> None:
    """Fit a model to labelled mail, and save it.

    An INPUT carries its own labels: a folder with a subfolder for each, a TREC-style index, or a
    CSV or TSV table. Training again keeps what you chose before, such as a cut-off.

    \b
    Example:
      nbspam train --ham ~/Maildir --spam ~/Maildir/.Junk
    """
    path = reading.model_path(model)
    replacement = Replacement(path, force)
    how, kept = saving.with_earlier_choices(how, replacement)
    with output.progress("Reading mail", total=partial(inputs.total, True)) as progress:
        training = nbspam.train(inputs, journal=not no_journal, progress=progress, **how)
    saved = saving.save(training, replacement)
    summary = training.classifier.info()
    summary.warnings[:0] = training.notes
    journal = None if no_journal else reading.journal_path(path)
    describing.show(
        form, path, journal, summary, inputs=training.inputs, expected=training.expected
    )
    output.notes(saved + kept + summary.warnings)
