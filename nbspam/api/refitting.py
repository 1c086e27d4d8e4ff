"""Fit a model again from its journal, while others go on teaching it."""

import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nbspam.api import summary
from nbspam.api.classifier import Classifier
from nbspam.errors import BadDataError, TryAgainError, UsageError
from nbspam.labels import SPAM
from nbspam.learning import syncing
from nbspam.model.model import Choices, Model
from nbspam.model.readiness import ENOUGH_MESSAGES, LEAST_MESSAGES, can_judge
from nbspam.sources import StrPath
from nbspam.sources.scan import InputCount
from nbspam.store import journal_files, reading, replacing, writing
from nbspam.store.journal import COUNTED, Journal
from nbspam.store.model_file import DamagedModelError
from nbspam.store.records import TrainingExample
from nbspam.util.grouping import Progress
from nbspam.util.times import DAY

# A refit that is not due should not wait for numpy.
if TYPE_CHECKING:
    from nbspam.training.fitting import Fitted
    from nbspam.training.forecast import Forecast
    from nbspam.training.metrics import Rate

_RETRY_SECONDS = 3600


@dataclass
class Refit:
    """The model as saved, and what became of the old one."""

    classifier: Classifier
    notes: list[str]
    expected: "dict[str, Rate] | None"  # ham_lost, spam_caught and unsure, on held-out mail
    expired: int  # messages dropped
    backup: str | None
    inputs: list[InputCount]  # how many messages each teacher gave
    set_aside: int  # implied lessons that are disputed, and so are not counted
    held_back: list[str]  # folders that are mostly spam, as the lessons' sources
    look_wrong: int  # counted lessons that a model which has not seen them is sure are wrong
    held_out: "Forecast | None"  # for what to expect of other cut-offs


def refit(
    path: StrPath | None = None,
    *,
    expire: float | None = None,
    refine: bool | None = None,
    if_due: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Refit | None:
    """Choose k, calibrate and refine again, and save. `expire` is an age in days.

    With `if_due` it gives None if a refit is not due, or if another such refit is under way.
    """
    if expire is not None and not expire >= 0:
        raise UsageError(f"--expire cannot be {expire}", "give a number of days, 0 or more")
    path = reading.model_path(path)
    with ExitStack() as stack:
        if if_due and os.path.exists(path):
            try:
                stack.enter_context(writing.lock(reading.hidden_path(path, "refit"), "", wait=0))
            except TryAgainError:
                return None
        is_wanted = not if_due or _is_due(path)
        done = _refit(path, expire, refine, jobs, progress) if is_wanted else None
        writing.remove(reading.hidden_path(path, "refit-started"))
    return done


def _is_due(path: str) -> bool:
    if not (model := _model_if_any(path)):
        return True
    with journal_files.open_journal(path, model) as journal:
        return summary.is_due(model, journal)


def refit_in_background(path: str, note: Callable[[str], None] | None = None) -> bool:
    """Start `refit --if-due` as a process that outlives this one. False if none is started.

    `note` is given each of its remarks, on another thread.
    """
    import subprocess  # slow to import

    if os.environ.get("NBSPAM_NO_REFIT", "0") not in ("", "0"):
        return False
    # This file stays until a refit ends well, so that not every lesson starts one that fails.
    started = reading.hidden_path(path, "refit-started")
    with suppress(FileNotFoundError):
        if 0 <= time.time() - os.path.getmtime(started) < _RETRY_SECONDS:
            return False
    writing.remove(started)
    writing.create(started)
    # It gets none of our streams, since a mail server waits until its hook's are closed.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "nbspam", "refit", "--if-due", "--jobs=1", f"--model={path}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE if note else subprocess.DEVNULL,
        start_new_session=True,
        errors="replace",
    )

    def wait() -> None:
        for line in (process.communicate()[1] or "").splitlines():
            if note:
                note(line)

    threading.Thread(target=wait, daemon=True).start()
    return True


def _refit(
    path: str,
    expire: float | None,
    refine: bool | None,
    jobs: int | None,
    progress: Progress | None,
) -> Refit:
    old = _model_if_any(path)
    with journal_files.open_journal(path, old, private=True) as snapshot:
        choices = snapshot.choices
        choices = choices if refine is None else choices._replace(refine=refine)
        lessons = snapshot.examples()
        too_old = set() if expire is None else _too_old(lessons, expire)
        kept = [lesson for lesson in lessons if lesson.row_id not in too_old]
        expired = [lesson for lesson in lessons if lesson.row_id in too_old]
        strayed = bool(old and journal_files.has_strayed(old, snapshot))
        del old
        fitted, kept, held_back = _fit(snapshot, kept, choices, jobs, progress)
        dropped, backup = _install(path, fitted, snapshot, kept, held_back, expired)
    notes = fitted.notes + summary.label_noise_warnings(fitted.look_wrong)
    if strayed:
        notes.append("The old model did not hold the same mail as its journal, which was followed.")
    taught = Counter((lesson.learned_by, lesson.label) for lesson in kept if not lesson.excluded)
    return Refit(
        classifier=Classifier(fitted.model, os.path.abspath(path)),
        notes=notes,
        expected=fitted.expected,
        expired=dropped,
        backup=backup,
        inputs=[InputCount(*key, messages) for key, messages in sorted(taught.items())],
        set_aside=len(kept) - taught.total(),
        held_back=held_back,
        look_wrong=fitted.look_wrong,
        held_out=fitted.held_out,
    )


