"""One run over a mailbox."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nbspam.errors import TryAgainError, unwritable
from nbspam.mailboxes import CannotMoveError, Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import intake, judging, moves, parts
from nbspam.sorting.context import Context
from nbspam.sorting.outcome import Listener, Settings, Tally
from nbspam.store import judged, pairing, reading, writing
from nbspam.store.database import Database


def sort(mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener) -> Tally:
    """Learn what has changed, refit if that is due, and judge what is new."""
    folders = roles_of(mailbox, settings)
    if not settings.learn_only:
        mailbox.check_can_move()
    path = reading.model_path(model)
    with ExitStack() as stack:
        if settings.undo and not os.path.exists(reading.journal_path(path)):
            raise pairing.no_journal(path)
        if settings.dry_run:
            path = stack.enter_context(_scratch_copy(path))
        stack.enter_context(_only_run(path))
        journal = stack.enter_context(pairing.open_to_teach(path))
        run = Context(mailbox, folders, path, journal, settings, listener)
        if not settings.undo or run.state.folders():
            _steps(run, folders)
        return run.tally


def roles_of(mailbox: Mailbox, settings: Settings) -> roles.Roles:
    """The part of each folder that is there."""
    named = settings.inbox, settings.junk, settings.ignore, settings.spam_folder, settings.suspects
    return roles.assign(mailbox.folders(), *named)


def _steps(run: Context, folders: roles.Roles) -> None:
    settings = run.settings
    if settings.suspects and not (Role.SUSPECTS in run.targets or settings.undo):
        _make_suspects(run, folders, settings.suspects)
    parts.take_note(run, folders)
    judged.expire(run.journal, run.now)
    if not run.model.is_new:
        _catch_up(run)  # what the model says of each lesson decides whether it counts
    _learn(run)
    if run.targets.get(Role.SUSPECTS) in run.survey.bad:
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
    if run.tally.had_work or run.listener.is_watched:
        run.tally.lacks = run.model.lacks()


def _make_suspects(run: Context, folders: roles.Roles, name: str) -> None:
    if run.settings.dry_run:
        run.targets[Role.SUSPECTS] = Folder(name, (name,))
        run.listener.note(f"Would make the folder {name}, for the suspects.")
    elif not run.settings.learn_only:
        made = run.targets[Role.SUSPECTS] = run.mailbox.create(name)
        folders |= roles_of(run.mailbox, run.settings) | {made: Role.SUSPECTS}


def _learn(run: Context) -> None:
    run.survey.look()
    intake.take_in(run)
    _catch_up(run)


def _catch_up(run: Context) -> None:
    if run.model.is_stale():
        run.model.catch_up(run.listener, run.tally, run.settings.jobs)
        run.state.set("model_stamp", run.model.stamp())


@contextmanager
def _scratch_copy(path: str) -> Iterator[str]:
    """A dry run is a real one on copies of the model and its journal, with no moves."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="nbspam-") as folder:
        copy = os.path.join(folder, "model.joblib")
        model = reading.load(path) if os.path.exists(path) else None
        if model:
            shutil.copyfile(path, copy)
        if model or os.path.exists(reading.journal_path(path)):
            open(reading.journal_path(copy), "x").close()
            with (
                pairing.open_journal(path, model) as journal,
                Database(reading.journal_path(copy)) as scratch,
            ):
                journal.copy_to(scratch)
        yield copy


@contextmanager
def _only_run(path: str) -> Iterator[None]:
    """Wait for any other run on this model. The system frees the lock if its holder dies."""
    folder, name = os.path.split(os.path.abspath(reading.journal_path(path)))
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        lock = os.open(os.path.join(folder, f".{name}.sort"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise unwritable(path, error) from error
    try:
        deadline = time.monotonic() + writing.MAX_WAIT_SECONDS
        while not _try_lock(lock):
            if time.monotonic() > deadline:
                raise TryAgainError(f"another nbspam sort is at work on {path}; try again")
            time.sleep(0.05)
        yield
    finally:
        os.close(lock)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
