"""Find and open a model file. A reader takes no lock: a save swaps in a whole new file."""

import os
from contextlib import suppress

from nbspam.errors import MissingInputError, unreadable
from nbspam.model.model import Model
from nbspam.sources import StrPath
from nbspam.store import model_file as model_format

_SUFFIX = ".joblib"


def xdg_folder(variable: str, default: str) -> str:
    """One of the user's base folders. A relative one does not count, says the XDG standard."""
    folder = os.environ.get(variable, "")
    return folder if os.path.isabs(folder) else os.path.expanduser(default)


def model_path(path: StrPath | None = None) -> str:
    """The path given, else $NBSPAM_MODEL, else nbspam/model.joblib in the XDG data folder."""
    if chosen := path or os.environ.get("NBSPAM_MODEL"):
        return os.path.expanduser(chosen)
    return os.path.join(xdg_folder("XDG_DATA_HOME", "~/.local/share"), "nbspam", "model.joblib")


def journal_path(path: str) -> str:
    """Where a model's journal is: `model.joblib` has `model.journal`, beside the real file.

    So has `model`. Whichever of the two comes second gets `own_journal_path`.
    """
    other = None if os.path.exists(path) else namesake(path)
    is_taken = other and not os.path.exists(own_journal_path(other))
    if is_taken or os.path.exists(own_journal_path(path)):
        return own_journal_path(path)
    return _real(path).removesuffix(_SUFFIX) + ".journal"


def own_journal_path(path: str) -> str:
    """A name for a model's journal that its namesake does not share."""
    return f"{_real(path)}-own.journal"


def namesake(path: str) -> str | None:
    """The model named the same but for `.joblib`, if there is one."""
    real = _real(path)
    other = real.removesuffix(_SUFFIX) if real.endswith(_SUFFIX) else real + _SUFFIX
    return other if not os.path.islink(other) and starts_as_model(other) else None


def backup_path(path: str, command: str) -> str:
    """Where a command keeps the old model, such as `model.before-train.joblib`."""
    return f"{journal_path(path).removesuffix('.journal')}.before-{command}{_SUFFIX}"


def hidden_path(path: str, ending: str) -> str:
    """A name for a lock or a note that belongs to a model: `.model.journal.ENDING`."""
    folder, name = os.path.split(os.path.abspath(journal_path(path)))
    return os.path.join(folder, f".{name}.{ending}")


def starts_as_model(path: str) -> bool:
    """Whether a file was a model once, even if it has been damaged since."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return model_format.OPENING in file.read(64)
    return False


def _real(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def check_exists(path: str) -> None:
    """Say that a model is missing, if it is."""
    if not os.path.exists(path):
        load(path)


def load_if_there(path: str) -> Model | None:
    """Read a model, unless there is no such file."""
    return load(path) if os.path.exists(path) else None


def load(path: str) -> Model:
    """Read and check a model."""
    try:
        with open(path, "rb") as file:
            # A mailbox given by mistake is not worth reading to its end.
            data = file.read() if file.peek(1).startswith(model_format.PICKLE_MAGIC) else b""
    except FileNotFoundError as error:
        remedy = _remedy(path, "make one with nbspam train (or setup)") + ", or name one with -m"
        raise MissingInputError(f"there is no model at {path}", remedy) from error
    except OSError as error:
        raise unreadable(path, error) from error
    try:
        return model_format.decode(data, path)
    except model_format.DamagedModelError as error:
        remedy = "restore a copy, or " + _remedy(path, "run nbspam train")
        raise model_format.DamagedModelError(error.cause, remedy) from error


def _remedy(path: str, without_journal: str) -> str:
    """What to do about a lost model. Training would drop what a journal still has."""
    if os.path.exists(journal_path(path)):
        return "make it again from its journal with nbspam refit"
    return without_journal
