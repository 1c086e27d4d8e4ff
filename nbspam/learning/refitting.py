"""Fit a model again from its journal, while other processes go on changing that journal.

The fit works on a private copy of the journal, and holds no lock. It is then installed under the
lock, with the changes that were made meanwhile. If those are too many, it is done again.
"""

import os
import time
from collections import defaultdict
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from nbspam.errors import BadDataError, TryAgainError, UsageError
from nbspam.labels import SPAM
from nbspam.learning import refit_schedule, syncing
from nbspam.learning.editing import editing
from nbspam.learning.open_model import OpenModel
from nbspam.model.model import Choices, Model
from nbspam.model.readiness import ENOUGH_MESSAGES, LEAST_MESSAGES, can_judge, is_refit_due
from nbspam.store import journal_files, reading, replacing, writing
from nbspam.store.journal import COUNTED, Journal
from nbspam.store.model_file import DamagedModelError
from nbspam.store.records import TrainingExample
from nbspam.training.options import check_choices
from nbspam.util.grouping import Progress
from nbspam.util.times import DAY

# A refit that is not due should not wait for numpy, so `_fit` imports the training code itself.
if TYPE_CHECKING:
    from nbspam.training.fitting import Fitted

# After this many fits have been overtaken, the next holds the writers' lock from its start.
_ATTEMPTS_WITHOUT_LOCK = 2


class Request(NamedTuple):
    """What the user asks of a refit. None keeps the choice that the model was made with."""

    expire: float | None = None  # first drop the examples that are older than this many days
    k: float | None = None
    refine: bool | None = None
    ham_cutoff: float | None = None
    spam_cutoff: float | None = None
    max_ham_loss: float | None = None

    def applied_to(self, choices: Choices) -> Choices:
        """Return the earlier choices with the new ones in their place."""
        if self.k is not None:
            choices = choices._replace(k=self.k)
        if self.refine is not None:
            choices = choices._replace(refine=self.refine)
        return choices.with_cutoffs(self.ham_cutoff, self.spam_cutoff, self.max_ham_loss)

    def sets_only_cutoffs(self) -> bool:
        """Return whether it gives a cut-off, and nothing that needs the training examples."""
        return self != Request() and self._replace(ham_cutoff=None, spam_cutoff=None) == Request()


class Fit(NamedTuple):
    """A fit of a journal's examples, which is not yet installed."""

    fitted: "Fitted"
    examples: list[TrainingExample]  # those that were kept, with `excluded` decided afresh
    held_back: list[str]  # the folders that were excluded as a whole
    too_old: list[TrainingExample]
    had_strayed: bool = False  # whether the old model held examples that its journal lacked


class Installed(NamedTuple):
    """A fit that has replaced the saved model."""

    fit: Fit
    expired: int  # how many examples were dropped from the journal
    backup: str | None  # where the old model is kept


def refit(path: str, request: Request, jobs: int | None, progress: Progress | None) -> Installed:
    """Fit the model at `path` again from its journal, and save it."""
    _check(request)
    for attempt in range(_ATTEMPTS_WITHOUT_LOCK + 1):
        lock_first = attempt == _ATTEMPTS_WITHOUT_LOCK
        if installed := _attempt(path, request, lock_first, jobs, progress):
            writing.remove(refit_schedule.start_marker(path))
            return installed
        progress = None  # it has already counted every message
    # `sort` writes to the journal without the model's lock.
    raise TryAgainError(f"the journal of {path} kept changing during the refit", "refit again")


def refit_if_due(
    path: str, request: Request, jobs: int | None, progress: Progress | None
) -> Installed | None:
    """Refit if that is due. Return None if it is not, or if another process is doing it."""
    _check(request)
    if not os.path.exists(path):
        return refit(path, request, jobs, progress)
    installed = None
    while True:
        with ExitStack() as stack:
            try:
                stack.enter_context(refit_schedule.lock(path))
            except TryAgainError:
                return installed
            last_seen = _last_row_id_unless_due(path, request)
            if last_seen is None:
                installed = refit(path, request, jobs, progress)
                last_seen = installed.fit.fitted.model.journal.last_row_id
                progress = None
            writing.remove(refit_schedule.start_marker(path))
        # While we held the lock, other writers left any refit to us. So look again if they have
        # changed the journal since we last saw it, as an undo just after the install would.
        with journal_files.open_journal(path) as journal:
            if journal.last_row_id == last_seen:
                return installed


