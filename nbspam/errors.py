"""Failures that a user can put right. Each says the cause and the remedy in one line."""

import errno

# The loader of libraries and the starter of threads give no error number, only these words.
_LACK_OF_MEMORY = ("failed to map segment", "cannot map zero-fill", "can't start new thread")


class NbspamError(Exception):
    """The base of every error that nbspam raises on purpose. Exit codes are sysexits'."""

    exit_code = 70

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


class UsageError(NbspamError):
    """The options make no sense together."""

    exit_code = 64


class BadDataError(NbspamError):
    """A corpus cannot be read, or cannot be trained on."""

    exit_code = 65


class BadModelError(NbspamError):
    """A model file is damaged, foreign or too new."""

    exit_code = 65


class BadJournalError(NbspamError):
    """A journal is damaged, too new, or another model's."""

    exit_code = 65


class MissingInputError(NbspamError):
    """An input or a model is not there, or may not be read."""

    exit_code = 66


class UnavailableError(NbspamError):
    """A server, the system's service manager or this installation cannot do what is asked."""

    exit_code = 69


class CannotWriteError(NbspamError):
    """A file or socket cannot be made."""

    exit_code = 73


class StreamError(NbspamError):
    """Reading or writing failed, as on a closed standard stream."""

    exit_code = 74


class TryAgainError(NbspamError):
    """Nothing has changed, and the same call may work later."""

    exit_code = 75


def unreadable(path: object, error: OSError) -> MissingInputError:
    """The error for an input that the system would not give us."""
    remedy = "its permissions" if isinstance(error, PermissionError) else "the path"
    return MissingInputError(f"cannot read {path}: {error.strerror or error}", f"check {remedy}")


def unwritable(path: object, error: OSError) -> CannotWriteError:
    """The error for an output that the system would not take."""
    return CannotWriteError(
        f"cannot write {path}: {error.strerror or error}",
        "check the folder, its permissions and free space",
    )


def explained(error: BaseException) -> NbspamError:
    """Any exception as one of ours. Its exit code is never 0, 1 or 2, which are verdicts."""
    if isinstance(error, NbspamError):
        return error
    if _is_lack_of_memory(error):
        return TryAgainError("out of memory", "raise the limit, or prune the model")
    if isinstance(error, KeyboardInterrupt):
        return TryAgainError("interrupted")
    if isinstance(error, OSError):
        return StreamError(f"input or output failed: {error}", "check the disk and the pipe")
    name = type(error).__name__  # its `repr` may hold a whole message
    return NbspamError(f"internal error, please report it: {name}: {error!s:.200}")


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """Whether it is, or was raised in handling, one of the ways in which memory runs out."""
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
    """The error for a program that was started without its standard "input" or "output"."""
    return StreamError(f"standard {stream} is closed", "connect it to a file, a pipe or /dev/null")
