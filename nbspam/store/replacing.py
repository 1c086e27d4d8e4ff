"""Replace a model and its training examples with newly trained ones, and keep a backup."""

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
    """The saving of a new model at `path`. Make it before training, so that a refusal comes early.

    Unless `force` is true, it raises CannotWriteError sooner than replace a file that is not a
    model, a model that has learned corrections, or one that was made from other mail.
    """

    def __init__(self, path: str, force: bool) -> None:
        self.path = path
        self._force = force
        self.old = self._load_and_check_old()

    def save(self, model: Model, new_journal: Journal | None) -> list[str]:
        """Save a model and the journal that it was made from. Return notes on what they replaced.

        An existing journal takes the new examples in one transaction. It keeps everything else,
        such as the allow and block rules and what `sort` remembers.
        """
        with writing.locked_model(self.path) as draft, ExitStack() as stack:
            self.old = self._load_and_check_old()  # again, since it may have changed meanwhile
            if _is_namesakes_journal(self.path):
                writing.create(reading.own_journal_path(self.path), like=self.path)
            old_journal = stack.enter_context(self._old_journal())
            self._check_is_same_mail(model, new_journal, old_journal)

            # The saved model names the saved journal. The one in memory goes on naming its own.
            stack.callback(setattr, model, "journal", model.journal)
            if new_journal:
                journal_id = old_journal.get("id") if old_journal else new_id()
                model.journal = model.journal._replace(id=journal_id)
            else:
                model.journal = JournalPlace()
            if previous := old_journal or self.old:
                model.sender_rules = previous.sender_rules
            draft.write(model, with_joblib=True)  # first, so that a full disk changes nothing

            backups = self._move_old_files(old_journal, keeps_journal=bool(new_journal))
            if not new_journal:
                draft.publish()
            elif old_journal:
                _commit(old_journal, new_journal, model, all_tables=False)
                draft.publish()
            else:
                with journal_files.for_writing(self.path, None, model.tokenizer) as journal:
                    # If we are killed before publishing, the old model must accept this journal.
                    replaces = self.old.journal.id if self.old else None
                    _commit(journal, new_journal, model, all_tables=True, replaces=replaces)
                    draft.publish()
                    if replaces is not None:
                        journal.set(replaces=None)

        notes = []
        if self.old:
            notes.append(f"Replaced a model of {counted(self.old.counts.messages)}.")
        if backups:
            notes.append(f"What was there is kept as {' and '.join(backups)}.")
        if old_journal and not new_journal:
            notes.append("Anything that sort remembered went with the journal.")
        return notes

    def _load_and_check_old(self) -> Model | None:
        """Return the model to be replaced. Refuse to destroy corrections, or a foreign file."""
        old = None
        try:
            if os.path.isfile(self.path):
                old = reading.load(self.path)
        except DamagedModelError:
            if not was_a_model(self.path):
                self._refuse(f"{self.path} is not an nbspam model")
        except (BadModelError, MissingInputError) as error:
            self._refuse(error.cause)
        has_corrections = bool(old and any(old.ledger.changes()))
        if journal_files.is_there(self.path) and not _is_namesakes_journal(self.path):
            try:
                with journal_files.open_file(self.path, old) as journal:
                    has_corrections = has_corrections or journal.has_corrections()
            except (BadJournalError, MissingInputError) as error:
                self._refuse(error.cause)
        if has_corrections:
            self._refuse(
                f"{self.path} holds learned corrections, which training would lose "
                "(nbspam refit keeps them, and can change the cut-offs or k)"
            )
        return old

    def _check_is_same_mail(
        self, model: Model, new_journal: Journal | None, old_journal: Journal | None
    ) -> None:
        if new_journal and old_journal:
            old, new = set(old_journal.identities()), set(new_journal.identities())
        else:
            old, new = _digests(self.old or Model()), _digests(model)
        shared = len(old & new)
        if shared < _LEAST_SHARED * len(old):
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
        """Open the old model's journal in a transaction. Yield None if it has no usable one."""
        with ExitStack() as stack:
            usable = None
            try:
                journal = stack.enter_context(journal_files.open_file(self.path, self.old))
                journal.upgrade()
                journal.begin()
                if journal.value("PRAGMA quick_check(1)") != "ok":
                    raise journal.damaged("SQLite's own check fails")
                usable = journal
            except (BadJournalError, MissingInputError) as error:
                stack.close()
                if journal_files.is_there(self.path):
                    self._refuse(error.cause)
            yield usable

    def _move_old_files(self, old_journal: Journal | None, keeps_journal: bool) -> list[str]:
        """Back up the old files, and clear the journal's place. Return the backups' paths."""
        journal_path = reading.journal_path(self.path)
        try:
            backups = self._back_up(old_journal)
            if not old_journal and journal_files.is_there(self.path):
                backups.append(_rename_unusable(journal_path))
            elif old_journal and not keeps_journal:
                os.unlink(journal_path)
        except OSError as error:
            raise unwritable(journal_path, error) from error
        return backups

    def _back_up(self, old_journal: Journal | None) -> list[str]:
        """Replace the whole of the last backup, so that its model and journal always match."""
        model_backup = reading.backup_path(self.path, "train")
        journal_backup = reading.journal_path(model_backup)
        backups = []
        if old_journal:
            _copy_journal(old_journal.path, journal_backup)
            writing.remove(model_backup)
            backups.append(journal_backup)
        if os.path.isfile(self.path):
            writing.keep(self.path, model_backup)
            backups.insert(0, model_backup)
            if not old_journal:
                writing.remove(journal_backup)
        return backups


