"""`nbspam info`."""

from typing import Any

import click

from nbspam.api import summary as summaries
from nbspam.api import users as personal
from nbspam.cli import describing, options, output, render
from nbspam.cli import users as user_options
from nbspam.errors import NbspamError, TryAgainError
from nbspam.store import pairing, reading


@click.command("info")
@options.model
@user_options.options
@options.text_or_json
def command(model: str | None, users: str | None, user: str | None, form: render.Form) -> None:
    """Show what a model holds, whether it is ready, and whether a refit is due.

    \b
    Example:
      nbspam info --json
    """
    path = reading.model_path(model)
    classifier = personal.load(path, users=users, user=user)
    name: str | None = reading.journal_path(path)
    more: dict[str, Any] = {"set_aside": 0, "held_back": [], "look_wrong": 0}
    is_due, troubles = None, []
    try:
        with pairing.open_journal(path, classifier.model, wait=1) as journal:
            is_due = summaries.is_due(classifier.model, journal)
            more["set_aside"], more["held_back"] = len(journal.set_aside()), journal.held_back
            more["look_wrong"] = journal.get("look_wrong")
    except TryAgainError:  # someone is teaching it, and the model alone must say
        pass
    except NbspamError as error:
        name, is_due, troubles = None, False, [f"{error}."] * pairing.is_there(path)
    summary = summaries.summarise(classifier.model, is_due, has_journal=bool(name))
    summary.warnings.extend(troubles + summaries.on_wrong_lessons(more["look_wrong"]))
    if classifier.layer:
        more |= classifier.layer_info()._asdict()
    describing.show(form, path, name, summary, **more)
    for warning in summary.warnings if form == "text" else []:
        output.line(warning)
