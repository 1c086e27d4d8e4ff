"""What `learn` and `forget` share: which models to change, and which messages were named."""

import os
import pwd
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import NamedTuple

from nbspam.api.classifier import Classifier, edit, edit_user
from nbspam.cli import options
from nbspam.errors import UsageError
from nbspam.labels import HAM, SPAM
from nbspam.mail.identity import is_id
from nbspam.sources import StrPath
from nbspam.sources.inputs import Inputs
from nbspam.sources.scan import Item, Scan
from nbspam.store import journal_files, judged, reading

target_options = options.stack(options.model, options.config, options.user, options.json)


class Targets(NamedTuple):
    """The options that say which models a command changes, or which user's corrections."""

    model: str | None
    config: str | None
    users: str | None = None
    user: str | None = None

    def candidates(self) -> list[str]:
        """Return the model that -m names, or else each account's and the default one."""
        default = reading.model_path(self.model)
        if self.model or self.user:
            return [default]
        from nbspam.accounts import config  # here, so that a hook which gives -m starts faster

        return list(dict.fromkeys([*config.load(self.config).models, default]))

    def paths(self) -> list[str]:
        """Return the candidates that exist. If none does, return one to name in the error."""
        existing = [path for path in self.candidates() if os.path.exists(path)]
        return existing or [reading.model_path(self.model)]

    def with_id(self, message_id: str) -> list[str]:
        """Return the models whose journals have an id. If none has, return one for the error."""
        paths = self.paths()
        reading.check_exists(paths[0])
        if len(paths) == 1:
            return paths
        journals = journal_files.journals(paths)
        holders = [path for path, journal in journals if judged.with_id(journal, message_id)]
        return holders or paths[:1]

    @contextmanager
    def editing(
        self, paths: Iterable[str], create: bool = False
    ) -> Iterator[dict[str, Classifier]]:
        """Lock each model, and yield their classifiers by real path.

        Every process takes the locks in the order of those paths, so that none can deadlock.
        """
        by_real_path = {os.path.realpath(path): path for path in paths}
        classifiers = {}
        with ExitStack() as stack:
            for real_path, path in sorted(by_real_path.items()):
                if self.users is None and self.user is None:
                    editor = edit(path, create)
                else:
                    editor = edit_user(self.users, self.user, path)
                classifiers[real_path] = stack.enter_context(editor)
            yield classifiers


def learned_by() -> str:
    """Return who is running the command, as the journal records it."""
    try:
        return f"learn:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"learn:{os.getuid()}"


def split_off_ids(inputs: Inputs, targets: Targets) -> tuple[Inputs | None, list[tuple[str, str]]]:
    """Separate the ids from the paths. Return the rest of the inputs, and each `(label, id)`.

    The first result is None if the inputs were all ids.
    """
    ids = []

    def without_ids(labelled_paths: Iterable[tuple[str, StrPath]]) -> list[tuple[str, StrPath]]:
        kept = []
        for label, path in labelled_paths:
            if is_id(str(path)) and not os.path.exists(path):
                ids.append((label, str(path)))
            else:
                kept.append((label, path))
        return kept

    def paths_without_ids(label: str, paths: Iterable[StrPath]) -> list[StrPath]:
        return [path for _, path in without_ids((label, path) for path in paths)]

    mail = inputs._replace(
        paths=paths_without_ids("", inputs.paths),
        ham=paths_without_ids(HAM, inputs.ham),
        spam=paths_without_ids(SPAM, inputs.spam),
        labelled=without_ids(inputs.labelled),
    )
    if ids and targets.user is not None:
        raise UsageError("an id names a message in the site's journal", "leave out --user")
    if ids and not mail.names_mail():
        return None, ids
    return mail, ids


def start_reading(mail: Inputs | None, scan: Scan) -> Iterator[Item]:
    """Return the messages, with the first already read, so that no lock waits on a silent pipe."""
    items = mail.read(scan) if mail else iter([])
    # Asking for a second message reads a single one on standard input to its end.
    return chain(list(islice(items, 2)), items)
