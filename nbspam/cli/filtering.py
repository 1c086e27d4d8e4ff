"""The work of `nbspam filter`. Whatever fails, the whole message is written out.

Everything that could fail happens inside the `try` in `deliver`. That includes most imports, which
is why they are inside functions.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from nbspam.cli.failure import complain
from nbspam.errors import closed_stream

_CHUNK_BYTES = 1 << 16
_HELP = {"-h", "--help"}
_SECONDS_TO_WAIT_FOR_MAIL = 1.0
# The options that hooks usually give, and the parameters of `_with_verdict` that they set.
_USUAL_OPTIONS = {"-m": "model", "--model": "model", "--users": "users", "--user": "user"}


def only_wants_help(arguments: list[str]) -> bool:
    """Return whether to print help, which must never take the place of a message on stdin."""
    if _HELP.isdisjoint(arguments):
        return False
    if sys.stdin is None or sys.stdin.isatty():
        return True
    import fcntl
    import select
    import termios

    # A bare `filter --help` must not hang on a pipe that stays open and silent.
    select.select([0], [], [], _SECONDS_TO_WAIT_FOR_MAIL if len(arguments) == 2 else None)
    try:
        bytes_waiting = fcntl.ioctl(0, termios.FIONREAD, bytes(4))
    except OSError:  # Standard input is a device, such as /dev/null.
        return True
    return int.from_bytes(bytes_waiting, sys.byteorder) == 0


def deliver(arguments: list[str]) -> int:
    """Copy stdin to stdout with verdict headers, and return the exit code."""
    raw = bytearray()
    chunk = b""  # Bytes that have been read, but are not yet in `raw`.
    if not (sys.stdin and sys.stdout):
        complain(closed_stream("output" if sys.stdin else "input"))
        return os.EX_TEMPFAIL
    try:
        options = _options(arguments)
        while chunk := os.read(0, _CHUNK_BYTES):
            raw += chunk
            chunk = b""
        pieces = _with_verdict(raw, **options)
    except BaseException as error:
        complain(error)
        is_written = _write(_original(raw, chunk))
        return os.EX_OK if is_written and "--fail-open" in arguments else os.EX_TEMPFAIL
    return os.EX_OK if _write(pieces) else os.EX_TEMPFAIL


def _options(arguments: list[str]) -> dict[str, Any]:
    """Parse the options. The usual ones are parsed by hand, as importing click doubles the time."""
    options: dict[str, Any] = {}
    command, *rest = arguments
    is_usual = command == "filter"
    while is_usual and rest:
        word = rest.pop(0)
        if word in _USUAL_OPTIONS and rest:
            options[_USUAL_OPTIONS[word]] = rest.pop(0)
        elif word == "--spam-flag":
            options["spam_flag"] = True
        else:
            is_usual = word == "--fail-open"
    if is_usual:
        return options
    from nbspam.cli.commands.filter import parse_filter

    return parse_filter(arguments)


def _with_verdict(
    raw: bytearray,
    model: str | None = None,
    users: str | None = None,
    user: str | None = None,
    spam_cutoff: float | None = None,
    ham_cutoff: float | None = None,
    spam_flag: bool = False,
) -> list[bytes | memoryview]:
    """Classify a message, and return it in pieces, with the verdict headers added."""
    from nbspam import load_user
    from nbspam.mail import splice
    from nbspam.model import verdict_headers

    classifier = load_user(users, user, model, spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff)
    lines = verdict_headers.header_lines(classifier.classify(raw), spam_flag)
    return splice.with_headers(splice.without_verdicts(raw), lines)


def _original(raw: bytearray, chunk: bytes) -> Iterator[bytes | bytearray]:
    """Yield the message unchanged: first what has been read, and then the rest of stdin."""
    yield raw
    yield chunk
    # Free the buffer, since memory may have run out. That fails only if the classifier still has a
    # view of it, in which case the whole message has been read already.
    with suppress(BufferError):
        raw.clear()
    while not os.isatty(0) and (chunk := os.read(0, _CHUNK_BYTES)):
        yield chunk


def _write(pieces: Iterable[bytes | bytearray | memoryview]) -> bool:
    """Write to stdout unbuffered, since memory may be short. Return whether it succeeded."""
    try:
        for piece in pieces:
            written = 0
            while written < len(piece):
                written += os.write(1, memoryview(piece)[written:])
    except BaseException as error:
        complain(error)
        return False
    return True
