"""What `learn` and `forget` share: their options, and finding the models to change."""

import os
import pwd
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice

import nbspam
from nbspam.api import teaching
from nbspam.api.users import user_named
from nbspam.cli import options, output, render
from nbspam.cli import users as user_options
from nbspam.errors import UsageError
from nbspam.labels import HAM, SPAM
from nbspam.sources import Item, ReadLog
from nbspam.sources.inputs import StrPath
from nbspam.store import reading

shared_options = options.stack(
    options.model, options.config, user_options.options, options.text_or_json
)


def teacher() -> str:
    """Who is running the command, as the journal records it."""
    try:
        return f"learn:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"learn:{os.getuid()}"


def split_off_ids(
    inputs: nbspam.Inputs, user: str | None
) -> tuple[nbspam.Inputs | None, list[tuple[str, str]]]:
    """The mail among the inputs, unless they are all ids, and a `(label, id)` for each id."""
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
        raise UsageError("an id names a message in the site's journal", "leave out --user")
    return mail if names_mail(mail) or not ids else None, ids


def names_mail(inputs: nbspam.Inputs) -> bool:
    """Whether any path was given."""
    return any([inputs.paths, inputs.ham, inputs.spam, inputs.labelled])


def every_model(model: str | None, config: str | None) -> list[str]:
    """The one that -m names, or else the usual one and each account's, as far as they exist."""
    usual = reading.model_path(model)
    if model:
        return [usual]
    from nbspam.accounts import history

    paths = [usual, *history.models(history.settings(config, None))]
    return list(filter(os.path.exists, paths)) or [usual]


def opened(
    mail: nbspam.Inputs | None, log: ReadLog, need_labels: bool, known_labels: Sequence[str] = ()
) -> Iterator[Item]:
    """The mail, with its start read already, so that no lock is held while a pipe is silent."""
    if not mail:
        return iter([])
    items = mail.read(need_labels, True, known_labels=known_labels, log=log, learning=True)
    return chain(list(islice(items, 2)), items)


@contextmanager
def editing(
    paths: Iterable[str], create: bool = False, users: str | None = None, user: str | None = None
) -> Iterator[dict[str, nbspam.Classifier]]:
    """Each model, by its real path. They are locked in one order, so two runs cannot deadlock."""
    typed, named = {os.path.realpath(path): path for path in paths}, user_named(users, user)
    with ExitStack() as stack:
        yield {
            real: stack.enter_context(
                nbspam.edit_user(*named, path) if named else nbspam.edit(path, create)
            )
            for real, path in sorted(typed.items())
        }


def show(tally: dict[str, int], form: render.Form, notes: Iterable[str]) -> None:
    """How many messages had each outcome."""
    render.show(tally, form, lambda _: output.line(output.counted(tally)))
    output.notes(notes)
