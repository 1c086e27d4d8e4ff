"""One run over a mailbox, and runs without end."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from nbspam.errors import NbspamError, TryAgainError, unwritable
from nbspam.mailboxes import InsecureError, Mailbox, UnknownHostError, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import intake, moves
from nbspam.sorting.context import Context
from nbspam.sorting.outcome import Listener, Settings, Tally
from nbspam.store import pairing, reading, writing
from nbspam.store.database import Database
from nbspam.store.journal import Journal

_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300


def sort(mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener) -> Tally:
    """Learn what has changed, refit if that is due, and judge what is new."""
    return _sort(mailbox, _roles(mailbox, settings), model, settings, listener)


def watch(
    connect: Callable[[], Mailbox], model: str | None, settings: Settings, listener: Listener
) -> Iterator[Tally]:
    """Sort whenever there may be news. Only a fault that will not pass by itself ends it."""
    pause = _FIRST_PAUSE_SECONDS
    passing: tuple[type[NbspamError], ...] = (TryAgainError,)
    while True:
        try:
            with closing(connect()) as mailbox:
                # From now on, these mean a laptop that is offline or behind a hotel's login page.
                passing = (TryAgainError, UnknownHostError, InsecureError)
                while True:
                    folders = _roles(mailbox, settings)
                    yield _sort(mailbox, folders, model, settings, listener)
                    mailbox.wait(roles.the(Role.INBOX, folders))
                    pause = _FIRST_PAUSE_SECONDS
        except passing as error:
            listener.note(f"{str(error).rpartition('; ')[0]}; trying again in {pause} s.")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _roles(mailbox: Mailbox, settings: Settings) -> roles.Roles:
    found = roles.assign(mailbox.folders(), settings.inbox, settings.junk, settings.ignore)
    return {f: Role.LEFT_OUT if role == Role.TRASH else role for f, role in found.items()}


def _sort(
    mailbox: Mailbox,
    folders: roles.Roles,
    model: str | None,
    settings: Settings,
    listener: Listener,
) -> Tally:
    if not settings.learn_only:
        mailbox.check_can_move()
    path = reading.model_path(model)
    with ExitStack() as stack:
        if settings.undo and not os.path.exists(reading.journal_path(path)):
            raise pairing.no_journal(path)
        if settings.dry_run:
            path = stack.enter_context(_scratch_copy(path))
        stack.enter_context(_only_run(path))
        journal = stack.enter_context(_open_journal(path))
        run = Context(mailbox, folders, path, journal, settings, listener)
        run.tally.inbox, run.tally.junk = run.inbox, run.junk
        is_first = not run.state.folders()
        if settings.undo and is_first:
            return run.tally
        if is_first:
            listener.found(folders)
        _steps(run, is_first)
        return run.tally


def _steps(run: Context, is_first: bool) -> None:
    settings = run.settings
    run.survey.look()
    intake.take_in(run)
    _catch_up(run)
    if not settings.learn_only:
        run_id = moves.run_to_continue(run)
        if not settings.dry_run:
            moves.finish_cut_off(run)
        has_moved = moves.put_back(run)
        if not settings.undo:
            has_moved |= moves.judge(run, run_id)
        if has_moved:  # see them arrive
            run.survey.look()
            intake.take_in(run)
            _catch_up(run)
    run.tally.had_work |= is_first
    if run.tally.had_work or run.listener.is_watched:
        run.tally.lacks = run.model.lacks()


def _catch_up(run: Context) -> None:
    if run.model.is_stale():
        run.tally.refitted |= run.model.catch_up(run.listener, run.settings.jobs)
        run.tally.had_work |= run.tally.refitted
        run.state.set("model_stamp", run.model.stamp())


def _open_journal(path: str) -> Journal:
    if os.path.exists(path):
        return pairing.open_journal(path)
    from nbspam.api.teaching import open_journal

    return open_journal(path, create=True)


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
