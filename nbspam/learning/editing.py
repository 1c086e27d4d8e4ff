"""Change a saved model and its journal together, under the writers' lock."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from nbspam.errors import BadJournalError, MissingInputError
from nbspam.learning import forgetting, syncing
from nbspam.learning.open_model import OpenModel
from nbspam.model.model import Model
from nbspam.store import journal_files, reading, writing
from nbspam.store.journal import Journal
from nbspam.tokenizer import Tokenizer

Opened = TypeVar("Opened", bound=OpenModel)


@contextmanager
def editing(
    cls: type[Opened], path: str, create: bool = False, journal: Journal | None = None
) -> Iterator[Opened]:
    """Lock a model and open it as a `cls`. The block's changes are saved unless it raises.

    With `create`, a model that does not exist is started. A caller that already has the model's
    `journal` open may pass it, so that the changes made through it need not be counted again.
    """
    if not create:
        reading.check_exists(path)  # before any folder is made for the lock
    with writing.locked_model(path) as draft, ExitStack() as stack:
        old, had_journal = reading.load_if_there(path), journal_files.is_there(path)
        opened = cls(old, path)
        model = opened.model
        saved_state = model.journal.revision, dict(model.sender_rules)
        if journal:
            stack.enter_context(journal.transaction())
            journal_files.check_is_own(journal, old)
        else:
            journal = _open_for_writing(path, old, opened.notes, stack)
        if journal:
            syncing.sync(model, journal)
        opened.use_journal(journal)
        stack.callback(opened.release_journal)

        yield opened

        forgetting.forget_elsewhere(opened, path)
        if journal:
            syncing.sync(model, journal)
        differs_from_file = (model.journal.revision, model.sender_rules) != saved_state
        is_worth_a_file = old or any(model.counts.messages.values())
        if opened.changed or (differs_from_file and is_worth_a_file):
            journal_files.save(model, journal, draft)
        elif journal and (had_journal or model.sender_rules):
            journal.commit()
        else:
            return
        if journal:
            journal.compact()
            if opened.forgotten and journal.get("needs_vacuum"):
                opened.note_forget_failure(forgetting.not_compacted(journal))


def _open_for_writing(
    path: str, old: Model | None, notes: list[str], stack: ExitStack
) -> Journal | None:
    """Open the journal in a transaction until `stack` closes. Return None if it is unusable."""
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
    elif old and journal_files.has_other_revision(old, journal):
        notes.append(
            f"{path} did not hold the same messages as its journal, "
            "and has been counted again from it."
        )
    return journal
