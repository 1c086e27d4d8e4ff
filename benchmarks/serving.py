"""Start `nbspam serve` for a benchmark."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import NBSPAM


@contextmanager
def serving(model: Path) -> Iterator[tuple[int, int]]:
    """A server on a free loopback port. Yields its process number and the port."""
    command = [NBSPAM, "serve", "-m", str(model), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.pid, int(server.stderr.readline().rpartition(":")[2])
        finally:
            server.terminate()
