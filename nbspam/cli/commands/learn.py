"""`nbspam learn` and `forget`."""

import os
import pwd
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from glob import escape, glob
from itertools import chain, islice
from typing import Any, NamedTuple

import click

from nbspam.api.classifier import Classifier, edit, edit_user
from nbspam.cli import options
from nbspam.cli.options import LabelledCommand, flag
from nbspam.cli.output import render, terminal
from nbspam.errors import BadDataError, MissingInputError, NbspamError, UsageError
from nbspam.labels import HAM, SPAM
from nbspam.learning import feedback
from nbspam.mail.identity import is_id
from nbspam.sources import StrPath
from nbspam.sources.inputs import Inputs
from nbspam.sources.scan import Item, Scan
from nbspam.store import journal_files, judged, reading, user_corrections
from nbspam.util.times import local_time
from nbspam.util.wording import counted

# So many relabelled at once may well be a folder that was named by mistake.
_MANY_MOVED = 10

_STILL_DUE = "A refit is due. If nbspam info goes on saying so, run nbspam refit."


_shared_options = options.stack(options.model, options.config, options.user, options.json)


class Models(NamedTuple):
    """The options that say which models a command is about."""

    model: str | None
    config: str | None
    users: str | None = None
    user: str | None = None

    def paths(self) -> list[str]:
        """The one that -m names, or else each account's and the usual one, as far as they exist."""
        usual = reading.model_path(self.model)
        if self.model or self.user:
            return [usual]
        from nbspam.accounts import config

        paths = dict.fromkeys([*config.load(self.config).models, usual])
        return list(filter(os.path.exists, paths)) or [usual]

    def with_id(self, message_id: str) -> list[str]:
        """The models whose journals have an id, or else one that will say that it has not."""
        reading.check_exists((paths := self.paths())[0])
        others = journal_files.journals(paths if len(paths) > 1 else [])
        return [path for path, it in others if judged.with_id(it, message_id)] or paths[:1]

    @contextmanager
    def editing(
        self, paths: Iterable[str], create: bool = False
    ) -> Iterator[dict[str, Classifier]]:
        """Lock each model, and give them by real path. One order for all runs means no deadlock."""
        typed = {os.path.realpath(path): path for path in paths}
        is_users = (self.users, self.user) != (None, None)
        with ExitStack() as stack:
            yield {
                real: stack.enter_context(
                    edit_user(self.users, self.user, path) if is_users else edit(path, create)
                )
                for real, path in sorted(typed.items())
            }


@click.command(cls=LabelledCommand)
@options.labelled_mail
@flag("--undo", "Take back the last learn that changed anything.")
@flag("--create", "Allow a second model, or a new label beside spam.")
@flag("--no-refit", "Start no refit, if due.", envvar="NBSPAM_NO_REFIT")
@_shared_options
def learn(inputs: Inputs, undo: bool, create: bool, no_refit: bool, **which: Any) -> None:
    """Add messages to a saved model, or start one.

    Learning a message again changes nothing, and learning it under another label moves it.
    --spam or --ham with no PATH reads standard input, and an id from `audit` or `review` may
    stand for a PATH. If a refit is then due, it is made too.

    \b
    Example:
      nbspam learn --spam < missed.eml
      nbspam learn --ham wanted/*
    """
    models = Models(**which)
    if undo and inputs.names_mail():
        raise UsageError("--undo takes back a whole run", "name no mail")
    if undo and (models.users or models.user):
        raise UsageError("a user's layer keeps no runs to take back", "use forget, or learn again")
    for path, classifier in (_undo(models) if undo else _learn(inputs, create, models)).items():
        if classifier.refit_due:
            terminal.notes([_STILL_DUE] if no_refit else _refit(path))


def _learn(inputs: Inputs, create: bool, models: Models) -> dict[str, Classifier]:
    mail, ids = _split_off_ids(inputs, models)
    for label, message_id in ids:
        if not label:
            raise UsageError(f"{message_id} needs a label", "put --spam or --ham before it")
    holders = {message_id: models.with_id(message_id) for _, message_id in ids}
    path, by = reading.model_path(models.model), _teacher()
    is_new = bool(mail) and not (os.path.exists(path) or journal_files.is_there(path))
    if is_new and models.model and not create and models.user is None:
        _check_is_only_model(path)
    # Whether a table's 0 and 1 are ham and spam depends on the labels that the model has.
    old = reading.load_if_there(path) if mail and mail.paths else None
    scan = Scan(True, list(old.counts.messages) if old else [], allow_empty=True)
    items, tally = _opened(mail, scan), {"learned": 0, "moved": 0, "known": 0}
    paths = [path] * bool(mail) + [each for found in holders.values() for each in found]
    with models.editing(paths, create=True) as editors, ExitStack() as stack:
        journals, started = [it.journal for it in editors.values() if it.journal], time.time()
        for journal in journals:
            stack.enter_context(journal.undoable(started))
        for label, message_id in ids:
            outcomes = []
            for holder in set(map(os.path.realpath, holders[message_id])):
                next(_checked([Item(message_id, label, b"")], editors[holder], create))
                outcomes.append(editors[holder].learn_id(message_id, label, by))
            tally[next((each for each in outcomes if each != "known"), "known")] += 1
        if mail:
            classifier = editors[os.path.realpath(path)]
            progress = stack.enter_context(terminal.progress("Reading mail", mail.total))
            for outcome in feedback.learn_items(
                classifier, _checked(items, classifier, create), by
            ):
                tally[outcome] += 1
                progress(1)
    notes = scan.notes() + [note for each in editors.values() for note in each.notes]
    if is_new and os.path.exists(path):
        notes.append(f"Started a new model at {path}.")
    if tally["moved"] >= _MANY_MOVED:
        way_back = "nbspam learn --undo" + f" -m {models.model}" * bool(models.model)
        notes.append(
            f"{tally['moved']:,} messages had another label until now."
            + f" If that was a mistake: {way_back}" * bool(journals)
        )
    render.show(tally, counted(tally))
    terminal.notes(dict.fromkeys(notes))
    return editors


