"""`nbspam train`, which makes a model from labelled mail."""

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import LabelledCommand, value
from nbspam.cli.output import terminal
from nbspam.cli.output.model_summary import describe
from nbspam.cli.training_options import ModelOptions, model_options, with_earlier_choices
from nbspam.sources.inputs import Inputs
from nbspam.store import reading
from nbspam.store.replacing import Replacement


@click.command(cls=LabelledCommand)
@options.labelled_mail
@options.model
@value("-k FLOAT", "Laplace smoothing. Default: the best on held-out mail.", float)
@model_options
@options.json
def train(
    inputs: Inputs,
    model: str | None,
    chosen: ModelOptions,
    no_journal: bool,
    force: bool,
    reset: bool,
    jobs: int | None,
) -> None:
    """Fit a model to labelled mail, and save it.

    An INPUT carries its own labels: it is a folder with a subfolder for each label, a TREC-style
    index, or a table. Training again keeps what you chose before, such as a cut-off.

    \b
    Example:
      nbspam train --ham ~/Maildir --spam ~/Maildir/.Junk
    """
    replacement = Replacement(reading.model_path(model), force)
    chosen, notes_on_choices = with_earlier_choices(chosen, None if reset else replacement.old)
    with terminal.progress("Reading mail", inputs.total) as progress:
        training = nbspam.train(
            inputs,
            k=chosen.k,
            refine=chosen.refine,
            ham_cutoff=chosen.ham_cutoff,
            spam_cutoff=chosen.spam_cutoff,
            max_ham_loss=chosen.max_ham_loss,
            words_only=chosen.words_only,
            journal=not no_journal,
            seed=chosen.seed,
            pruning=chosen.pruning,
            jobs=jobs,
            progress=progress,
        )
    notes_on_saving = replacement.save(training.classifier.model, training.classifier.journal)
    summary = training.classifier.info()
    summary = summary._replace(warnings=training.notes + summary.warnings)
    describe(
        replacement.path,
        not no_journal,
        summary,
        inputs=training.inputs,
        expected=training.expected,
    )
    terminal.notes(notes_on_saving + notes_on_choices + summary.warnings)
