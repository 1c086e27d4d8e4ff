"""What `learn` and `forget` share."""

import os
import pwd
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, islice

import nbspam
from nbspam.api import teaching
from nbspam.cli import output
from nbspam.errors import UsageError
from nbspam.labels import HAM, SPAM
from nbspam.sources import Item, ReadLog
from nbspam.sources.inputs import StrPath
from nbspam.store import reading


def teacher() -> str:
    """Who is running the command, as the journal records it."""
    try:
        return f"learn:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"learn:{os.getuid()}"


def split_off_ids(
    inputs: nbspam.Inputs, user: str | None
) -> tuple[nbspam.Inputs, list[tuple[str, str]]]:
    """The mail among the inputs, and a `(label, id)` for each id that `audit` printed."""
    ids = []

    def is_mail(label: str, path: StrPath) -> bool:
        if is_id := teaching.is_id(str(path)) and not os.path.exists(path):
            ids.append((label, str(path)))
        return not is_id

    mail = inputs._replace(
        paths=[path for path in inputs.paths if is_mail("", path)],
        ham=[path for path in inputs.ham if is_mail(HAM, path)],
        spam=[path for path in inputs.spam if is_mail(SPAM, path)],
        labelled=[pair for pair in inputs.labelled if is_mail(*pair)],
    )
    if ids and user is not None:
        raise UsageError("an id names a message in the site's journal; leave out --user")
    return mail, ids


def model_path(
    model: str | None, config: str | None, mail: nbspam.Inputs, ids: list[tuple[str, str]]
) -> str:
    """The model to change. An id from `review` may be that of an account with its own."""
    if ids and not _names_mail(mail):
        from nbspam.accounts import history

        model = history.model_with(ids[0][1], config, model)
    return reading.model_path(model)


def _names_mail(mail: nbspam.Inputs) -> bool:
    return any([mail.paths, mail.ham, mail.spam, mail.labelled])


def apply(
    editing: AbstractContextManager[nbspam.Classifier],
    mail: nbspam.Inputs,
    ids: list[tuple[str, str]],
    on_items: Callable[[nbspam.Classifier, Iterable[Item]], Iterable[str]],
    on_id: Callable[[nbspam.Classifier, str, str], str],
    outcomes: list[str],
    as_json: bool,
    need_labels: bool,
    known_labels: Sequence[str] = (),
) -> None:
    """Make every change or none, and report how many had each of the `outcomes`."""
    log = ReadLog()
    items = mail.read(need_labels, True, known_labels=known_labels, log=log, learning=True)
    if ids and not _names_mail(mail):
        items = iter([])
    # Read before locking, so that a slow pipe does not hold up other writers.
    opening = list(islice(items, 2))
    tally = dict.fromkeys(outcomes, 0)
    bar = output.progress("Reading mail", total=partial(mail.total, need_labels))
    with editing as classifier, bar as progress:
        for label, message_id in ids:
            tally[on_id(classifier, label, message_id)] += 1
        for outcome in on_items(classifier, chain(opening, items)):
            tally[outcome] += 1
            progress(1)
    if as_json:
        output.json_line(tally)
    else:
        output.line(output.counted(tally))
    output.notes(log.notes() + classifier.notes)
