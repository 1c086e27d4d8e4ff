"""Start `nbspam serve` for a benchmark."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import NBSPAM


@contextmanager
def serving(model: Path, *options: str) -> Iterator[tuple[int, int]]:
    """A server on a free loopback port. Yields its process number and the port."""
    command = [NBSPAM, "serve", "-m", str(model), "--listen", "127.0.0.1:0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.pid, int(server.stderr.readline().rpartition(":")[2])
        finally:
            server.terminate()


def check(port: int, raw: bytes, user: str = "") -> bool:
    """Return whether one CHECK request got a verdict."""
    try:
        return b"\r\nSpam: " in _ask(port, f"CHECK SPAMC/1.5\r\nUser: {user}", raw)
    except OSError:
        return False


def tell(port: int, raw: bytes, user: str, label: str) -> None:
    """Teach the server a message in a user's name."""
    head = f"TELL SPAMC/1.5\r\nUser: {user}\r\nMessage-class: {label}\r\nSet: local"
    reply = _ask(port, head, raw)
    if b"EX_OK" not in reply:
        raise RuntimeError(f"the server refused a TELL: {reply!r}")


def _ask(port: int, head: str, raw: bytes) -> bytes:
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(f"{head}\r\nContent-length: {len(raw)}\r\n\r\n".encode() + raw)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()
