"""`nbspam info`."""

from typing import Any

import click

import nbspam
from nbspam.api.summary import label_noise_warnings, summarise
from nbspam.cli import options
from nbspam.cli.output import render, terminal
from nbspam.cli.output.model_summary import describe as describe
from nbspam.errors import NbspamError, TryAgainError
from nbspam.learning.refit_schedule import is_due
from nbspam.store import journal_files, reading


@click.command()
@options.model
@options.user
@options.json
def info(model: str | None, users: str | None, user: str | None) -> None:
    """Show what a model holds, whether it is ready, and whether a refit is due.

    \b
    Example:
      nbspam info --json
    """
    path = reading.model_path(model)
    classifier = nbspam.load_user(users, user, path)
    fields: dict[str, Any] = {"set_aside": 0, "held_back": [], "look_wrong": 0}
    has_journal = True
    refit_due = None
    journal_warnings = []
    try:
        with journal_files.open_journal(path, classifier.model, wait=1) as journal:
            refit_due = is_due(classifier.model, journal)
            fields["set_aside"] = len(journal.set_aside())
            fields["held_back"] = journal.held_back
            fields["look_wrong"] = journal.get("look_wrong")
    except TryAgainError:
        pass  # Another process has locked the journal, so the summary comes from the model alone.
    except NbspamError as error:
        has_journal = False
        refit_due = False
        if journal_files.is_there(path):
            journal_warnings.append(f"{error}.")
    summary = summarise(classifier.model, refit_due, has_journal)
    summary.warnings.extend(journal_warnings + label_noise_warnings(fields["look_wrong"]))
    if classifier.user_corrections:
        fields |= classifier.layer_info()._asdict()
    describe(path, has_journal, summary, **fields)
    if render.form() == "text":
        for warning in summary.warnings:
            terminal.line(warning)
