"""Remove forgotten messages from the other files of a model: backups, and users' corrections.

Messages are found by their identity, which does not depend on the tokenizer or on which copy of a
message was named. A backup that has no usable journal cannot be searched in that way, so it is
deleted. Every file that can be neither cleaned nor deleted is reported.

A `prefix` here is a whole identity, or the start of one that a message's id gives.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from nbspam.errors import (
    BadJournalError,
    BadModelError,
    MissingInputError,
    NbspamError,
    explained,
)
from nbspam.learning import syncing
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import id_of
from nbspam.model.model import Model
from nbspam.store import journal_files, judged, reading, user_corrections, writing
from nbspam.store.journal import Journal
from nbspam.tokenizer import Tokenizer

_IDENTITY_BYTES = 16
_BY = "backup"  # who forgot a message, as a journal records it


def forget_elsewhere(opened: OpenModel, path: str) -> None:
    """Remove the messages in `opened.forgotten` from the other files of the model at `path`.

    This adds to `opened.found_elsewhere`, `opened.notes` and `opened.forget_failures`.
    """
    if not opened.forgotten:
        return
    journal_path = reading.journal_path(path)
    if not opened.journal and journal_files.is_there(path):
        opened.note_forget_failure(_may_still_hold(journal_path, "it cannot be used"))
    with _reporting_failure(opened, f"A backup of {path}"):
        backups, renamed_journals = _find_backups(journal_path)
        for backup in backups:
            with _reporting_failure(opened, backup):
                _clean_backup(opened, backup)
        for renamed in renamed_journals:
            with _reporting_failure(opened, renamed):
                _clean_renamed_journal(opened, renamed)
    with _reporting_failure(opened, "The users' corrections"):
        for folder in user_corrections.noted_folders(path):
            with _reporting_failure(opened, folder):
                _clean_users_folder(opened, folder)
    if opened.journal:  # an id may have named a message that only those files knew
        for identity in opened.found_elsewhere.difference(opened.forgotten):
            opened.journal.forget(identity, _BY)


def not_compacted(journal: Journal) -> str:
    """Return the sentence for a journal that could not be rewritten after an erasure."""
    return (
        f"{journal.path} may still hold traces of what was forgotten, because it could not be "
        "rewritten: check the free space, and forget it again."
    )


def _may_still_hold(what: str, why: str) -> str:
    return f"{what} may still hold what was forgotten ({why}): repair or remove it."


@contextmanager
def _reporting_failure(opened: OpenModel, what: str) -> Iterator[None]:
    """Turn a failure into a note, so that the other files are still cleaned."""
    try:
        yield
    except (NbspamError, OSError) as error:
        opened.note_forget_failure(_may_still_hold(what, explained(error).cause))


def _find_backups(journal_path: str) -> tuple[list[str], list[str]]:
    """Return the paths of a model's backups, and of the journals that `train --force` renamed.

    A backup is listed under its model's path even if only its journal or a draft exists. A backup
    may itself have been trained or refitted with -m, and so have backups of its own.
    """
    folder, journal_name = os.path.split(journal_path)
    stem = re.escape(journal_name.removesuffix(".journal"))
    before = r"(?:\.before-(?:train|refit))"
    backups, renamed_journals = set(), []
    for name in sorted(os.listdir(folder or ".")):
        if match := re.fullmatch(rf"\.?({stem}{before}+)\.(?:joblib|journal)(?:\.draft)?", name):
            backups.add(os.path.join(folder, f"{match[1]}.joblib"))
        elif re.fullmatch(rf"{stem}{before}*\.journal\.aside-\d+", name):
            renamed_journals.append(os.path.join(folder, name))
    return sorted(backups), renamed_journals


def _clean_backup(opened: OpenModel, backup: str) -> None:
    """Erase the messages from a backup's journal, and sync its model. Delete what cannot be."""
    journal_path = reading.journal_path(backup)
    with writing.locked_model(backup) as draft, ExitStack() as stack:
        writing.remove(writing.draft_path(journal_path))  # left by a `train` that was killed
        journal = None
        if journal_files.is_there(backup):
            with suppress(BadJournalError, MissingInputError):
                journal = stack.enter_context(journal_files.for_writing(backup, None, Tokenizer()))
        if not journal:
            _delete(opened, backup, journal_path, f"{journal_path}-journal")
            return
        model = _model_made_from(journal, backup)
        if not model:
            _delete(opened, backup)
        _erase(opened, journal)
        if model and model.journal.revision != journal.revision:
            syncing.sync(model, journal)
            journal_files.save(model, journal, draft)
        else:
            journal.commit()
        _compact(opened, journal)


def _model_made_from(journal: Journal, path: str) -> Model | None:
    """Return the model at `path`, unless it is missing, damaged, or not made from this journal."""
    with suppress(MissingInputError, BadModelError, BadJournalError):
        model = reading.load(path)
        journal_files.check_is_own(journal, model)
        return model
    return None


def _delete(opened: OpenModel, *paths: str) -> None:
    for path in filter(os.path.lexists, paths):
        os.unlink(path)
        opened.notes.append(f"Deleted the backup {path}, which might have held what was forgotten.")


def _clean_renamed_journal(opened: OpenModel, path: str) -> None:
    """Erase the messages if the file is a journal. It is never deleted: it may not be ours."""
    with Journal(path) as journal:
        journal.check()
        with journal.transaction():
            journal.upgrade()
            _erase(opened, journal)
        _compact(opened, journal)


def _erase(opened: OpenModel, journal: Journal) -> None:
    for identity in _identities_in(journal, opened.forgotten):
        was_example = journal.forget(identity, _BY)
        was_judged = judged.erase(journal, identity)
        if was_example or was_judged:
            opened.found_elsewhere.add(identity)


def _identities_in(journal: Journal, prefixes: Sequence[bytes]) -> Iterator[bytes]:
    for prefix in prefixes:
        if len(prefix) == _IDENTITY_BYTES:
            yield prefix
        elif found := judged.with_id(journal, id_of(prefix)):
            kept, _ = found
            yield kept.record.identity


def _compact(opened: OpenModel, journal: Journal) -> None:
    journal.compact()
    if journal.get("needs_vacuum"):
        opened.note_forget_failure(not_compacted(journal))


def _clean_users_folder(opened: OpenModel, folder: str) -> None:
    try:
        listing = os.listdir(folder)
    except FileNotFoundError:
        opened.notes.append(
            f"The users' folder {folder} is gone. If it has moved, forget again with --users DIR."
        )
        return
    # A writer that was killed may have left only a draft, which taking the file's lock removes.
    names = {re.sub(r"^\.(.*)\.draft$", r"\1", name) for name in listing}
    prefixes = tuple(opened.forgotten)
    for name in sorted(names):
        if name.endswith(user_corrections.SUFFIX):
            path = os.path.join(folder, name)
            with _reporting_failure(opened, path), user_corrections.editing(path) as corrections:
                for identity in corrections.identities():
                    if identity.startswith(prefixes):
                        corrections.forget(identity)
                        opened.found_elsewhere.add(identity)
