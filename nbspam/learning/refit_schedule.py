"""When a model is due for a refit, and how one is started in the background."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from nbspam.errors import TryAgainError
from nbspam.labels import SPAM
from nbspam.model.model import Model
from nbspam.model.readiness import can_validate, is_refit_due
from nbspam.store import reading, writing

# `Classifier.info` uses `is_due`, and need not wait for sqlite3 or for what starts a process.
if TYPE_CHECKING:
    from nbspam.store.journal import Journal

_RETRY_SECONDS = 3600
# Users' shared reports do nothing before a refit, so fewer of them make one due than of other
# examples: this many, and at least this share of the model's messages.
_DUE_REPORTS = 10
_DUE_SHARE_OF_REPORTS = 0.01


def is_due(model: Model, journal: "Journal | None" = None) -> bool:
    """Return whether a refit would help. A `journal` adds the examples that the model lacks."""
    messages, last_row_id = model.counts.messages, model.journal.last_row_id
    new_spam = model.ledger.gain(SPAM)
    if journal:
        from nbspam.store.journal_files import has_strayed

        if has_strayed(model, journal):
            return True
        messages, last_row_id = journal.messages(), journal.last_row_id
        if _has_enough_new_reports(model, journal):
            return True
        new_spam += messages.get(SPAM, 0) - model.counts.messages.get(SPAM, 0)
    fitted_row_id = model.journal.fitted_row_id
    was_fitted = bool(fitted_row_id and (model.calibrated or not messages.get(SPAM)))
    changes = last_row_id - fitted_row_id
    return bool(model.journal.id) and is_refit_due(messages, changes, new_spam, was_fitted)


def _has_enough_new_reports(model: Model, journal: "Journal") -> bool:
    from nbspam.store.journal import IN_FORCE

    enough = max(_DUE_REPORTS, _DUE_SHARE_OF_REPORTS * sum(model.counts.messages.values()))
    if journal.reports_since(model.journal.fitted_row_id) < enough:
        return False
    return can_validate(journal.messages(IN_FORCE))  # a new site may have had only spam so far


def lock(path: str) -> AbstractContextManager[int]:
    """Hold the lock of a model's automatic refit. Raises TryAgainError if one is running."""
    # This lock only saves work, since two refits at once are safe. So one that another user has
    # left, and that we cannot open, need not stop every later refit.
    lock_path = reading.hidden_path(path, "refit")
    if os.path.exists(lock_path) and not os.access(lock_path, os.R_OK | os.W_OK):
        with suppress(OSError):  # then taking the lock will say what is wrong
            os.unlink(lock_path)
    return writing.job_lock(path, "refit", busy="another refit is running", wait=0)


def start_marker(path: str) -> str:
    """Return the path of a file that exists from the start of a background refit to its success.

    After a failure it stays, so that not every `learn` starts another refit that will fail.
    """
    return reading.hidden_path(path, "refit-started")


def refit_in_background(path: str, note: Callable[[str], None] | None = None) -> bool:
    """Start `nbspam refit --if-due` as a process that outlives this one.

    The result is False if automatic refits are off, or if one was started in the last hour and has
    not succeeded yet. `note` is called on another thread with each line of the refit's stderr.
    Raises CannotWriteError if a refit could not take its lock, and OSError if it cannot be started.
    """
    import subprocess
    import threading

    if os.environ.get("NBSPAM_NO_REFIT", "0") not in ("", "0"):
        return False
    marker = start_marker(path)
    with suppress(FileNotFoundError):
        if 0 <= time.time() - os.path.getmtime(marker) < _RETRY_SECONDS:
            return False
    try:
        # Nobody may be reading the new process's errors, so a lock that it cannot use shows here.
        with lock(path):
            writing.remove(marker)
            writing.create(marker, like=path)
    except TryAgainError:
        return True  # a refit is running, and will look at the journal again before it ends
    # The process gets none of our streams, because a mail server waits until its hook's are closed.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "nbspam", "refit", "--if-due", "--jobs=1", f"--model={path}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE if note else subprocess.DEVNULL,
        start_new_session=True,
        errors="replace",
    )

    def wait() -> None:
        _, errors = process.communicate()
        if note:
            for line in errors.splitlines():
                note(line)

    threading.Thread(target=wait, daemon=True).start()
    return True
