"""Any exception to one line on stderr and an exit code."""

import sys
from contextlib import suppress

from nbspam import errors


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def closed(stream: str) -> errors.StreamError:
    """The error for a program that was started without its standard "input" or "output"."""
    return errors.StreamError(
        f"standard {stream} is closed", "connect it to a file, a pipe or /dev/null"
    )


def describe(error: BaseException) -> tuple[str, int]:
    """What went wrong, and an exit code."""
    ours = errors.explained(error)
    return str(ours), ours.exit_code


def complain(error: BaseException) -> int:
    """Say what went wrong, and give the exit code."""
    line, code = describe(error)
    with suppress(OSError):
        if sys.stderr:  # or print would write into the mail
            print(f"nbspam: {printable(line)}", file=sys.stderr, flush=True)
    return code
