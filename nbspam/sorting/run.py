"""One run over a mailbox."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nbspam.mailboxes import CannotMoveError, Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import digest, folders, intake, judging, moves, survey
from nbspam.sorting.classifier import SortingModel
from nbspam.sorting.context import Context
from nbspam.sorting.outcome import Listener, Settings, Tally
from nbspam.sorting.state import State, addresses
from nbspam.store import journal_files, reading, writing
from nbspam.store.database import Database


def sort(mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener) -> Tally:
    """Learn what has changed, refit if that is due, and judge what is new."""
    listed, path = mailbox.folders(), reading.model_path(model)
    if not journal_files.is_there(path):
        folders.roles_of(listed, settings, {})  # so that a mistake leaves no file behind
        if settings.undo:
            raise journal_files.no_journal(path)
    if not settings.learn_only:
        mailbox.check_can_move()
    with ExitStack() as stack:
        if settings.dry_run:
            path = stack.enter_context(_scratch_copy(path))
        journal = stack.enter_context(journal_files.open_to_learn(path))
        sorting_model = SortingModel(path, journal, settings.spam_cutoff)
        number = folders.number_of(mailbox, listed, journal)
        busy = f"another nbspam sort is at work on {mailbox.address}"
        stack.enter_context(writing.lock(reading.hidden_path(path, f"sort-{number}"), busy))
        state = State(journal, mailbox.address, time.time())
        for note in folders.follow_renames(mailbox, listed, journal, state):
            listener.note(note)
        settings = folders.with_new_names(listed, settings, known := state.folders())
        by_role = folders.roles_of(listed, settings, known)
        run = Context(mailbox, by_role, sorting_model, state, settings, listener)
        if known or not settings.undo:
            _steps(run)
        return run.tally


def roles_of(mailbox: Mailbox, model: str | None, settings: Settings) -> roles.Roles:
    """The role of each folder, with those that earlier runs have kept. Writes nothing."""
    listed, known = mailbox.folders(), {}
    if journal_files.is_there(path := reading.model_path(model)):
        with journal_files.open_journal(path) as journal:
            if mailbox.address in addresses(journal):
                known = State(journal, mailbox.address, time.time()).folders()
    return folders.roles_of(listed, folders.with_new_names(listed, settings, known), known)


def _steps(run: Context) -> None:
    settings = run.settings
    survey.drop_missing(run)
    if settings.suspects:
        _find_suspects(run, settings.suspects)
    folders.take_note(run)
    run.state.expire()
    if not run.model.is_new:
        run.catch_up()  # what the model says of each lesson decides whether it counts
    _learn(run)
    if run.targets.get(Role.SUSPECTS) in run.bad:
        del run.targets[Role.SUSPECTS]
    if not settings.learn_only:
        try:
            has_moved = moves.resume(run)
            has_moved |= moves.undo(run) if settings.undo else moves.obey(run) | judging.judge(run)
        except CannotMoveError:
            _learn(run)  # so that the copies made are known to be sort's
            raise
        if has_moved:
            _learn(run)  # see them arrive
        if settings.digest and not (settings.dry_run or settings.undo) and digest.is_due(run):
            _learn(run)  # another machine may just have added one
            if digest.is_due(run):
                digest.add_digest(run)
    if run.tally.had_work or run.listener.is_watched:
        run.tally.lacks = run.model.lacks()


def _find_suspects(run: Context, name: str) -> None:
    """Find the folder for suspects, and make it if it is missing."""
    if found := roles.find(list(run.roles), name, "suspects"):
        run.targets[Role.SUSPECTS] = found
    elif run.settings.undo or run.settings.learn_only:
        pass
    elif run.settings.dry_run:
        run.targets[Role.SUSPECTS] = Folder(name, (name,))
        run.listener.note(f"Would make the folder {name}, for the suspects.")
    else:
        made = run.targets[Role.SUSPECTS] = run.mailbox.create(name)
        run.roles |= folders.roles_of(run.mailbox.folders(), run.settings, run.state.folders())
        run.roles[made] = Role.SUSPECTS
        run.tally.sorted_folders.append(made)


def _learn(run: Context) -> None:
    survey.look(run)
    intake.take_in(run)
    run.catch_up()


@contextmanager
def _scratch_copy(path: str) -> Iterator[str]:
    """The path of a copy of the model and its journal. A dry run is a real one on those."""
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
