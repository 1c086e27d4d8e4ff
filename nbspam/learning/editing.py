"""Change a saved model and its journal together, under the writers' lock."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from glob import escape, glob
from typing import TypeVar

from nbspam.errors import BadJournalError, MissingInputError, NbspamError
from nbspam.learning import feedback, syncing
from nbspam.learning.open_model import OpenModel
from nbspam.model.model import Model
from nbspam.store import journal_files, reading, user_corrections, writing
from nbspam.store.journal import Journal
from nbspam.store.records import MessageRecord
from nbspam.tokenizer import Tokenizer

Opened = TypeVar("Opened", bound=OpenModel)


@contextmanager
def editing(
    kind: type[Opened], path: str, create: bool = False, journal: Journal | None = None
) -> Iterator[Opened]:
    """Open a model as a `kind` of judge. What the block changes is saved, if it ends well."""
    if not create:
        reading.check_exists(path)  # before any folder is made for the lock
    with writing.locked_model(path) as draft, ExitStack() as stack:
        old, had_journal = reading.load_if_there(path), journal_files.is_there(path)
        judge = kind(old, path)
        model = judge.model
        saved = model.journal.revision, dict(model.sender_rules)
        if journal:
            stack.enter_context(journal.transaction())
            journal_files.check_is_own(journal, old)
        else:
            journal = _journal_to_write(path, old, judge.notes, stack)
        if journal:
            syncing.follow(model, journal)
        judge.journal = journal
        stack.callback(delattr, judge, "journal")  # it is then as one from `load`
        yield judge

        # These first, since an id would no longer name a message that the journal has lost.
        judge.notes += forget_elsewhere(path, judge.forgotten)
        if journal:
            syncing.follow(model, journal)
        has_changed = (model.journal.revision, model.sender_rules) != saved
        if judge.changed or (has_changed and (old or any(model.counts.messages.values()))):
            journal_files.save(model, journal, draft)
        elif journal and (had_journal or model.sender_rules):
            journal.commit()
        else:
            return
        if journal:
            journal.compact()


def _journal_to_write(
    path: str, old: Model | None, notes: list[str], stack: ExitStack
) -> Journal | None:
    """The journal, in a transaction until `stack` closes. None if the model must do without."""
    try:
        journal = stack.enter_context(journal_files.for_writing(path, old, Tokenizer()))
    except (BadJournalError, MissingInputError) as error:
        if not old:
            raise
        notes += journal_files.why_not_used(path, error)
        return None
    if not old and journal.messages():
        notes.append(
            f"{path} was missing, and has been counted again from its journal. "
            f"To start afresh, remove {journal.path} as well."
        )
    elif old and old.journal.revision not in ("", journal.revision):
        notes.append(
            f"{path} did not hold the same lessons as its journal, "
            "and has been counted again from it."
        )
    return journal


def forget_elsewhere(path: str, forgotten: Sequence[MessageRecord]) -> list[str]:
    """Take messages out of a model's backups and its users' layers. Returns notes on failures."""
    if not forgotten:
        return []
    backups = [reading.backup_path(path, command) for command in ("train", "refit")]
    writing.remove(writing.draft_path(reading.journal_path(backups[0])))  # of a killed `train`
    troubles = dict.fromkeys(
        glob(f"{escape(reading.journal_path(path))}.aside-*"), "it is unusable"
    )
    for backup in filter(os.path.exists, backups):
        try:
            with editing(OpenModel, backup) as older:
                for record in forgotten:
                    feedback.forget(older, record, "backup")
                if not older.journal and journal_files.is_there(backup):
                    troubles[reading.journal_path(backup)] = "it is unusable"
        except NbspamError as error:
            troubles[backup] = error.cause
    folders = user_corrections.noted_folders(path)
    for file in [file for folder in folders for file in glob(f"{escape(folder)}/*.layer")]:
        try:
            with user_corrections.editing(file) as layer:
                for record in forgotten:
                    layer.forget(record.identity)
        except NbspamError as error:
            troubles[file] = error.cause
    return [
        f"{file} may still hold what was forgotten ({why}): remove it if that matters."
        for file, why in troubles.items()
    ]