def set_cutoffs(path: str, request: Request) -> Model:
    """Save new cut-offs in a model that has no journal, and so cannot be refitted."""
    with editing(OpenModel, path) as opened:
        model = opened.model
        model.cutoffs = model.cutoffs.overridden(request.ham_cutoff, request.spam_cutoff)
        model.choices = request.applied_to(model.choices)
        opened.note_change()
    return model


def _check(request: Request) -> None:
    if request.expire is not None and not request.expire >= 0:  # this also refuses NaN
        raise UsageError(f"--expire cannot be {request.expire}", "give a number of days, 0 or more")


def _last_row_id_unless_due(path: str, request: Request) -> int | None:
    """Return None if a refit is due, and else how far the journal had got when it was not."""
    model = _model_if_any(path)
    if not model:
        return None
    with journal_files.open_journal(path, model) as journal:
        last_row_id = journal.last_row_id
        has_new_choices = request.applied_to(journal.choices) != journal.choices
        return None if has_new_choices or refit_schedule.is_due(model, journal) else last_row_id


def _attempt(
    path: str, request: Request, lock_first: bool, jobs: int | None, progress: Progress | None
) -> Installed | None:
    """Fit and install once. Return None if the journal changed too much in the meantime."""
    with ExitStack() as stack:
        draft = stack.enter_context(writing.locked_model(path)) if lock_first else None
        old = _model_if_any(path)
        snapshot = stack.enter_context(journal_files.open_journal(path, old, private=True))
        had_strayed = bool(old and journal_files.has_strayed(old, snapshot))
        del old  # to free its memory for the fit
        fit = _fit(snapshot, request, jobs, progress)._replace(had_strayed=had_strayed)
        draft = draft or stack.enter_context(writing.locked_model(path))
        return _install(path, draft, fit, snapshot)


def _model_if_any(path: str) -> Model | None:
    """Return the saved model, or None if it is lost or damaged but its journal can restore it."""
    has_journal = os.path.exists(reading.journal_path(path))
    if has_journal and not os.path.exists(path):
        return None
    try:
        return reading.load(path)
    except DamagedModelError:
        if has_journal and replacing.was_a_model(path):
            return None
        raise


def _fit(journal: Journal, request: Request, jobs: int | None, progress: Progress | None) -> Fit:
    """Fit a model to a journal's examples, less those that are too old or look like label noise."""
    from nbspam.training import corpus, corroboration, fitting, label_noise, periods

    choices = request.applied_to(journal.choices)
    check_choices(choices)
    examples, too_old = _split_by_age(journal.examples(), request.expire)
    examples, unsupported = corroboration.split_off_unsupported(journal, examples, jobs)
    labels = sorted({example.label for example in examples})
    if len(labels) < 2 or (SPAM not in labels and choices.max_ham_loss):
        held = f"only {', '.join(labels)}" if labels else "no mail"
        raise BadDataError(
            f"{journal.path} holds {held}, which is too little to fit",
            "teach it both spam and ham with nbspam learn",
        )
    matrix = corpus.from_journal(journal, examples, choices.refine, jobs, progress)
    held_back = []
    is_implicit = [bool(example.implicit) for example in examples]
    if any(is_implicit):
        folders = [example.source if example.filed else "" for example in examples]
        noise = label_noise.find(matrix, is_implicit, folders)
        held_back = noise.folders
        examples = [
            example._replace(excluded=excluded)
            for example, excluded in zip(examples, noise.excluded.tolist(), strict=True)
        ]
    counted = [example for example in examples if not example.excluded]
    if len(counted) < len(examples):
        del matrix  # to free its memory before the next is built
        matrix = corpus.from_journal(journal, counted, choices.refine, jobs, None)
    fitted = fitting.fit(matrix, journal.tokenizer, choices, jobs)
    fitted.notes.extend(periods.advice_on(matrix).notes)
    syncing.add_corrections(fitted.model, journal, counted)
    return Fit(fitted, examples + unsupported, held_back, too_old)


