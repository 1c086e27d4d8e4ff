"""Change a saved model and its journal together, under the writers' lock."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from nbspam.api import teaching
from nbspam.errors import BadJournalError, MissingInputError, NbspamError
from nbspam.store import pairing, reading, writing
from nbspam.store.journal import Journal
from nbspam.store.records import Record
from nbspam.verdict.model import Model


class Edit:
    """A model and its journal, if it has one to use, while their lock is held."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.journal: Journal | None = None
        self.notes: list[str] = []
        self.forgotten: list[Record] = []  # to take out of backups and layers too
        self.must_save = False  # for a change that is neither a lesson nor an entry


@contextmanager
def editing(path: str, create: bool = False, opened: Journal | None = None) -> Iterator[Edit]:
    """Save what the block changes, if it ends well. `opened` is the journal, if that is open."""
    if not create:
        reading.check_exists(path)  # before any folder is made for the lock
    with writing.locked(path) as draft, ExitStack() as stack:
        old, had_journal = (
            reading.load(path) if os.path.exists(path) else None,
            pairing.is_there(path),
        )
        edit = Edit(model := old or Model())
        saved = model.journal.revision, dict(model.entries)
        if opened:
            edit.journal = stack.enter_context(pairing.writing_to(opened, old))
            teaching.follow(model, opened)
        else:
            edit.journal = stack.enter_context(
                _followed_journal(path, model, bool(old), edit.notes)
            )
        yield edit

        # These first, since an id would no longer name a message that the journal has lost.
        edit.notes += forget_elsewhere(path, edit.forgotten)
        if journal := edit.journal:
            teaching.follow(model, journal)
        has_changed = (model.journal.revision, model.entries) != saved
        if edit.must_save or (has_changed and (old or any(model.counts.messages.values()))):
            pairing.save(model, journal, draft)
        elif journal and (had_journal or model.entries):
            journal.commit()
        else:
            return
        if journal:
            journal.compact()


@contextmanager
def _followed_journal(
    path: str, model: Model, exists: bool, notes: list[str]
) -> Iterator[Journal | None]:
    """The journal in a transaction, with the model brought up to it. None if it cannot be used."""
    with ExitStack() as stack:
        try:
            opening = pairing.for_writing(path, model if exists else None, model.tokenizer)
            journal = stack.enter_context(opening)
        except (BadJournalError, MissingInputError) as error:
            if not exists:
                raise
            notes += pairing.why_not_used(path, error)
            journal = None
        if journal:
            if not exists and journal.messages():
                notes.append(
                    f"{path} was missing, and has been counted again from its journal. "
                    f"To start afresh, remove {journal.path} as well."
                )
            elif model.journal.revision not in ("", journal.revision):
                notes.append(
                    f"{path} did not hold the same lessons as its journal, "
                    "and has been counted again from it."
                )
            teaching.follow(model, journal)
        yield journal


def forget_elsewhere(path: str, forgotten: Sequence[Record]) -> list[str]:
    """Take messages out of a model's backups and its users' layers. Returns notes on failures."""
    if not forgotten:
        return []
    from glob import escape, glob

    from nbspam.store import layers

    backups = [reading.backup_path(path, command) for command in ("train", "refit")]
    writing.remove(writing.draft_path(reading.journal_path(backups[0])))  # of a killed `train`
    troubles = dict.fromkeys(
        glob(f"{escape(reading.journal_path(path))}.aside-*"), "it is unusable"
    )
    for backup in filter(os.path.exists, backups):
        try:
            with editing(backup) as edit:
                for record in forgotten:
                    teaching.forget(edit.model, edit.journal, record, "backup")
                edit.forgotten += forgotten
                if not edit.journal and pairing.is_there(backup):
                    troubles[reading.journal_path(backup)] = "it is unusable"
        except NbspamError as error:
            troubles[backup] = error.cause
    for file in layers.files_of(path):
        try:
            with layers.editing_file(file) as layer:
                for record in forgotten:
                    layer.forget(record.identity)
        except NbspamError as error:
            troubles[file] = error.cause
    return [
        f"{file} may still hold what was forgotten ({why}): remove it if that matters."
        for file, why in troubles.items()
    ]
