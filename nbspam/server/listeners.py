"""The sockets to listen on."""

import errno
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nbspam.errors import CannotWriteError, UsageError

_BACKLOG = 1024


@contextmanager
def unix(path: str, mode: int) -> Iterator[socket.socket]:
    """A Unix socket, removed afterwards. One left by a dead server is replaced."""
    with socket.socket(socket.AF_UNIX) as listener:
        # Through the mask, so that it is never more open than asked.
        old_mask = os.umask(~mode & 0o777)
        try:
            _clear_if_dead(path)
            listener.bind(path)
            listener.listen(_BACKLOG)
        except OSError as error:
            raise _cannot_listen(path, error) from error
        finally:
            os.umask(old_mask)
        try:
            yield listener
        finally:
            with suppress(OSError):
                os.unlink(path)


def _clear_if_dead(path: str) -> None:
    if os.path.exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == errno.ECONNREFUSED:
                os.unlink(path)


def tcp(where: str) -> socket.socket:
    """HOST:PORT, where a missing host means loopback."""
    host, _, port = where.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 1 << 16):
        raise UsageError(f"cannot listen on {where!r}", "write HOST:PORT, as in 127.0.0.1:783")
    host = host.strip("[]") or "127.0.0.1"
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, int(port)), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise _cannot_listen(where, error) from error


def address(listener: socket.socket) -> str:
    """Where a socket listens, with the port that the system chose for port 0."""
    name = listener.getsockname()
    return name if isinstance(name, str) else f"{name[0]}:{name[1]}"


def _cannot_listen(where: str, error: OSError) -> CannotWriteError:
    return CannotWriteError(
        f"cannot listen on {where}: {error.strerror or error}",
        "stop what holds it, or name another place with --socket or --listen",
    )
