"""Any exception to one line on stderr and an exit code."""

import os
import sys
from contextlib import suppress

from nbspam.errors import NbspamError, TryAgainError


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class ClosedStreamError(NbspamError):
    """The program was started without its standard "input" or "output"."""

    exit_code = os.EX_IOERR

    def __str__(self) -> str:
        return f"standard {self.args[0]} is closed; connect it to a file, a pipe or /dev/null"


def describe(error: BaseException) -> tuple[str, int]:
    """What went wrong, and an exit code. That is never 0, 1 or 2, which are verdicts."""
    if isinstance(error, NbspamError):
        return str(error), error.exit_code
    if isinstance(error, MemoryError):
        return "out of memory; raise the limit, or prune the model", TryAgainError.exit_code
    if isinstance(error, KeyboardInterrupt):
        return "interrupted", TryAgainError.exit_code
    if isinstance(error, OSError):
        return f"input or output failed: {error}; check the disk and the pipe", os.EX_IOERR
    name = type(error).__name__  # its `repr` may hold a whole message
    return f"internal error, please report it: {name}: {error!s:.200}", os.EX_SOFTWARE


def complain(error: BaseException) -> int:
    """Say what went wrong, and give the exit code."""
    line, code = describe(error)
    with suppress(OSError):
        if sys.stderr:  # or print would write into the mail
            print(f"nbspam: {printable(line)}", file=sys.stderr, flush=True)
    return code
