"""A person at a real terminal."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager, suppress

from tests.hooks.programs import PATIENCE_SECONDS, running
from tests.support import NBSPAM


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor
        self._shown, self._read_to = b"", 0

    @property
    def shown(self):
        return self._shown.decode().replace("\r\n", "\n")

    def _read(self):
        assert select.select([self._descriptor], [], [], PATIENCE_SECONDS)[0], self.shown
        with suppress(OSError):  # as Linux says that the other end has closed
            self._shown += (more := os.read(self._descriptor, 65536))
            return bool(more)
        return False

    def answer(self, question, reply=""):
        while (at := self._shown.find(question.encode(), self._read_to)) < 0:
            assert self._read(), f"{question!r} was never asked in:\n{self.shown}"
        self._read_to = at + len(question)
        os.write(self._descriptor, f"{reply}\n".encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE_SECONDS)


@contextmanager
def terminal(*arguments):
    ours, theirs = pty.openpty()
    # In a session of its own, it cannot reach the terminal that runs the tests.
    streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.STDOUT}
    with running([NBSPAM, *arguments], start_new_session=True, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            os.close(ours)
