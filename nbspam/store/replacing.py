"""Put a newly trained model and its lessons in place of the old, and keep those as a backup."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

from nbspam.bayes.ledger import DIGEST_BYTES
from nbspam.errors import (
    BadJournalError,
    BadModelError,
    CannotWriteError,
    MissingInputError,
    NbspamError,
    unwritable,
)
from nbspam.model.model import JournalPlace, Model
from nbspam.store import journal_files, reading, writing
from nbspam.store.journal import Journal
from nbspam.store.model_file import DamagedModelError
from nbspam.store.schema import new_id
from nbspam.util.wording import counted

# A new model that has less than this share of the old one's messages is taken for a mistake.
_LEAST_SHARED = 0.1


class Replacement:
    """The files at `path`, looked at now so that a refusal comes before any long work."""

    def __init__(self, path: str, force: bool) -> None:
        self.path, self._force = path, force
        self.old: Model | None = None
        self._check()

    def save(self, model: Model, lessons: Journal | None) -> list[str]:
        """Save a model, with the journal that it was made from. Returns notes on what was there.

        An old journal takes the new lessons in one transaction, and keeps all else that it holds.
        """
        with writing.locked(self.path) as draft, ExitStack() as stack:
            self._check()
            if _is_namesakes_journal(self.path):
                writing.create(reading.own_journal_path(self.path))
            old_journal = stack.enter_context(self._old_journal())
            self._check_is_same_mail(model, lessons, old_journal)
            stack.callback(setattr, model, "journal", model.journal)
            journal_id = old_journal.get("id") if old_journal else new_id()
            model.journal = model.journal._replace(id=journal_id) if lessons else JournalPlace()
            if before := old_journal or self.old:
                model.sender_rules = before.sender_rules
            draft.write(model)  # first, so that a full disk changes nothing
            name = reading.journal_path(self.path)
            try:
                kept = self._back_up(old_journal)
                if not old_journal and journal_files.is_there(self.path):
                    kept.append(_set_aside(name))
                elif old_journal and not lessons:
                    os.unlink(name)
            except OSError as error:
                raise unwritable(name, error) from error
            if lessons:
                journal = old_journal or stack.enter_context(
                    journal_files.for_writing(self.path, None, model.tokenizer)
                )
                journal.take_over(lessons, whole=not old_journal)
                replaces = self.old.journal.id if self.old and not old_journal else None
                journal.set(id=journal_id, replaces=replaces)
                journal.set_sender_rules(dict.fromkeys(journal.sender_rules) | model.sender_rules)
                journal.choices = model.choices
                journal.commit()
            draft.publish()
            if lessons and replaces is not None:
                journal.set(replaces=None)
        notes = [f"Replaced a model of {counted(self.old.counts.messages)}."] if self.old else []
        notes += [f"What was there is kept as {' and '.join(kept)}."] * bool(kept)
        if old_journal and not lessons:
            notes.append("Anything that sort remembered went with the journal.")
        return notes

    def _check(self) -> None:
        """Refuse to destroy corrections, or a file that never was ours."""
        self.old = None
        try:
            if os.path.isfile(self.path):
                self.old = reading.load(self.path)
        except DamagedModelError:
            if not was_a_model(self.path):
                self._refuse(f"{self.path} is not an nbspam model")
        except (BadModelError, MissingInputError) as error:
            self._refuse(error.cause)
        has_corrections = bool(self.old and any(self.old.ledger.changes()))
        if journal_files.is_there(self.path) and not _is_namesakes_journal(self.path):
            try:
                with journal_files.open_file(self.path, self.old) as journal:
                    has_corrections |= journal.has_corrections()
            except (BadJournalError, MissingInputError) as error:
                self._refuse(error.cause)
        if has_corrections:
            self._refuse(
                f"{self.path} holds learned corrections, "
                "which training would lose (nbspam refit keeps them)"
            )

    def _check_is_same_mail(
        self, model: Model, lessons: Journal | None, old_journal: Journal | None
    ) -> None:
        if lessons and old_journal:
            old, new = set(old_journal.identities()), set(lessons.identities())
        else:
            old, new = _digests(self.old or Model()), _digests(model)
        if (shared := len(old & new)) < _LEAST_SHARED * len(old):
            self._refuse(
                f"{self.path} was made from other mail: "
                f"the new model has only {shared:,} of its {len(old):,} messages"
            )

    def _refuse(self, cause: str) -> None:
        if not self._force:
            raise CannotWriteError(
                cause, "name another model with -m, or add --force to replace it"
            )

    @contextmanager
    def _old_journal(self) -> Iterator[Journal | None]:
        """The journal in a transaction, if it is the old model's and is sound."""
        with ExitStack() as stack:
            sound = None
            try:
                journal = stack.enter_context(journal_files.open_file(self.path, self.old))
                journal.upgrade()
                journal.begin()
                if journal.value("PRAGMA quick_check(1)") != "ok":
                    raise journal.damaged("SQLite's own check fails")
                sound = journal
            except (BadJournalError, MissingInputError) as error:
                stack.close()
                if journal_files.is_there(self.path):
                    self._refuse(error.cause)
            yield sound

    def _back_up(self, old_journal: Journal | None) -> list[str]:
        backup = reading.backup_path(self.path, "train")
        name, kept = reading.journal_path(backup), []
        if old_journal:
            _copy(old_journal.path, name)
            writing.remove(backup)
            kept.append(name)
        if os.path.isfile(self.path):
            writing.keep(self.path, backup)
            kept.insert(0, backup)
            if not old_journal:
                writing.remove(name)
        return kept


def was_a_model(path: str) -> bool:
    """Whether a file that cannot be read is empty, or at least starts as a model does."""
    return not os.path.getsize(path) or reading.starts_as_model(path)


def _digests(model: Model) -> set[bytes]:
    """What a model with no journal knows its messages by."""
    held = b"".join(model.ledger.current.values())
    return {held[at : at + DIGEST_BYTES] for at in range(0, len(held), DIGEST_BYTES)}


def _copy(source: str, target: str) -> None:
    """Copy a journal as it was last committed. The target is replaced whole or not at all."""
    draft = writing.draft_path(target)
    writing.remove(draft)
    writing.create(draft)
    try:
        with Journal(source) as journal, Journal(draft) as copy:
            copy.execute("PRAGMA journal_mode = MEMORY")  # a broken draft is thrown away
            journal.copy_to(copy)
        writing.remove(f"{target}-journal")  # SQLite would play it back into the new file
        os.rename(draft, target)
    finally:
        writing.remove(draft)


def _set_aside(name: str) -> str:
    """Rename a journal that is not ours to overwrite, now or at any later backup."""
    excluded = next(path for n in count(1) if not os.path.lexists(path := f"{name}.aside-{n}"))
    os.rename(name, excluded)
    writing.remove(f"{name}-journal")
    return excluded


def _is_namesakes_journal(path: str) -> bool:
    """Whether the journal that `path` would use is that of the model named like it."""
    other = reading.namesake(path)
    if other and reading.journal_path(other) == reading.journal_path(path):
        with suppress(NbspamError), journal_files.open_file(other, reading.load(other)):
            return True
    return False
