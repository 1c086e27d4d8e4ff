"""Change a saved model and its journal together, under the writers' lock."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from glob import escape, glob
from typing import TypeVar

from nbspam.api import following, teaching
from nbspam.api.judge import Judge
from nbspam.errors import BadJournalError, MissingInputError, NbspamError
from nbspam.store import layers, pairing, reading, writing
from nbspam.store.journal import Journal
from nbspam.store.records import Record
from nbspam.tokenizers import Tokenizer
from nbspam.verdict.model import Model

Opened = TypeVar("Opened", bound=Judge)


@contextmanager
def editing(
    kind: type[Opened], path: str, create: bool = False, journal: Journal | None = None
) -> Iterator[Opened]:
    """Open a model as a `kind` of judge. What the block changes is saved, if it ends well."""
    if not create:
        reading.check_exists(path)  # before any folder is made for the lock
    with writing.locked(path) as draft, ExitStack() as stack:
        old, had_journal = reading.load_if_there(path), pairing.is_there(path)
        judge = kind(old, path)
        model = judge.model
        saved = model.journal.revision, dict(model.entries)
        if journal:
            stack.enter_context(journal.transaction())
            pairing.check_is_own(journal, old)
        else:
            journal = _journal_to_write(path, old, judge.notes, stack)
        if journal:
            following.follow(model, journal)
        judge.journal = journal
        stack.callback(delattr, judge, "journal")  # it is then as one from `load`
        yield judge

        # These first, since an id would no longer name a message that the journal has lost.
        judge.notes += forget_elsewhere(path, judge.forgotten)
        if journal:
            following.follow(model, journal)
        has_changed = (model.journal.revision, model.entries) != saved
        if judge.changed or (has_changed and (old or any(model.counts.messages.values()))):
            pairing.save(model, journal, draft)
        elif journal and (had_journal or model.entries):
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
        journal = stack.enter_context(pairing.for_writing(path, old, Tokenizer()))
    except (BadJournalError, MissingInputError) as error:
        if not old:
            raise
        notes += pairing.why_not_used(path, error)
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


def forget_elsewhere(path: str, forgotten: Sequence[Record]) -> list[str]:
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
            with editing(Judge, backup) as older:
                for record in forgotten:
                    teaching.forget(older, record, "backup")
                if not older.journal and pairing.is_there(backup):
                    troubles[reading.journal_path(backup)] = "it is unusable"
        except NbspamError as error:
            troubles[backup] = error.cause
    for file in layers.files_of(path):
        try:
            with layers.editing(file) as layer:
                for record in forgotten:
                    layer.forget(record.identity)
        except NbspamError as error:
            troubles[file] = error.cause
    return [
        f"{file} may still hold what was forgotten ({why}): remove it if that matters."
        for file, why in troubles.items()
    ]
