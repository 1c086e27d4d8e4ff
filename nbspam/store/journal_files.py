"""Open the journal beside a model, make sure that it is that model's, and save the two in step."""

import os
import stat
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
    """The journal of the model at `path`, to read. An earlier release's file is left as it is.

    Long work on a `private` copy holds up no one, and sees no change.
    """
    journal = open_file(path, model, wait)
    if not (private or journal.is_old):
        return journal
    with journal, ExitStack() as on_failure:
        copy = on_failure.enter_context(Journal())
        journal.copy_to(copy)
        copy.path = journal.path  # for errors to name
        copy.upgrade()
        on_failure.pop_all()
    return copy


def open_to_learn(path: str) -> Journal:
    """The journal, to write to without its model. If there is neither, one is started."""
    if not os.path.exists(path):
        with writing.locked(path):
            if not os.path.exists(path):
                with for_writing(path, None, Tokenizer()) as journal:
                    journal.commit()
    with open_file(path) as journal:
        journal.upgrade()
    return open_file(path)


def open_file(path: str, model: Model | None = None, wait: float | None = None) -> Journal:
    """The journal's file, of any release. Given the model, refuse one that is not its own."""
    name = reading.journal_path(path)
    if not os.path.exists(name):
        raise no_journal(path)
    _check_access(name, os.R_OK)
    journal = Journal(name, wait)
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
    """Refuse a journal that the model was not made from."""
    if model and model.journal.id not in (journal.get("id"), journal.get("replaces")):
        raise BadJournalError(
            f"{journal.path} is another model's journal",
            "put the right one there, or start a new one with nbspam train --force",
        )


def journals(paths: Iterable[str]) -> Iterator[tuple[str, Journal]]:
    """Each of these models that has a journal, and that journal, open until the next."""
    for path in filter(is_there, paths):
        with open_journal(path) as journal:
            yield path, journal


def is_there(path: str) -> bool:
    """Whether anything stands where the model's journal would."""
    name = reading.journal_path(path)
    return os.path.exists(name) and os.path.getsize(name) > 0


def size(path: str) -> int | None:
    """How many messages the journal holds, if it can be read."""
    with suppress(NbspamError), open_file(path, wait=1) as journal:
        return int(journal.value(f"SELECT count(*) FROM lessons WHERE {IN_FORCE}"))
    return None


def no_journal(path: str) -> MissingInputError:
    """The error for a command that needs a journal, where there is none."""
    return MissingInputError(
        f"{path} has no journal at {reading.journal_path(path)}",
        "copy it there if you have it, "
        "or else nbspam train makes one (with --force, in place of this model)",
    )


def why_not_used(path: str, error: NbspamError) -> list[str]:
    """A note on learning without the journal. To have none is no fault, and gets no note."""
    if not is_there(path):
        return []
    return [f"Only the model is changed, so a refit would undo this: {error}."]


@contextmanager
def for_writing(path: str, model: Model | None, tokenizer: Tokenizer) -> Iterator[Journal]:
    """The journal in a transaction, under the model's lock. If there is no model, it may be new."""
    name = reading.journal_path(path)
    _check_access(name, os.R_OK | os.W_OK)
    if model is None:
        writing.create(name)
    try:
        with open_file(path, model) if model else Journal(name) as journal:
            journal.begin()
            if journal.is_blank():
                journal.start(tokenizer)
            journal.check()
            journal.upgrade()
            share_like(path, name)
            yield journal
    finally:
        with suppress(OSError):
            if model is None and not os.path.getsize(name):
                os.unlink(name)


def has_strayed(model: Model, journal: Journal) -> bool:
    """Whether a model holds what its journal does not, and is not simply behind it.

    That comes of restoring an older journal, or of teaching the model while its journal was away.
    """
    place = model.journal
    if place.revision in ("", journal.revision):  # an earlier release's model has none
        return place.last_entry > journal.last_entry
    return place.last_entry >= journal.last_entry


def save(model: Model, journal: Journal | None, draft: Draft, backup: str | None = None) -> None:
    """Commit the journal, and then show the model. A kill between the two loses nothing."""
    draft.write(model)  # first, so that a full disk changes neither file
    if journal:
        journal.choices = model.choices
        if journal.get("replaces") is not None:
            journal.set(replaces=None)
        journal.commit()
    draft.publish(backup)


def share_like(path: str, journal_name: str) -> None:
    """Open a journal to the model's owner, and to its group if that may teach the model."""
    with suppress(OSError):
        writing.give_owner(journal_name, model := os.stat(path))
        if model.st_mode & stat.S_IWGRP and os.stat(journal_name).st_gid == model.st_gid:
            os.chmod(journal_name, 0o660)


def _check_access(name: str, mode: int) -> None:
    if os.path.exists(name) and not os.access(name, mode):
        remedy = "give it the model's owner, group and permissions"
        raise MissingInputError(f"you may not use {name}", remedy)
