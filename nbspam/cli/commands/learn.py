"""`nbspam learn`."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import click

import nbspam
from nbspam.api import teaching
from nbspam.cli import corrections, options, output, render
from nbspam.cli.labelling import LabelledCommand
from nbspam.errors import BadDataError, MissingInputError, NbspamError, UsageError
from nbspam.labels import HAM, SPAM
from nbspam.sources import Item, ReadLog
from nbspam.store import pairing, reading

# So many relabelled at once may well be a folder that was named by mistake.
_MANY_MOVED = 10
_STILL_DUE = "A refit is due. If nbspam info goes on saying so, run nbspam refit."


@click.command("learn", cls=LabelledCommand)
@options.labelled_mail
@click.option("--undo", is_flag=True, help="Take back the last learn that changed anything.")
@click.option("--create", is_flag=True, help="Allow a second model, or a new label beside spam.")
@click.option("--no-refit", is_flag=True, envvar="NBSPAM_NO_REFIT", help="Start no refit, if due.")
@corrections.shared_options
def command(
    inputs: nbspam.Inputs,
    undo: bool,
    create: bool,
    no_refit: bool,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
    form: render.Form,
) -> None:
    """Add messages to a saved model, or start one.

    Learning a message again changes nothing, and learning it under another label moves it.
    --spam or --ham with no PATH reads standard input, and an id from `audit` or `review` may
    stand for a PATH. If a refit is then due, it is made too.

    \b
    Example:
      nbspam learn --spam < missed.eml
      nbspam learn --ham wanted/*
    """
    if not undo:
        changed = _learn(inputs, create, model, config, users, user, form)
    elif corrections.names_mail(inputs):
        raise UsageError("--undo takes back a whole run", "name no mail")
    elif users or user:
        raise UsageError("a user's layer keeps no runs to take back", "use forget, or learn again")
    else:
        changed = _undo(corrections.every_model(model, config), form)
    for path, classifier in changed.items():
        if classifier.refit_due:
            output.notes([_STILL_DUE] if no_refit else _refit(path))


def _learn(
    inputs: nbspam.Inputs,
    create: bool,
    model: str | None,
    config: str | None,
    users: str | None,
    user: str | None,
    form: render.Form,
) -> dict[str, nbspam.Classifier]:
    mail, ids = corrections.split_off_ids(inputs, user)
    path, by, log = reading.model_path(model), corrections.teacher(), ReadLog()
    holders = {each: _models_with(each, label, model, config) for label, each in ids}
    is_new = bool(mail) and not (os.path.exists(path) or pairing.is_there(path))
    if is_new and model and not create and user is None:
        _check_is_only_model(path)
    # Whether a table's 0 and 1 are ham and spam depends on the labels that the model has.
    needs_labels = mail and mail.paths and os.path.exists(path)
    known = list(reading.load(path).counts.messages) if needs_labels else []
    items = corrections.opened(mail, log, True, known)
    paths = [path] * bool(mail) + [each for found in holders.values() for each in found]
    tally = {"learned": 0, "moved": 0, "known": 0}
    bar = output.progress("Reading mail", total=lambda: mail.total(True) if mail else 0)
    with corrections.editing(paths, True, users, user) as editors, ExitStack() as stack:
        progress, started = stack.enter_context(bar), time.time()
        journals = [each.journal for each in editors.values() if each.journal]
        for journal in journals:
            stack.enter_context(journal.undoable(started))
        for label, message_id in ids:
            outcomes = []
            for holder in holders[message_id]:
                next(_checked([Item(message_id, label, b"")], editors[holder], create))
                outcomes.append(editors[holder].learn_id(message_id, label, by))
            tally[next((each for each in outcomes if each != "known"), "known")] += 1
        if mail:
            classifier = editors[os.path.realpath(path)]
            for outcome in classifier.learn_items(_checked(items, classifier, create), by):
                tally[outcome] += 1
                progress(1)
    notes = log.notes() + [note for each in editors.values() for note in each.notes]
    if is_new and os.path.exists(path):
        notes.append(f"Started a new model at {path}.")
    if tally["moved"] >= _MANY_MOVED:
        way_back = "nbspam learn --undo" + f" -m {model}" * bool(model)
        notes.append(
            f"{tally['moved']:,} messages had another label until now."
            + f" If that was a mistake: {way_back}" * bool(journals)
        )
    corrections.show(tally, form, dict.fromkeys(notes))
    return editors


def _models_with(message_id: str, label: str, model: str | None, config: str | None) -> list[str]:
    """The real path of each model whose journal has an id, or else of one that will say so."""
    if not label:
        raise UsageError(f"{message_id} needs a label", "put --spam or --ham before it")
    paths, found = corrections.every_model(model, config), []
    reading.check_exists(paths[0])
    for path in filter(pairing.is_there, paths if len(paths) > 1 else []):
        with pairing.open_journal(path) as journal:
            if teaching.record_with_id(journal, message_id):
                found.append(path)
    return sorted(set(map(os.path.realpath, found or paths[:1])))


def _check_is_only_model(path: str) -> None:
    """A mistyped -m would start a model that nothing filters with."""
    from glob import escape, glob

    near = sorted(glob(os.path.join(escape(os.path.dirname(path)), "*")), key=len)
    for other in [reading.model_path(), *near]:
        if reading.starts_as_model(other) and os.path.realpath(other) != os.path.realpath(path):
            raise MissingInputError(
                f"there is no model at {path}, but there is one at {other}",
                "correct -m, or add --create to start another",
            )


def _checked(items: Iterable[Item], classifier: nbspam.Classifier, create: bool) -> Iterator[Item]:
    """Refuse a label that a spam filter does not have."""
    messages = classifier.model.counts.messages
    is_closed = messages.get(SPAM) and not (create or classifier.layer)
    for item in items:
        if is_closed and item.label not in (*messages, HAM):
            raise BadDataError(
                f"the model has no label {item.label!r}, and takes all but spam for wanted mail",
                "give spam with --spam, or add --create to make that label",
            )
        yield item


def _undo(paths: list[str], form: render.Form) -> dict[str, nbspam.Classifier]:
    """One run may have taught several accounts' models."""
    with corrections.editing(paths) as editors:
        if not (journals := {path: it.journal for path, it in editors.items() if it.journal}):
            raise pairing.no_journal(paths[0])
        if not (started := max(journal.last_run() for journal in journals.values())):
            raise UsageError(
                "no run of learn is left to take back", "to correct a message, learn or forget it"
            )
        changed = {path: editors[path] for path in journals if journals[path].last_run() == started}
        undone = {
            identity: outcome
            for path, classifier in changed.items()
            for identity, outcome in teaching.undo(classifier.model, journals[path]).items()
        }
    outcomes = list(undone.values())
    tally = {outcome: outcomes.count(outcome) for outcome in ("removed", "restored")}
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(started))
    corrections.show(tally, form, [f"Took back the learn of {when}."])
    return changed


def _refit(path: str) -> list[str]:
    """A person can wait for it, and see what it finds. A mail server's hook cannot."""
    from nbspam.api import refitting

    try:
        if not (sys.stderr and sys.stderr.isatty()):
            is_started = refitting.refit_in_background(path)
            return ["A refit is due, and goes on in the background." if is_started else _STILL_DUE]
        output.notes(["A refit is due. What you taught is saved, so you may stop it with Ctrl-C."])
        done = refitting.refit(path, if_due=True)
    except (NbspamError, OSError) as error:
        return [f"The model was not refitted: {error}."]
    return ["Refitted.", *done.notes] if done else [_STILL_DUE]
