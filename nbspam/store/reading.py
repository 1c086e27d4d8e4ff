"""Find a model and the files beside it, and read the model.

A reader takes no lock, because a writer replaces the whole file in one rename.
"""

import os
from contextlib import suppress

from nbspam.errors import MissingInputError, unreadable
from nbspam.model.model import Model
from nbspam.sources import StrPath
from nbspam.store import model_file

_SUFFIX = ".joblib"


def xdg_folder(variable: str, default: str) -> str:
    """Return the XDG folder in an environment variable. The standard ignores a relative path."""
    folder = os.environ.get(variable, "")
    return folder if os.path.isabs(folder) else os.path.expanduser(default)


def model_path(path: StrPath | None = None) -> str:
    """Return `path`, or else $NBSPAM_MODEL, or else nbspam/model.joblib in the XDG data folder."""
    if chosen := path or os.environ.get("NBSPAM_MODEL"):
        return os.path.expanduser(chosen)
    return os.path.join(xdg_folder("XDG_DATA_HOME", "~/.local/share"), "nbspam", "model.joblib")


def journal_path(path: str) -> str:
    """Return the path of a model's journal. If the model is a link, it is beside the real file.

    Two models named `model` and `model.joblib` would both use `model.journal`, so whichever is made
    second uses `own_journal_path`.

    >>> journal_path("mail/model.joblib")
    'mail/model.journal'
    """
    other = None if os.path.exists(path) else namesake(path)
    is_taken = other and not os.path.exists(own_journal_path(other))
    if is_taken or os.path.exists(own_journal_path(path)):
        return own_journal_path(path)
    return _real(path).removesuffix(_SUFFIX) + ".journal"


def own_journal_path(path: str) -> str:
    """Return a path for a model's journal that its namesake cannot share."""
    return f"{_real(path)}-own.journal"


def namesake(path: str) -> str | None:
    """Return the model whose name differs from this one only by `.joblib`, if there is one."""
    real = _real(path)
    other = real.removesuffix(_SUFFIX) if real.endswith(_SUFFIX) else real + _SUFFIX
    return other if not os.path.islink(other) and starts_as_model(other) else None


def model_or_journal(path: str) -> str:
    """Return the model's path, or its journal's if the model is missing."""
    return path if os.path.exists(path) else journal_path(path)


def backup_path(path: str, command: str) -> str:
    """Return where a command keeps the model that it replaces.

    >>> backup_path("model.joblib", "train")
    'model.before-train.joblib'
    """
    return f"{journal_path(path).removesuffix('.journal')}.before-{command}{_SUFFIX}"


def hidden_path(path: str, ending: str) -> str:
    """Return the path of a lock or a note that belongs to a model: `.model.journal.ENDING`."""
    folder, name = os.path.split(os.path.abspath(journal_path(path)))
    return os.path.join(folder, f".{name}.{ending}")


def starts_as_model(path: str) -> bool:
    """Return whether a file was a model once, even if it has been damaged since."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return model_file.OPENING in file.read(64)
    return False


def _real(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def check_exists(path: str) -> None:
    """Raise the MissingInputError of `load` if there is no model at `path`."""
    if not os.path.exists(path):
        load(path)


def load_if_there(path: str) -> Model | None:
    """Read a model, or return None if there is no such file."""
    return load(path) if os.path.exists(path) else None


def load(path: str) -> Model:
    """Read and check a model.

    Raises MissingInputError if the file cannot be read, and BadModelError if it is damaged, foreign
    or too new.
    """
    try:
        with open(path, "rb") as file:
            # A mailbox given by mistake is not worth reading to its end.
            data = file.read() if file.peek(1).startswith(model_file.PICKLE_MAGIC) else b""
    except FileNotFoundError as error:
        remedy = _remedy(path, "make one with nbspam train (or setup)") + ", or name one with -m"
        raise MissingInputError(f"there is no model at {path}", remedy) from error
    except OSError as error:
        raise unreadable(path, error) from error
    try:
        return model_file.decode(data, path)
    except model_file.DamagedModelError as error:
        remedy = "restore a copy, or " + _remedy(path, "run nbspam train")
        raise model_file.DamagedModelError(error.cause, remedy) from error


def _remedy(path: str, without_journal: str) -> str:
    """Say what to do about a lost model. Training again would lose what its journal still has."""
    if os.path.exists(journal_path(path)):
        return "make it again from its journal with nbspam refit"
    return without_journal
