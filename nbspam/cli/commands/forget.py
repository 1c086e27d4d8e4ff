"""`nbspam forget`."""

import os
from collections.abc import Collection

import click

from nbspam.api.classifier import Classifier
from nbspam.cli import options
from nbspam.cli.feedback_targets import (
    Targets,
    learned_by,
    split_off_ids,
    start_reading,
    target_options,
)
from nbspam.cli.output import render, terminal
from nbspam.errors import CannotWriteError
from nbspam.learning import feedback
from nbspam.sources.inputs import Inputs
from nbspam.sources.scan import Scan
from nbspam.store import journal_files, judged, reading, user_corrections
from nbspam.util.wording import counted


@click.command()
@options.mail
@target_options
def forget(
    inputs: Inputs, model: str | None, config: str | None, users: str | None, user: str | None
) -> None:
    """Remove messages from your models, their journals and backups, and users' corrections.

    A message that none of them holds is counted as unknown. A backup that cannot be searched is
    deleted. If any file may still hold a message, the command names it and exits with an error.

    An id from `audit` or `review` may stand for a PATH. With -m only that model is changed, and
    with --user only that user's corrections.

    \b
    Example:
      nbspam forget private.eml
    """
    targets = Targets(model, config, users, user)
    mail, ids = split_off_ids(inputs, targets)
    # A model that is lost is still in its journal, and must not be passed over in silence.
    paths = [p for p in targets.candidates() if os.path.exists(reading.model_or_journal(p))]
    paths = paths or targets.paths()
    for path in paths:  # before waiting for standard input
        reading.check_exists(path)
    if users is not None and user is None:
        for path in paths:
            user_corrections.note_folder(path, user_corrections.checked_folder(users))
        targets = targets._replace(users=None)

    scan, by = Scan(learning=True, allow_empty=True), learned_by()
    items = start_reading(mail, scan)
    named = []  # for each message: its identity or the start of that, and whether a model held it
    progress_bar = terminal.progress("Reading mail", lambda: mail.total() if mail else None)
    with targets.editing(paths) as by_path, progress_bar as progress:
        classifiers = list(by_path.values())
        if ids and not any(classifier.journal for classifier in classifiers):
            raise journal_files.no_journal(paths[0])
        for _, message_id in ids:
            was_held = _forget_id(classifiers, message_id, by)
            named.append((feedback.identity_prefix(message_id), was_held))
        for item in items:
            results = [classifier.forget(item.content, by) for classifier in classifiers]
            named.append((classifiers[0].forgotten[-1], any(results)))
            progress(1)

    # Saving has now cleaned the backups and the users' corrections.
    elsewhere = {identity for one in classifiers for identity in one.found_elsewhere}
    forgotten = sum(1 for prefix, was_held in named if was_held or _is_among(prefix, elsewhere))
    tally = {"forgotten": forgotten, "unknown": len(named) - forgotten}
    render.show(tally, counted(tally))
    terminal.notes(scan.notes() + [note for classifier in classifiers for note in classifier.notes])
    if any(classifier.forget_failures for classifier in classifiers):
        raise CannotWriteError("a copy may remain", "deal with each file named above")


def _forget_id(classifiers: list[Classifier], message_id: str, by: str) -> bool:
    """Forget an id in every model. A record from one journal serves the models that have none."""
    for holder in classifiers:
        if holder.journal and (found := judged.with_id(holder.journal, message_id)):
            kept, _ = found
            results = [feedback.forget(classifier, kept.record, by) for classifier in classifiers]
            return any(results)
    for classifier in classifiers:
        classifier.forgotten.append(feedback.identity_prefix(message_id))  # a backup may have it
        if not classifier.journal:
            feedback.note_cannot_search(classifier)
    return False


def _is_among(prefix: bytes, identities: Collection[bytes]) -> bool:
    return prefix in identities or any(identity.startswith(prefix) for identity in identities)