def was_a_model(path: str) -> bool:
    """Return whether an unreadable file is empty, or at least starts as a model does."""
    return not os.path.getsize(path) or reading.starts_as_model(path)


def _commit(
    saved: Journal, new: Journal, model: Model, all_tables: bool, replaces: str | None = None
) -> None:
    """Give the `saved` journal the `new` one's examples, and the model's rules and choices."""
    saved.replace_examples(new, all_tables)
    saved.set(id=model.journal.id, replaces=replaces)
    without_any_rule = dict.fromkeys(saved.sender_rules, None)
    saved.set_sender_rules(without_any_rule | model.sender_rules)
    saved.choices = model.choices
    saved.commit()


def _digests(model: Model) -> set[bytes]:
    """Return the digests by which a model knows its messages when it has no journal."""
    held = b"".join(model.ledger.current.values())
    return {held[start : start + DIGEST_BYTES] for start in range(0, len(held), DIGEST_BYTES)}


def _copy_journal(source: str, target: str) -> None:
    """Copy a journal as it was last committed. The target is replaced whole or not at all."""
    draft = writing.draft_path(target)
    writing.remove(draft)
    writing.create(draft, like=source)
    try:
        with Journal(source) as journal, Journal(draft) as copy:
            copy.execute("PRAGMA journal_mode = MEMORY")  # a broken draft is thrown away
            journal.copy_to(copy)
        writing.remove(f"{target}-journal")  # SQLite would roll it back into the new file
        os.rename(draft, target)
    finally:
        writing.remove(draft)


def _rename_unusable(journal_path: str) -> str:
    """Move a damaged or foreign journal to a name that nothing will overwrite, and return it."""
    names = (f"{journal_path}.aside-{number}" for number in count(1))
    new_path = next(name for name in names if not os.path.lexists(name))
    os.rename(journal_path, new_path)
    writing.remove(f"{journal_path}-journal")
    return new_path


def _is_namesakes_journal(path: str) -> bool:
    """Return whether the journal that `path` would use belongs to `reading.namesake(path)`."""
    other = reading.namesake(path)
    if other and reading.journal_path(other) == reading.journal_path(path):
        with suppress(NbspamError), journal_files.open_file(other, reading.load(other)):
            return True
    return False
