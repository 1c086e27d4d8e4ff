"""Report any exception as one line on stderr."""

import sys
from contextlib import suppress

from nbspam import errors
from nbspam.util.wording import printable


def complain(error: BaseException) -> int:
    """Print the cause of an error and its remedy, and return the exit code."""
    explained = errors.explained(error)
    with suppress(OSError):
        if sys.stderr:  # With stderr closed, print would write to stdout, into the mail.
            print(f"nbspam: {printable(str(explained))}", file=sys.stderr, flush=True)
    return explained.exit_code
