"""Put a new model and its journal in place of the old, and keep those as a backup."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

from nbspam.errors import (
    BadJournalError,
    BadModelError,
    CannotWriteError,
    MissingInputError,
    unwritable,
)
from nbspam.store import format as model_format
from nbspam.store import pairing, reading, writing
from nbspam.store.database import quoted
from nbspam.store.journal import Journal
from nbspam.store.schema import OWN_TABLES, new_id
from nbspam.verdict.model import JournalPlace, Model

# Every format has begun with this field, so even a model that is cut short shows what it was.
_OUR_OPENING = b"\x8c\x07program\x94\x8c\x06nbspam"


class Replacement:
    """The files at `path`, looked at now so that a refusal comes before any long work."""

    def __init__(self, path: str, force: bool) -> None:
        self.path, self._force = path, force
        self.old: Model | None = None
        self._version: tuple[int, ...] | None = None
        self._check()

    def save(self, model: Model, journal: Journal | None) -> list[str]:
        """Replace both files. Returns notes on where the old ones went."""
        notes: list[str] = []

        def swap_in() -> Journal | None:
            if not journal:
                notes.extend(self._back_up(old_journal) + _sort_is_lost(old_journal))
                return None
            staged = stack.enter_context(self._staged(journal, model, old_journal))
            notes.extend(self._back_up(old_journal))
            os.rename(staged, name)
            writing.sync(os.path.dirname(name))
            return stack.enter_context(Journal(name))

        with writing.locked(self.path) as draft, ExitStack() as stack:
            self._check()
            stack.callback(setattr, model, "journal", model.journal)
            # The copy goes its own way from here, so it is another journal.
            model.journal = model.journal._replace(id=new_id()) if journal else JournalPlace()
            name = reading.journal_path(self.path)
            try:
                if _is_twins_journal(self.path):
                    name = reading.own_journal_path(self.path)
                    os.close(os.open(name, os.O_WRONLY | os.O_CREAT, 0o600))
                old_journal = self._old_journal(stack)
                pairing.save(model, None, draft, swap_in=swap_in)
                if old_journal and not journal:
                    os.unlink(name)
            except OSError as error:
                raise unwritable(name, error) from error
        return notes

    def _check(self) -> None:
        """Refuse to destroy corrections, or a file that never was ours."""
        if (version := _version_of(self.path)) != self._version:
            self._version, (self.old, self._objection) = version, _look_at(self.path)
        if self._force:
            return
        if objection := self._objection or self._journals_objection():
            raise CannotWriteError(
                f"{objection}; add --force to replace it, or name another model with -m"
            )

    def _journals_objection(self) -> str:
        name = reading.journal_path(self.path)
        if not pairing.is_there(self.path) or _is_twins_journal(self.path):
            return ""
        try:
            with pairing.open_file(self.path, self.old) as journal:
                return _would_lose(name) if journal.has_corrections() else ""
        except (BadJournalError, MissingInputError) as error:
            return str(error).rpartition("; ")[0]

    def _old_journal(self, stack: ExitStack) -> Journal | None:
        """The journal that is being replaced, held still, if it is the old model's."""
        try:
            journal = stack.enter_context(pairing.open_file(self.path, self.old))
            journal.upgrade()
            journal.begin()
            if not self._force or _is_whole(journal):
                return journal
        except (BadJournalError, MissingInputError):
            pass
        return None

    @contextmanager
    def _staged(self, journal: Journal, model: Model, old: Journal | None) -> Iterator[str]:
        name = writing.draft_path(reading.journal_path(self.path))
        writing.remove(name)
        os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        try:
            with Journal(name) as staged:
                staged.execute("PRAGMA journal_mode = MEMORY")  # a broken draft is thrown away
                journal.copy_to(staged)
                with staged.transaction():
                    if old:
                        _carry_over(old, staged)
                    staged.set(id=model.journal.id, replaces=self.old and self.old.journal.id)
                    staged.note_saved(model)
            pairing.share_like(self.path, name)
            yield name
        finally:
            writing.remove(name)

    def _back_up(self, old_journal: Journal | None) -> list[str]:
        name = reading.journal_path(self.path)
        backup = backup_path(self.path, "train")
        kept = []
        if os.path.isfile(self.path) or old_journal:
            writing.remove(backup, reading.journal_path(backup))
        if os.path.isfile(self.path):
            kept.append(writing.keep(self.path, backup))
        if old_journal:
            kept.append(writing.keep(name, reading.journal_path(backup)))
        elif pairing.is_there(self.path):
            # Not ours to overwrite, now or at any later backup.
            aside = next(p for n in count(1) if not os.path.lexists(p := f"{name}.aside-{n}"))
            os.rename(name, aside)
            kept.append(aside)
        writing.remove(f"{name}-journal")  # SQLite would play it back into the new file
        return [f"What was there is kept as {' and '.join(kept)}."] if kept else []


def backup_path(path: str, command: str) -> str:
    """`model.joblib` is kept as `model.before-train.joblib`, which -m can name."""
    return f"{reading.journal_path(path).removesuffix('.journal')}.before-{command}.joblib"


def was_a_model(path: str) -> bool:
    """Whether a file that cannot be read is empty, or at least starts as a model does."""
    with open(path, "rb") as file:
        start = file.read(64)
    return not start or (start.startswith(model_format.PICKLE_MAGIC) and _OUR_OPENING in start)


def _look_at(path: str) -> tuple[Model | None, str]:
    """The model in a file, and any reason not to replace it."""
    if not os.path.isfile(path):
        return None, ""
    try:
        model = reading.load(path)
    except model_format.DamagedModelError:
        return None, "" if was_a_model(path) else f"{path} is not an nbspam model"
    except BadModelError:
        return None, f"{path} is another version's model"
    except MissingInputError:
        return None, f"{path} may not be read"
    return model, _would_lose(path) if any(model.ledger.changes()) else ""


def _is_twins_journal(path: str) -> bool:
    """Whether the journal that `path` would use is that of the model named like it."""
    twin = reading.twin_of(path)
    if not twin or reading.journal_path(twin) != reading.journal_path(path):
        return False
    try:
        pairing.open_file(twin, reading.load(twin)).close()
    except (BadJournalError, BadModelError, MissingInputError):
        return False
    return True


def _sort_is_lost(old: Journal | None) -> list[str]:
    if old and old.value("SELECT 1 FROM sort_mailboxes UNION ALL SELECT 1 FROM sort_lists"):
        return ["What sort remembered, with any allow and block entries, went with the journal."]
    return []


def _would_lose(path: str) -> str:
    return f"{path} holds learned corrections, which training would lose (nbspam refit keeps them)"


def _is_whole(journal: Journal) -> bool:
    """Whether every table that is carried over can be read."""
    tables = journal.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return all(
        journal.value(f"PRAGMA quick_check({quoted(name)})") == "ok"
        for (name,) in tables
        if name != "features"
    )


def _carry_over(old: Journal, new: Journal) -> None:
    """Keep what is not about the old training: what was forgotten, and other code's tables."""
    new.set(salt=old.get("salt"))
    new.take_tables(old, but=OWN_TABLES)


def _version_of(path: str) -> tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
