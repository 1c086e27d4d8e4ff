"""Open the server's listening socket or take it from systemd, and report readiness to systemd."""

import errno
import os
import socket
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from nbspam.errors import CannotWriteError, UsageError

_BACKLOG = 1024

_FIRST_PASSED_DESCRIPTOR = 3


def listening(
    path: str | None, mode: int | None, listen: str | None
) -> AbstractContextManager[socket.socket]:
    """Listen on the Unix socket `path`, or else by TCP on `listen`, which is HOST:PORT.

    With neither, use the socket that systemd has passed, or else spamd's usual port on loopback.
    """
    if path:
        return unix(path, 0o600 if mode is None else mode)
    if listen:
        return tcp(listen)
    return passed_socket() or tcp("127.0.0.1:783")


@contextmanager
def unix(path: str, mode: int) -> Iterator[socket.socket]:
    """Listen on a Unix socket, and remove it afterwards. One left by a dead server is replaced."""
    with socket.socket(socket.AF_UNIX) as listener:
        # With umask, unlike chmod, there is no moment at which the socket is open to too many.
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


def host_and_port(where: str) -> tuple[str, int]:
    """Parse HOST:PORT, in which a missing host means loopback. Raises UsageError.

    >>> host_and_port("[::1]:783")
    ('::1', 783)
    """
    host, _, port = where.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 1 << 16):
        raise UsageError(f"{where!r} is not an address", "write HOST:PORT, as in 127.0.0.1:783")
    return host.strip("[]") or "127.0.0.1", int(port)


def tcp(where: str) -> socket.socket:
    """Listen on HOST:PORT."""
    host, port = host_and_port(where)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise _cannot_listen(where, error) from error


def address(listener: socket.socket) -> str:
    """Return where a socket listens, with the port that the system chose for port 0."""
    name = listener.getsockname()
    return name if isinstance(name, str) else f"{name[0]}:{name[1]}"


def _cannot_listen(where: str, error: OSError) -> CannotWriteError:
    return CannotWriteError(
        f"cannot listen on {where}: {error.strerror or error}",
        "stop the program that uses it, or give another address with --socket or --listen",
    )


def passed_socket() -> socket.socket | None:
    """Return the socket that systemd has passed to this process, if any: see sd_listen_fds(3)."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return None
    listener = socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR)
    is_listening = listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    if os.environ.get("LISTEN_FDS") != "1" or not is_listening:
        raise UsageError(
            "systemd did not pass one listening socket",
            "give the socket unit one ListenStream, and no Accept=yes",
        )
    return listener


def notify(state: str, note: Callable[[str], None]) -> None:
    """Tell systemd the server's state, as sd_notify(3) does, if it has named a socket for that."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(5)
            # A leading @ stands for Linux's abstract namespace.
            sender.sendto(state.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
    except OSError as error:
        note(f"cannot tell systemd {state} at {address}: {error.strerror or error}")
