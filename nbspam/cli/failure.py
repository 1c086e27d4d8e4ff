"""Any exception to one line on stderr and an exit code."""

import sys
from contextlib import suppress

from nbspam import errors
from nbspam.util.wording import printable


def complain(error: BaseException) -> int:
    """Say what went wrong, and give the exit code."""
    ours = errors.explained(error)
    with suppress(OSError):
        if sys.stderr:  # or print would write into the mail
            print(f"nbspam: {printable(str(ours))}", file=sys.stderr, flush=True)
    return ours.exit_code