def _model_if_any(path: str) -> Model | None:
    """The saved model, or None if it is lost or damaged and its journal can bring it back."""
    has_journal = os.path.exists(reading.journal_path(path))
    if has_journal and not os.path.exists(path):
        return None
    try:
        return reading.load(path)
    except DamagedModelError:
        if has_journal and replacing.was_a_model(path):
            return None
        raise


def _too_old(lessons: list[TrainingExample], days: float) -> set[int]:
    """The entries older than `days`, except that each label keeps enough of its newest."""
    limit = time.time() - days * DAY
    by_label = defaultdict(list)
    for lesson in lessons:
        by_label[lesson.label].append((_age_counts_from(lesson), lesson.row_id, lesson.identity))
    expired = set()
    for dated in by_label.values():
        kept: set[bytes] = set()
        for moment, entry, identity in sorted(dated, reverse=True):
            if moment >= limit or len(kept) < ENOUGH_MESSAGES:
                kept.add(identity)
            elif identity not in kept:
                expired.add(entry)
    return expired


def _age_counts_from(lesson: TrainingExample) -> float:
    """A message's date, which spam may put in the future. A correction is as new as it was made."""
    is_correction = lesson.relabelled or lesson.verdict not in (None, lesson.label)
    sent = None if is_correction else lesson.summary.sent()
    return min(sent.timestamp(), lesson.time) if sent else lesson.time


def _fit(
    journal: Journal,
    lessons: list[TrainingExample],
    choices: Choices,
    jobs: int | None,
    progress: Progress | None,
) -> "tuple[Fitted, list[TrainingExample], list[str]]":
    """The model, the lessons with `aside` decided afresh, and the folders held back."""
    from nbspam.training import corpus, fitting, label_noise, periods

    names = {lesson.label for lesson in lessons}
    if len(names) < 2 or (SPAM not in names and choices.max_ham_loss):
        raise BadDataError(
            f"{journal.path} holds {'only ' + ', '.join(sorted(names)) if names else 'no mail'}, "
            "which is too little to fit",
            "teach it both spam and ham with nbspam learn",
        )
    matrix = corpus.from_journal(journal, lessons, choices.refine, jobs, progress)
    held_back = []
    if any(implicit := [bool(lesson.implicit) for lesson in lessons]):
        doubts = label_noise.find(matrix, implicit, [each.source * each.filed for each in lessons])
        decided = zip(lessons, doubts.excluded.tolist(), strict=True)
        lessons, held_back = (
            [each._replace(excluded=excluded) for each, excluded in decided],
            doubts.folders,
        )
    counted = [lesson for lesson in lessons if not lesson.excluded]
    if len(counted) < len(lessons):
        del matrix
        matrix = corpus.from_journal(journal, counted, choices.refine, jobs, None)
    fitted = fitting.fit(matrix, journal.tokenizer, choices, jobs)
    fitted.notes.extend(periods.advice_on(matrix).notes)
    syncing.correct(fitted.model, journal, counted)
    return fitted, lessons, held_back


def _install(
    path: str,
    fitted: "Fitted",
    snapshot: Journal,
    kept: list[TrainingExample],
    held_back: list[str],
    expired: list[TrainingExample],
) -> tuple[int, str | None]:
    """Apply what was taught during the fit, and save. Returns how many expired, and the backup."""
    model = fitted.model
    with writing.locked(path) as draft:
        old = _model_if_any(path)
        with journal_files.for_writing(path, old, model.tokenizer) as journal:
            if any(
                journal.get(name) != snapshot.get(name) for name in ("id", "training", "choices")
            ):
                raise TryAgainError(
                    f"{path} was trained anew or pruned during the refit", "refit again"
                )
            in_force = {lesson.row_id for lesson in journal.examples()}
            # The journal has erased what was forgotten meanwhile, and the snapshot has not.
            ended = [each for each in kept if each.row_id not in in_force and not each.excluded]
            seen = {each.row_id for each in kept + expired}
            begun = [each for each in journal.examples(COUNTED) if each.row_id not in seen]
            syncing.count(model, journal, begun, +1)
            syncing.count(model, snapshot, ended, -1)
            syncing.correct(model, journal, begun)
            _check_as_ready(path, old, model)
            # A model that a killed `forget` left behind must not live on as the backup.
            is_stale = old and old.journal.revision != journal.revision
            is_kept = os.path.exists(path) and not (is_stale and journal.get("needs_vacuum"))
            backup = reading.backup_path(path, "refit") if is_kept else None
            taught_meanwhile = journal.last_entry - snapshot.last_entry
            dropped = [lesson for lesson in expired if lesson.row_id in in_force]
            journal.erase(dropped)
            journal.set_excluded({each.row_id: bool(each.excluded) for each in kept}, held_back)
            journal.set(look_wrong=fitted.look_wrong)
            model.journal = syncing.place_in(journal, journal.last_entry - taught_meanwhile)
            model.sender_rules = journal.sender_rules
            journal_files.save(model, journal, draft, backup)
            journal.compact()
    return len(dropped), backup


def _check_as_ready(path: str, old: Model | None, new: Model) -> None:
    if old and can_judge(old.counts.messages) and not can_judge(new.counts.messages):
        raise BadDataError(
            f"{path} is ready, and a refit would not be: its journal has fewer than "
            f"{LEAST_MESSAGES} messages of a label",
            "it is left as it was, so teach it more",
        )