def _check_is_only_model(path: str) -> None:
    """Refuse to start a model beside another: a mistyped -m would teach one that nothing uses."""
    near = sorted(glob(os.path.join(escape(os.path.dirname(path)), "*")), key=len)
    for other in [reading.model_path(), *near]:
        if reading.starts_as_model(other) and os.path.realpath(other) != os.path.realpath(path):
            raise MissingInputError(
                f"there is no model at {path}, but there is one at {other}",
                "correct -m, or add --create to start another",
            )


def _checked(items: Iterable[Item], classifier: Classifier, create: bool) -> Iterator[Item]:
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


def _undo(models: Models) -> dict[str, Classifier]:
    """Take back the last run, which may have taught several accounts' models."""
    with models.editing(paths := models.paths()) as editors:
        if not (journals := {path: it.journal for path, it in editors.items() if it.journal}):
            raise journal_files.no_journal(paths[0])
        if not (started := max(journal.last_run() for journal in journals.values())):
            raise UsageError(
                "no run of learn is left to take back", "to correct a message, learn or forget it"
            )
        changed = {path: editors[path] for path in journals if journals[path].last_run() == started}
        undone = {
            identity: outcome
            for path, classifier in changed.items()
            for identity, outcome in feedback.undo(classifier.model, journals[path]).items()
        }
    outcomes = list(undone.values())
    tally = {outcome: outcomes.count(outcome) for outcome in ("removed", "restored")}
    render.show(tally, counted(tally))
    terminal.notes([f"Took back the learn of {local_time(started)}."])
    return changed


def _refit(path: str) -> list[str]:
    """Refit now if a person can wait and see what it finds. A mail server's hook cannot."""
    from nbspam.api import refitting

    try:
        if not (sys.stderr and sys.stderr.isatty()):
            is_started = refitting.refit_in_background(path)
            return ["A refit is due, and goes on in the background." if is_started else _STILL_DUE]
        terminal.notes(
            ["A refit is due. What you taught is saved, so you may stop it with Ctrl-C."]
        )
        done = refitting.refit(path, if_due=True)
    except (NbspamError, OSError) as error:
        return [f"The model was not refitted: {error}."]
    return ["Refitted.", *done.notes] if done else [_STILL_DUE]


@click.command()
@options.mail
@_shared_options
def forget(inputs: Inputs, **which: Any) -> None:
    """Take messages out of your models, their journals and backups, and users' layers.

    A message that none of them holds is counted as unknown. An id from `audit` or `review` may
    stand for a PATH. With -m only that model is changed, and with --user only that user's layer.

    \b
    Example:
      nbspam forget private.eml
    """
    models = Models(**which)
    mail, ids = _split_off_ids(inputs, models)
    reading.check_exists((paths := models.paths())[0])  # before waiting on standard input
    if models.users is not None and models.user is None:
        for path in paths:
            user_corrections.note_folder(path, user_corrections.checked_folder(models.users))
        models = models._replace(users=None)
    scan, by = Scan(learning=True, allow_empty=True), _teacher()
    items, tally = _opened(mail, scan), {"forgotten": 0, "unknown": 0}
    bar = terminal.progress("Reading mail", lambda: mail.total() if mail else None)
    with models.editing(paths) as editors, bar as progress:
        journals = [each.journal for each in editors.values() if each.journal]
        if ids and not journals:
            raise journal_files.no_journal(paths[0])
        for _, message_id in ids:
            found = next(filter(None, (judged.with_id(it, message_id) for it in journals)), None)
            held = [found and feedback.forget(it, found[0].record, by) for it in editors.values()]
            tally["forgotten" if any(held) else "unknown"] += 1
        for item in items:
            held = [each.forget(item.content, by) for each in editors.values()]
            tally["forgotten" if any(held) else "unknown"] += 1
            progress(1)
    render.show(tally, counted(tally))
    terminal.notes(scan.notes() + [note for each in editors.values() for note in each.notes])


def _teacher() -> str:
    """Who is running the command, as the journal records it."""
    try:
        return f"learn:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"learn:{os.getuid()}"


def _split_off_ids(inputs: Inputs, models: Models) -> tuple[Inputs | None, list[tuple[str, str]]]:
    """The mail among the inputs, unless they are all ids, and a `(label, id)` for each id."""
    ids = []

    def is_mail(label: str, path: StrPath) -> bool:
        if names_id := is_id(str(path)) and not os.path.exists(path):
            ids.append((label, str(path)))
        return not names_id

    mail = inputs._replace(
        paths=[path for path in inputs.paths if is_mail("", path)],
        ham=[path for path in inputs.ham if is_mail(HAM, path)],
        spam=[path for path in inputs.spam if is_mail(SPAM, path)],
        labelled=[pair for pair in inputs.labelled if is_mail(*pair)],
    )
    if ids and models.user is not None:
        raise UsageError("an id names a message in the site's journal", "leave out --user")
    return mail if mail.names_mail() or not ids else None, ids


def _opened(mail: Inputs | None, scan: Scan) -> Iterator[Item]:
    """The mail, with its start read already, so that no lock is held while a pipe is silent."""
    items = mail.read(scan) if mail else iter([])
    return chain(list(islice(items, 2)), items)
