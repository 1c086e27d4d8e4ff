"""What `nbspam filter` does. Whatever fails, the whole message comes out.

Everything that could fail, imports too, happens inside the one `try`.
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
# The options of the usual hooks, and the parameters of `_stamped` that they set.
_USUAL_OPTIONS = {"-m": "model", "--model": "model", "--users": "users", "--user": "user"}


def only_wants_help(arguments: list[str]) -> bool:
    """Whether help may be printed. It never is if it would take the place of a message."""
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
        return not any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))  # how many bytes are waiting
    except OSError:  # a device, such as /dev/null
        return True


def deliver(arguments: list[str]) -> int:
    """Copy stdin to stdout with verdict headers, and return the exit code."""
    raw = bytearray()
    chunk = b""  # read, but not yet in `raw`
    if not (sys.stdin and sys.stdout):
        complain(closed_stream("output" if sys.stdin else "input"))
        return os.EX_TEMPFAIL
    try:
        options = _options(arguments)
        while chunk := os.read(0, _CHUNK_BYTES):
            raw += chunk
            chunk = b""
        pieces = _stamped(raw, **options)
    except BaseException as error:
        complain(error)
        whole = _write(_as_it_came(raw, chunk))
        return os.EX_OK if whole and "--fail-open" in arguments else os.EX_TEMPFAIL
    return os.EX_OK if _write(pieces) else os.EX_TEMPFAIL


def _options(arguments: list[str]) -> dict[str, Any]:
    """The options. A usual hook's are read here, since importing click would double the time."""
    found: dict[str, Any] = {}
    command, *rest = arguments
    is_usual = command == "filter"
    while is_usual and rest:
        word = rest.pop(0)
        if word in _USUAL_OPTIONS and rest:
            found[_USUAL_OPTIONS[word]] = rest.pop(0)
        elif word == "--spam-flag":
            found["spam_flag"] = True
        else:
            is_usual = word == "--fail-open"
    if is_usual:
        return found
    from nbspam.cli.commands.filter import parse_filter

    return parse_filter(arguments)


def _stamped(
    raw: bytearray, spam_flag: bool = False, model: str | None = None, **which: Any
) -> list[bytes | memoryview]:
    from nbspam import load_user
    from nbspam.mail import splice
    from nbspam.model import verdict_headers

    classifier = load_user(which.pop("users", None), which.pop("user", None), model, **which)
    lines = verdict_headers.header_lines(classifier.classify(raw), spam_flag)
    return splice.with_headers(splice.without_verdicts(raw), lines)


def _as_it_came(raw: bytearray, chunk: bytes) -> Iterator[bytes | bytearray]:
    """What has been read, and then the rest."""
    yield raw
    yield chunk
    with suppress(BufferError):  # the failed work still has a view of it, and so all was read
        raw.clear()  # or there may be no memory to read more into
    while not os.isatty(0) and (chunk := os.read(0, _CHUNK_BYTES)):
        yield chunk


def _write(pieces: Iterable[bytes | bytearray | memoryview]) -> bool:
    """Write to stdout with no buffer, for which there may be no memory. False if that fails."""
    try:
        for piece in pieces:
            written = 0
            while written < len(piece):
                written += os.write(1, memoryview(piece)[written:])
    except BaseException as error:
        complain(error)
        return False
    return True
