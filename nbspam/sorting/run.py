"""One run over a mailbox, and a watcher that makes another whenever there is news."""

import math
import os
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from nbspam import memory
from nbspam.mailboxes import CannotMoveError, Folder, Mailbox, SlowDownError, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import digest, folders, intake, judging, moves, survey
from nbspam.sorting.context import Context
from nbspam.sorting.model import SortingModel
from nbspam.sorting.outcome import Listener, Settings, Tally
from nbspam.sorting.state import State, addresses
from nbspam.store import pairing, reading, writing
from nbspam.store.database import Database

_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300
# A link that works and then breaks, again and again, must not mean a login every second.
_MANY_FAULTS = 10
_PAUSE_AFTER_MANY_SECONDS = 60


def sort(mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener) -> Tally:
    """Learn what has changed, refit if that is due, and judge what is new."""
    listed, path = mailbox.folders(), reading.model_path(model)
    if not pairing.is_there(path):
        folders.roles_of(listed, settings, {})  # so that a mistake leaves no file behind
        if settings.undo:
            raise pairing.no_journal(path)
    if not settings.learn_only:
        mailbox.check_can_move()
    with ExitStack() as stack:
        if settings.dry_run:
            path = stack.enter_context(_scratch_copy(path))
        journal = stack.enter_context(pairing.open_to_teach(path))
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
    if pairing.is_there(path := reading.model_path(model)):
        with pairing.open_journal(path) as journal:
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
                pairing.open_journal(path, model) as journal,
                Database(reading.journal_path(copy)) as scratch,
            ):
                journal.copy_to(scratch)
        yield copy


class _WithoutRepeats:
    """A listener that is not told in every run of the same trouble, such as a bad folder."""

    def __init__(self, listener: Listener, told: Collection[str]) -> None:
        self._listener = listener
        self._told = told
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)
        if text not in self._told:
            self._listener.note(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._listener, name)


class Watcher:
    """What is remembered of one mailbox from one connection to the next."""

    def __init__(self) -> None:
        self.has_worked = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._fault_times = deque([-math.inf], _MANY_FAULTS)
        self._last_notes: Collection[str] = ()

    def runs(
        self, mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener
    ) -> Iterator[Tally]:
        """Sort whenever there may be news, until something fails."""
        while True:
            filtered = _WithoutRepeats(listener, self._last_notes)
            self._last_notes = filtered.notes
            tally = sort(mailbox, model, settings, filtered)
            self.has_worked, self._pause = True, _FIRST_PAUSE_SECONDS
            yield tally
            if tally.had_work:
                memory.give_back()
            mailbox.wait(*tally.sorted_folders)

    def pause_after(self, fault: Exception) -> float:
        """The seconds to wait before connecting again. They double until a run succeeds."""
        seconds = max(self._pause, fault.seconds if isinstance(fault, SlowDownError) else 0)
        if time.monotonic() - self._fault_times[0] < _MANY_FAULTS * _PAUSE_AFTER_MANY_SECONDS:
            seconds = max(seconds, _PAUSE_AFTER_MANY_SECONDS)
        self._fault_times.append(time.monotonic())
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return seconds
