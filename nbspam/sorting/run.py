"""Open a mailbox's model and state, lock them, and make one run."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nbspam.mailboxes import Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import clock
from nbspam.sorting.classifier import SortingModel
from nbspam.sorting.folders import Folders
from nbspam.sorting.observe import listing, renames
from nbspam.sorting.outcome import Listener, Reporter, Settings, Tally
from nbspam.sorting.state import State, addresses
from nbspam.sorting.steps import Steps
from nbspam.store import journal_files, reading, writing
from nbspam.store.database import Database


def sort(mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener) -> Tally:
    """Learn what has changed in a mailbox, refit if that is due, and judge what is new.

    `model` is the model's path, or None for the usual one. The model is created if it is missing.
    Returns the counts of what was done. Raises `TryAgainError` if another run keeps the mailbox
    for too long, or if the server fails.
    """
    listed, path = mailbox.folders(), reading.model_path(model)
    if not journal_files.is_there(path):
        renames.roles_of(listed, settings, {})  # A mistaken option must leave no file behind.
        if settings.undo:
            raise journal_files.no_journal(path)
    if not settings.learn_only:
        mailbox.check_can_move()
    with ExitStack() as stack:
        if settings.dry_run:
            path = stack.enter_context(_scratch_copy(path))
        journal = stack.enter_context(journal_files.open_to_learn(path))
        sorting_model = SortingModel(path, journal, settings.spam_cutoff)
        number = renames.number_of(mailbox, listed, journal)
        busy = f"another nbspam sort is at work on {mailbox.address}"
        stack.enter_context(writing.job_lock(path, f"sort-{number}", busy))

        state, reporter = State(journal, mailbox.address, time.time()), Reporter(listener)
        clock.keep_time(state)
        for note in renames.follow_renames(mailbox, listed, state):
            reporter.tell(note)
        known = state.folders()
        settings = renames.with_new_names(listed, settings, known)
        folders = _find_folders(mailbox, listed, state, settings, reporter)
        reporter.tally.sorted_folders = folders.sorted
        if known or not settings.undo:
            Steps(mailbox, folders, state, sorting_model, settings, reporter).run()
        return reporter.tally


def roles_of(mailbox: Mailbox, model: str | None, settings: Settings) -> roles.Roles:
    """Return the role that a run would give each folder. This writes nothing."""
    listed, known = mailbox.folders(), {}
    if journal_files.is_there(path := reading.model_path(model)):
        with journal_files.open_journal(path) as journal:
            if mailbox.address in addresses(journal):
                known = State(journal, mailbox.address, time.time()).folders()
    return renames.roles_of(listed, renames.with_new_names(listed, settings, known), known)


def _find_folders(
    mailbox: Mailbox, listed: list[Folder], state: State, settings: Settings, reporter: Reporter
) -> Folders:
    """Give each folder its role, and make the folder for suspects if it is missing."""
    by_role = renames.roles_of(listed, settings, state.folders())
    listing.drop_missing_folders(state, listed)
    name = settings.suspects
    suspects = roles.find(list(by_role), name, "suspects") if name else None
    if name and not (suspects or settings.undo or settings.learn_only):
        if settings.dry_run:
            suspects = Folder(name, (name,))
            reporter.tally.would_make = name
        else:
            suspects = mailbox.create(name)
            by_role |= renames.roles_of(mailbox.folders(), settings, state.folders())
            by_role[suspects] = Role.SUSPECTS
    return Folders(by_role, suspects, reporter)


@contextmanager
def _scratch_copy(path: str) -> Iterator[str]:
    """Yield the path of a copy of the model and its journal. A dry run is a real run on those."""
    # These are slow to import, and only a dry run needs them.
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="nbspam-") as folder:
        copy = os.path.join(folder, "model.joblib")
        if model := reading.load_if_there(path):
            shutil.copyfile(path, copy)
        if model or os.path.exists(reading.journal_path(path)):
            writing.create(reading.journal_path(copy))
            with (
                journal_files.open_journal(path, model) as journal,
                Database(reading.journal_path(copy)) as scratch,
            ):
                journal.copy_to(scratch)
        yield copy
