"""One pass over the inputs of a command that prints a result for each message."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from nbspam.cli.failure import complain
from nbspam.cli.output import terminal
from nbspam.errors import NbspamError
from nbspam.sources.memory import Readable
from nbspam.sources.scan import Scan

Output = TypeVar("Output")


class MessageStream:
    """Reports each input that fails and goes on. `exit_code` is that of the first failure, or 0.

    Read the inputs with the same `scan`, and pass the results through `with_progress`.
    """

    def __init__(self, activity: str, inputs: Readable, scan: Scan) -> None:
        self.scan = scan
        scan.on_error = self._report
        self.exit_code = 0
        if inputs.may_arrive_slowly() and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)  # The sender may wait for each reply.
        # Results that go to the terminal show the progress by themselves.
        self._bar = terminal.progress(activity, inputs.total, wanted=not sys.stdout.isatty())

    def _report(self, error: NbspamError) -> None:
        code = complain(error)
        self.exit_code = self.exit_code or code

    def with_progress(
        self, results: Iterable[Output], messages_in: Callable[[Output], int] = lambda _: 1
    ) -> Iterator[Output]:
        """Yield the results while a progress bar advances, and then print the scan's notes."""
        with self._bar as progress:
            for result in results:
                progress(messages_in(result))
                yield result
        terminal.notes(self.scan.notes())