def _split_by_age(
    examples: list[TrainingExample], days: float | None
) -> tuple[list[TrainingExample], list[TrainingExample]]:
    """Return the examples to keep, and those older than `days`. Each label keeps enough."""
    if days is None:
        return examples, []
    oldest_kept = time.time() - days * DAY
    by_label = defaultdict(list)
    for example in examples:
        by_label[example.label].append((_date_for_expiry(example), example))
    expired_ids = set()
    for dated in by_label.values():
        kept: set[bytes] = set()  # identities, so that a message's copies count once
        for date, example in sorted(dated, reverse=True):
            if date >= oldest_kept or len(kept) < ENOUGH_MESSAGES:
                kept.add(example.identity)
            elif example.identity not in kept:
                expired_ids.add(example.row_id)
    return (
        [example for example in examples if example.row_id not in expired_ids],
        [example for example in examples if example.row_id in expired_ids],
    )


def _date_for_expiry(example: TrainingExample) -> float:
    """Return when a message was sent, or for a correction when it was learned."""
    is_correction = example.relabelled or example.verdict not in (None, example.label)
    sent = None if is_correction else example.summary.sent()
    # Spam may claim a date in the future.
    return min(sent.timestamp(), example.time) if sent else example.time


def _install(path: str, draft: writing.Draft, fit: Fit, snapshot: Journal) -> Installed | None:
    """Add what was learned since `snapshot` to the fit, and save it. None if it is out of date."""
    model, old = fit.fitted.model, _model_if_any(path)
    with journal_files.for_writing(path, old, model.tokenizer) as journal:
        in_force = {example.row_id for example in journal.examples()}
        seen = {example.row_id for example in fit.examples + fit.too_old}
        added = [example for example in journal.examples(COUNTED) if example.row_id not in seen]
        removed = [
            example
            for example in fit.examples
            if example.row_id not in in_force and not example.excluded
        ]
        if _is_out_of_date(snapshot, journal, added, removed):
            return None
        syncing.count(model, journal, added, copies=+1)
        syncing.count(model, snapshot, removed, copies=-1)
        syncing.add_corrections(model, journal, added)
        _check_is_still_ready(path, old, model)

        # A killed `forget` may have left its message in the old model. If so, drop that.
        is_behind = old and old.journal.revision != journal.revision
        may_hold_forgotten = is_behind and journal.get("needs_vacuum")
        backup = None
        if os.path.exists(path) and not may_hold_forgotten:
            backup = reading.backup_path(path, "refit")

        changes_since_snapshot = journal.last_row_id - snapshot.last_row_id
        expired = [example for example in fit.too_old if example.row_id in in_force]
        journal.erase(expired)
        excluded = {example.row_id: bool(example.excluded) for example in fit.examples}
        journal.set_excluded(excluded, fit.held_back)
        journal.set(look_wrong=fit.fitted.look_wrong)
        # The refit's own changes do not count towards the next refit, but the others do.
        model.journal = journal.place(journal.last_row_id - changes_since_snapshot)
        model.sender_rules = journal.sender_rules
        journal_files.save(model, journal, draft, backup, with_joblib=True)
        journal.compact()
    return Installed(fit, len(expired), backup)


def _is_out_of_date(
    snapshot: Journal,
    journal: Journal,
    added: list[TrainingExample],
    removed: list[TrainingExample],
) -> bool:
    """Return whether the journal has moved too far from the snapshot for its fit to be used.

    The counts can be brought up to date exactly, but the SVM weights and the calibration cannot.
    """
    if any(journal.get(name) != snapshot.get(name) for name in ("id", "training", "choices")):
        return True  # the model has been trained again, or its options have changed
    # Relabelling keeps the old row. A row that is gone was undone or forgotten, and must leave
    # nothing in the fit.
    if any(not journal.examples("entry = ?", [example.row_id]) for example in removed):
        return True
    changed = added + removed
    changed_spam = sum(1 for example in changed if example.label == SPAM)
    return is_refit_due(journal.messages(), len(changed), changed_spam, was_fitted=True)


def _check_is_still_ready(path: str, old: Model | None, new: Model) -> None:
    if old and can_judge(old.counts.messages) and not can_judge(new.counts.messages):
        raise BadDataError(
            f"{path} gives verdicts now, but after a refit it would not: its journal has fewer "
            f"than {LEAST_MESSAGES} messages of a label",
            "it is left as it was, so teach it more",
        )
