"""Find and open a model file. A reader takes no lock: a save swaps in a whole new file."""

import os
from contextlib import suppress

from nbspam.errors import MissingInputError, unreadable
from nbspam.store import format as model_format
from nbspam.verdict.model import Model

_SUFFIX = ".joblib"


def model_path(path: str | os.PathLike[str] | None = None) -> str:
    """The path given, else $NBSPAM_MODEL, else nbspam/model.joblib in the XDG data folder."""
    if chosen := path or os.environ.get("NBSPAM_MODEL"):
        return os.path.expanduser(chosen)
    data_home = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data_home):
        data_home = os.path.expanduser("~/.local/share")
    return os.path.join(data_home, "nbspam", "model.joblib")


def journal_path(path: str) -> str:
    """Where a model's journal is: `model.joblib` has `model.journal`, beside the real file.

    So has `model`. Whichever of the two comes second gets `own_journal_path`.
    """
    twin = None if os.path.exists(path) else twin_of(path)
    is_taken = twin and not os.path.exists(own_journal_path(twin))
    if is_taken or os.path.exists(own_journal_path(path)):
        return own_journal_path(path)
    return _real(path).removesuffix(_SUFFIX) + ".journal"


def own_journal_path(path: str) -> str:
    """A name for a model's journal that its twin does not share."""
    return f"{_real(path)}-own.journal"


def twin_of(path: str) -> str | None:
    """The model named the same but for `.joblib`, if there is one."""
    real = _real(path)
    twin = real.removesuffix(_SUFFIX) if real.endswith(_SUFFIX) else real + _SUFFIX
    if os.path.isfile(twin) and not os.path.islink(twin):
        with suppress(OSError), open(twin, "rb") as file:
            return twin if file.read(1) == model_format.PICKLE_MAGIC else None
    return None


def _real(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def check_exists(path: str) -> None:
    """Say that a model is missing, if it is."""
    if not os.path.exists(path):
        load(path)


def load(path: str) -> Model:
    """Read and check a model."""
    try:
        with open(path, "rb") as file:
            # A mailbox given by mistake is not worth reading to its end.
            data = file.read() if file.peek(1).startswith(model_format.PICKLE_MAGIC) else b""
    except FileNotFoundError as error:
        remedy = _remedy(path, "make one with nbspam train (or setup)") + ", or name one with -m"
        raise MissingInputError(f"there is no model at {path}; {remedy}") from error
    except OSError as error:
        raise unreadable(path, error) from error
    try:
        return model_format.decode(data, path)
    except model_format.DamagedModelError as error:
        remedy = _remedy(path, "run nbspam train")
        raise model_format.DamagedModelError(f"{error}; restore a copy, or {remedy}") from error


def _remedy(path: str, without_journal: str) -> str:
    """Training would drop the corrections that a journal still has."""
    if os.path.exists(journal_path(path)):
        return "make it again from its journal with nbspam refit"
    return without_journal
