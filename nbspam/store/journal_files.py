"""Open the journal beside a model, check that the two belong together, and save them together.

Throughout this module `path` is the path of the model, and not that of its journal.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from nbspam.errors import BadJournalError, MissingInputError, NbspamError
from nbspam.model.model import Model
from nbspam.store import reading, writing
from nbspam.store.journal import IN_FORCE, Journal
from nbspam.store.writing import Draft
from nbspam.tokenizer import Tokenizer


def open_journal(
    path: str, model: Model | None = None, wait: float | None = None, private: bool = False
) -> Journal:
    """Open a model's journal for reading. The arguments and errors are those of `open_file`.

    With `private` the result is a temporary copy, on which long work blocks no writer and sees no
    change. A journal that needs migration is always copied, so that reading changes no file.
    """
    journal = open_file(path, model, wait)
    if not (private or journal.is_old):
        return journal
    with journal, ExitStack() as on_failure:
        copy = on_failure.enter_context(Journal())
        journal.copy_to(copy)
        copy.path = journal.path  # so that errors name the real file
        copy.upgrade()
        on_failure.pop_all()
    return copy


def open_to_learn(path: str) -> Journal:
    """Open a journal for writing, without its model. If neither exists, start a journal."""
    if not os.path.exists(path):
        with writing.locked_model(path):
            if not os.path.exists(path):  # unless another writer made it while we waited
                with for_writing(path, None, Tokenizer()) as journal:
                    journal.commit()
    with open_file(path) as journal:
        journal.upgrade()
    return open_file(path)


def open_file(path: str, model: Model | None = None, wait: float | None = None) -> Journal:
    """Open a journal's file as it is, without migrating it.

    Each statement waits up to `wait` seconds for another writer. Raises MissingInputError if there
    is no journal, and BadJournalError if it is damaged, too new, or not the journal of `model`.
    """
    journal_path = reading.journal_path(path)
    if not os.path.exists(journal_path):
        raise no_journal(path)
    _check_access(journal_path, os.R_OK)
    journal = Journal(journal_path, wait)
    try:
        if journal.is_blank():  # a writer was killed while making it
            raise no_journal(path)
        journal.check()
        check_is_own(journal, model)
    except BaseException:
        journal.close()
        raise
    return journal


def check_is_own(journal: Journal, model: Model | None) -> None:
    """Raise BadJournalError if the model was not made from this journal."""
    if model and model.journal.id not in (journal.get("id"), journal.get("replaces")):
        raise BadJournalError(
            f"{journal.path} is another model's journal",
            "put the right one there, or start a new one with nbspam train --force",
        )


def journals(paths: Iterable[str]) -> Iterator[tuple[str, Journal]]:
    """Yield `(path, journal)` for each model that has a journal. Each closes as the next opens."""
    for path in filter(is_there, paths):
        with open_journal(path) as journal:
            yield path, journal


def is_there(path: str) -> bool:
    """Return whether a file that is not empty has the name of the model's journal."""
    journal_path = reading.journal_path(path)
    return os.path.exists(journal_path) and os.path.getsize(journal_path) > 0


def size(path: str) -> int | None:
    """Return how many examples the journal holds, or None if it cannot be read just now."""
    with suppress(NbspamError), open_file(path, wait=1) as journal:
        return int(journal.value(f"SELECT count(*) FROM lessons WHERE {IN_FORCE}"))
    return None


def no_journal(path: str) -> MissingInputError:
    """Return the error for a command that needs a journal and finds none."""
    return MissingInputError(
        f"{path} has no journal at {reading.journal_path(path)}",
        "copy it there if you have it, "
        "or else nbspam train makes one (with --force, in place of this model)",
    )


def why_not_used(path: str, error: NbspamError) -> list[str]:
    """Return a note that learning goes on without the journal, unless there simply is none."""
    if not is_there(path):
        return []
    return [f"Only the model is changed, so a refit would undo this: {error}."]


@contextmanager
def for_writing(path: str, model: Model | None, tokenizer: Tokenizer) -> Iterator[Journal]:
    """Open a journal in a transaction. The caller holds the model's lock, and commits.

    If there is no `model` and no journal, this starts a journal for features from `tokenizer`.
    """
    journal_path = reading.journal_path(path)
    _check_access(journal_path, os.R_OK | os.W_OK)
    if model is None:
        writing.create(journal_path, like=path)
    try:
        with open_file(path, model) if model else Journal(journal_path) as journal:
            journal.begin()
            if journal.is_blank():
                journal.start(tokenizer)
            journal.check()
            journal.upgrade()
            writing.share_like(journal_path, path)
            yield journal
    finally:
        with suppress(OSError):
            if model is None and not os.path.getsize(journal_path):  # nothing was committed
                os.unlink(journal_path)


def has_other_revision(model: Model, journal: Journal) -> bool:
    """Return whether the model notes a revision, and that is not the journal's present one."""
    return bool(model.journal.revision) and model.journal.revision != journal.revision


def has_strayed(model: Model, journal: Journal) -> bool:
    """Return whether a model holds examples that its journal lacks, and is not just behind it.

    This happens if an older journal is restored, or if the model learned while it had no journal.
    """
    if has_other_revision(model, journal):
        return model.journal.last_row_id >= journal.last_row_id
    return model.journal.last_row_id > journal.last_row_id


def save(
    model: Model,
    journal: Journal | None,
    draft: Draft,
    backup: str | None = None,
    with_joblib: bool = False,
) -> None:
    """Commit the journal, and then publish the model. A kill between the two loses nothing."""
    draft.write(model, with_joblib)  # first, so that a full disk changes neither file
    if journal:
        journal.choices = model.choices
        if journal.get("replaces") is not None:
            journal.set(replaces=None)
        journal.commit()
    draft.publish(backup)


def _check_access(journal_path: str, mode: int) -> None:
    if os.path.exists(journal_path) and not os.access(journal_path, mode):
        remedy = "give it the model's owner, group and permissions"
        raise MissingInputError(f"you may not use {journal_path}", remedy)
