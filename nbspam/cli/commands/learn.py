"""`nbspam learn`."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from glob import escape, glob

import click

import nbspam
from nbspam.api.classifier import Classifier
from nbspam.cli import options
from nbspam.cli.feedback_targets import (
    Targets,
    learned_by,
    split_off_ids,
    start_reading,
    target_options,
)
from nbspam.cli.options import LabelledCommand, flag
from nbspam.cli.output import render, terminal
from nbspam.errors import BadDataError, MissingInputError, NbspamError, UsageError
from nbspam.labels import HAM, SPAM
from nbspam.learning import feedback, refit_schedule
from nbspam.sources.inputs import Inputs
from nbspam.sources.scan import Item, Scan
from nbspam.store import journal_files, reading
from nbspam.store.records import Outcome
from nbspam.util.times import local_time
from nbspam.util.wording import counted

# If this many messages change their label at once, a folder may have been named by mistake.
_MANY_MOVED = 10


_STILL_DUE = "A refit is due. If nbspam info goes on saying so, run nbspam refit."


@click.command(cls=LabelledCommand)
@options.labelled_mail
@flag("--undo", "Take back the last learn that changed anything.")
@flag("--create", "Allow a second model, or a new label beside spam.")
@flag("--no-refit", "Do not start a refit, even if one is due.", envvar="NBSPAM_NO_REFIT")
@target_options
def learn(
    inputs: Inputs,
    undo: bool,
    create: bool,
    no_refit: bool,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
) -> None:
    """Add messages to a saved model, or start one.

    Learning a message again changes nothing, and learning it under another label moves it.
    --spam or --ham with no PATH reads standard input, and an id from `audit` or `review` may
    stand for a PATH. If a refit is then due, this starts it.

    \b
    Example:
      nbspam learn --spam < missed.eml
      nbspam learn --ham wanted/*
    """
    targets = Targets(model, config, users, user)
    if undo and inputs.names_mail():
        raise UsageError("--undo takes back a whole run", "name no mail")
    if undo and (users or user):
        raise UsageError(
            "--undo does not work on a user's corrections", "use forget, or learn again"
        )
    changed = _undo(targets) if undo else _learn(inputs, create, targets)
    for path, classifier in changed.items():
        if classifier.refit_due:
            terminal.notes([_STILL_DUE] if no_refit else _refit(path))


def _learn(inputs: Inputs, create: bool, targets: Targets) -> dict[str, Classifier]:
    """Learn the mail and the ids, as one run. Return the classifiers that were edited, by path."""
    mail, ids = split_off_ids(inputs, targets)
    for label, message_id in ids:
        if not label:
            raise UsageError(f"{message_id} needs a label", "put --spam or --ham before it")
    # Mail goes to one model, but an id goes to every model whose journal has it.
    paths_by_id = {message_id: targets.with_id(message_id) for _, message_id in ids}
    all_paths = [path for paths in paths_by_id.values() for path in paths]
    path, by = reading.model_path(targets.model), learned_by()
    if mail:
        all_paths.append(path)
    is_new = bool(mail) and not (os.path.exists(path) or journal_files.is_there(path))
    if is_new and targets.model and not create and targets.user is None:
        _check_is_only_model(path)

    # Whether a table's 0 and 1 mean ham and spam depends on the labels that the model has.
    old = reading.load_if_there(path) if mail and mail.paths else None
    known_labels = list(old.counts.messages) if old else []
    scan = Scan(need_labels=True, known_labels=known_labels, allow_empty=True)
    items = start_reading(mail, scan)
    tally = {"learned": 0, "moved": 0, "known": 0}
    with targets.editing(all_paths, create=True) as classifiers, ExitStack() as stack:
        journals = [classifier.journal for classifier in classifiers.values() if classifier.journal]
        started = time.time()
        for journal in journals:
            stack.enter_context(journal.undoable(started))
        for label, message_id in ids:
            real_paths = {os.path.realpath(holder) for holder in paths_by_id[message_id]}
            holders = [classifiers[real_path] for real_path in sorted(real_paths)]
            tally[_learn_id(holders, message_id, label, by, create)] += 1
        if mail:
            classifier = classifiers[os.path.realpath(path)]
            progress = stack.enter_context(terminal.progress("Reading mail", mail.total))
            items = _with_checked_labels(items, _allowed_labels(classifier, create))
            for outcome in feedback.learn_items(classifier, items, by):
                tally[outcome] += 1
                progress(1)

    notes = scan.notes() + [note for edited in classifiers.values() for note in edited.notes]
    if is_new and os.path.exists(path):
        notes.append(f"Started a new model at {path}.")
    if tally["moved"] >= _MANY_MOVED:
        note = f"{tally['moved']:,} messages had another label until now."
        if journals:
            model_option = f" -m {targets.model}" if targets.model else ""
            note += f" If that was a mistake: nbspam learn --undo{model_option}"
        notes.append(note)
    render.show(tally, counted(tally))
    terminal.notes(dict.fromkeys(notes))  # each note once
    return classifiers


def _learn_id(
    classifiers: list[Classifier], message_id: str, label: str, by: str, create: bool
) -> Outcome:
    """Learn an id in each model. The outcome is "known" only if it was known to them all."""
    outcomes = []
    for classifier in classifiers:
        _check_label(label, _allowed_labels(classifier, create))
        outcomes.append(classifier.learn_id(message_id, label, by))
    return next((outcome for outcome in outcomes if outcome != "known"), "known")


def _check_is_only_model(path: str) -> None:
    """Refuse to start a model beside another: a mistyped -m would teach one that nothing uses."""
    neighbours = sorted(glob(os.path.join(escape(os.path.dirname(path)), "*")), key=len)
    for other in [reading.model_path(), *neighbours]:
        if reading.starts_as_model(other) and os.path.realpath(other) != os.path.realpath(path):
            raise MissingInputError(
                f"there is no model at {path}, but there is one at {other}",
                "correct -m, or add --create to start another",
            )


def _allowed_labels(classifier: Classifier, create: bool) -> set[str] | None:
    """Return the labels that may be learned, or None for any. A spam filter takes no new one."""
    messages = classifier.model.counts.messages
    if create or classifier.user_corrections or not messages.get(SPAM):
        return None
    return {*messages, HAM}


def _check_label(label: str, allowed: set[str] | None) -> None:
    if allowed is not None and label not in allowed:
        raise BadDataError(
            f"the model has no label {label!r}, and takes all but spam for wanted mail",
            "give spam with --spam, or add --create to make that label",
        )


def _with_checked_labels(items: Iterable[Item], allowed: set[str] | None) -> Iterator[Item]:
    for item in items:
        _check_label(item.label, allowed)
        yield item


def _undo(targets: Targets) -> dict[str, Classifier]:
    """Take back the last run, in every model that it changed. Return those, by path."""
    paths = targets.paths()
    changed = {}
    outcomes: dict[bytes, str] = {}  # by identity, so that a message in two models counts once
    with targets.editing(paths) as classifiers:
        journals = {path: one.journal for path, one in classifiers.items() if one.journal}
        if not journals:
            raise journal_files.no_journal(paths[0])
        started = max(journal.last_run() for journal in journals.values())
        if not started:
            raise UsageError(
                "no run of learn is left to take back", "to correct a message, learn or forget it"
            )
        for path, journal in journals.items():
            if journal.last_run() == started:
                changed[path] = classifiers[path]
                outcomes |= feedback.undo(classifiers[path].model, journal)
    tally = {"removed": 0, "restored": 0}
    for outcome in outcomes.values():
        tally[outcome] += 1
    render.show(tally, counted(tally))
    terminal.notes([f"Took back the learn of {local_time(started)}."])
    return changed


def _refit(path: str) -> list[str]:
    """Refit now at a terminal, and else in the background, since a hook must not wait for it.

    The result is the notes to print.
    """
    try:
        if not (sys.stderr and sys.stderr.isatty()):
            is_running = refit_schedule.refit_in_background(path)
            return ["A refit is due, and goes on in the background." if is_running else _STILL_DUE]
        terminal.notes(
            ["A refit is due. What you taught is saved, so you may stop it with Ctrl-C."]
        )
        result = nbspam.refit(path, if_due=True)
    except (NbspamError, OSError) as error:
        return [f"The model was not refitted: {error}."]
    return ["Refitted.", *result.notes] if result else [_STILL_DUE]
