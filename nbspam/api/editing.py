"""Change a saved model and its journal together, under the writers' lock."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from nbspam.api import teaching
from nbspam.api.classifier import Classifier
from nbspam.errors import BadJournalError, MissingInputError, NbspamError
from nbspam.store import pairing, reading, writing
from nbspam.store.journal import Journal
from nbspam.store.records import Record
from nbspam.verdict.model import Model


@contextmanager
def editing(path: str, create: bool = False, opened: Journal | None = None) -> Iterator[Classifier]:
    """`nbspam.edit`. `opened` is the model's journal, if the caller has it open."""
    if not create:
        reading.check_exists(path)  # before any folder is made for the lock
    with writing.locked(path) as draft, ExitStack() as stack:
        old = reading.load(path) if os.path.exists(path) else None
        model, notes = old or Model(), list[str]()
        had_journal, revision, entries = (
            pairing.is_there(path),
            model.journal.revision,
            {**model.entries},
        )
        if opened:
            journal: Journal | None = stack.enter_context(pairing.writing_to(opened, old))
            teaching.follow(model, opened)
        else:
            journal = stack.enter_context(_followed_journal(path, model, bool(old), notes))
        classifier = Classifier.with_journal(model, journal, path)
        classifier.notes = notes
        stack.callback(classifier.leave_journal)
        yield classifier

        # These first, since an id would no longer name a message that the journal has lost.
        notes += forget_elsewhere(path, classifier.forgotten)
        if journal:
            teaching.follow(model, journal)
        is_new = (model.journal.revision, model.entries) != (revision, entries)
        if classifier.changed or (is_new and (old or any(model.counts.messages.values()))):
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
    troubles = dict.fromkeys(
        glob(f"{escape(reading.journal_path(path))}.aside-*"), "it is unusable"
    )
    for backup in filter(os.path.exists, backups):
        try:
            with editing(backup) as classifier:
                for record in forgotten:
                    classifier.forget_record(record)
                if not classifier.journal and pairing.is_there(backup):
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
