"""Take a socket from systemd, and tell it how the server stands."""

import os
import socket
from collections.abc import Callable

from nbspam.errors import UsageError

_FIRST_PASSED_DESCRIPTOR = 3


def passed_socket() -> socket.socket | None:
    """The socket of a unit that started this process, as in sd_listen_fds(3)."""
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
    """As sd_notify(3). Does nothing unless systemd has asked, by naming a socket."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(5)
            # A leading @ stands for Linux's abstract namespace.
            sender.sendto(state.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
    except OSError as error:
        note(f"cannot tell systemd {state} at {address}: {error.strerror or error}")
