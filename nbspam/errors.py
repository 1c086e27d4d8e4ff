"""The errors that a user can fix. Each states its cause and the remedy in one line."""

import errno

# When loading a library or starting a thread runs out of memory, the error has only these words.
_LACK_OF_MEMORY = ("failed to map segment", "cannot map zero-fill", "can't start new thread")


class NbspamError(Exception):
    """The base class of every error that nbspam raises on purpose.

    Parameters
    ----------
    cause : str
        What went wrong.
    remedy : str, optional
        What the user can do about it.

    Attributes
    ----------
    cause, remedy : str
        As above. ``str(error)`` joins them into one line.
    exit_code : int
        The status with which a command exits on this error, as defined in sysexits.h.

    Examples
    --------
    >>> import nbspam
    >>> try:
    ...     nbspam.load("missing.joblib")
    ... except nbspam.NbspamError as error:
    ...     print(error.exit_code)
    66
    """

    exit_code = 70

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


class UsageError(NbspamError):
    """An option or argument is invalid, or conflicts with another."""

    exit_code = 64


class BadDataError(NbspamError):
    """A corpus cannot be read, or cannot be trained on."""

    exit_code = 65


class BadModelError(NbspamError):
    """A model file is damaged, is not an nbspam model, or comes from a newer release."""

    exit_code = 65


class BadJournalError(NbspamError):
    """A journal is damaged, comes from a newer release, or belongs to another model."""

    exit_code = 65


class MissingInputError(NbspamError):
    """An input or a model does not exist, or the user has no permission to read it."""

    exit_code = 66


class UnavailableError(NbspamError):
    """A server, the system's service manager or this installation cannot do what is asked."""

    exit_code = 69


class CannotWriteError(NbspamError):
    """A file or socket cannot be created."""

    exit_code = 73


class StreamError(NbspamError):
    """Reading or writing failed, as on a closed standard stream."""

    exit_code = 74


class TryAgainError(NbspamError):
    """A temporary failure. Nothing was changed, and the same call may work later."""

    exit_code = 75


def unreadable(path: object, error: OSError) -> MissingInputError:
    """Return the error to raise when reading `path` failed with `error`."""
    remedy = "its permissions" if isinstance(error, PermissionError) else "the path"
    return MissingInputError(f"cannot read {path}: {error.strerror or error}", f"check {remedy}")


def unwritable(path: object, error: OSError) -> CannotWriteError:
    """Return the error to raise when writing `path` failed with `error`."""
    return CannotWriteError(
        f"cannot write {path}: {error.strerror or error}",
        "check the folder, its permissions and free space",
    )


def explained(error: BaseException) -> NbspamError:
    """Convert any exception to an `NbspamError`.

    Its exit code is never 0, 1 or 2, because those codes report verdicts.
    """
    if isinstance(error, NbspamError):
        return error
    if _is_lack_of_memory(error):
        return TryAgainError("out of memory", "raise the limit, or prune the model")
    if isinstance(error, KeyboardInterrupt):
        return TryAgainError("interrupted")
    if isinstance(error, OSError):
        return StreamError(f"input or output failed: {error}", "check the disk and the pipe")
    name = type(error).__name__  # The error's `repr` is avoided, as it may hold a whole message.
    return NbspamError(f"internal error, please report it: {name}: {error!s:.200}")


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """Return whether an error, or any error in its chain of causes, means that memory ran out."""
    while error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if isinstance(error, ImportError | RuntimeError) and any(
            words in str(error) for words in _LACK_OF_MEMORY
        ):
            return True
        error = error.__cause__ or error.__context__
    return False


def closed_stream(stream: str) -> StreamError:
    """Return the error for a program that was started without standard "input" or "output"."""
    return StreamError(f"standard {stream} is closed", "connect it to a file, a pipe or /dev/null")
