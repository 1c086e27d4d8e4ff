"""`nbspam info`."""

from collections.abc import Sequence
from typing import NamedTuple

import click

from nbspam.api import summary as summaries
from nbspam.api import users as personal
from nbspam.cli import describing, options, output
from nbspam.cli import users as user_options
from nbspam.errors import NbspamError, TryAgainError
from nbspam.store import pairing, reading
from nbspam.verdict.model import Model


@click.command("info")
@options.model
@user_options.options
@options.as_json
def command(model: str | None, users: str | None, user: str | None, as_json: bool) -> None:
    """Show what a model holds, whether it is ready, and whether a refit is due.

    \b
    Example:
      nbspam info --json
    """
    path = reading.model_path(model)
    classifier = personal.load(path, users=users, user=user)
    found = _look_at_journal(path, classifier.model)
    summary = summaries.summarise(classifier.model, found.is_due, has_journal=bool(found.name))
    summary.warnings.extend(found.troubles)
    if as_json:
        fields = describing.fields(path, summary, found.name)
        fields |= {"set_aside": found.set_aside, "held_back": found.held_back}
        output.json_line(fields | user_options.info_fields(classifier))
        return
    more = describing.doubts(found.set_aside, found.held_back) + user_options.info_rows(classifier)
    describing.show(path, summary, found.name, more)
    for warning in summary.warnings:
        output.line(warning)


class _Found(NamedTuple):
    name: str | None  # the journal's, if it can be used
    is_due: bool | None
    troubles: Sequence[str] = ()
    set_aside: int = 0
    held_back: Sequence[str] = ()


def _look_at_journal(path: str, model: Model) -> _Found:
    name = reading.journal_path(path)
    try:
        with pairing.open_journal(path, model, wait=1) as journal:
            is_due = summaries.is_due_by(journal, model)
            return _Found(name, is_due, [], len(journal.set_aside()), journal.held_back)
    except TryAgainError:  # someone is teaching it, and the model alone must say
        return _Found(name, None)
    except NbspamError as error:
        return _Found(None, False, [f"{error}."] if pairing.is_there(path) else [])
