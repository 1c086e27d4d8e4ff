"""Sort a mailbox without end."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import Any

from nbspam.errors import NbspamError, TryAgainError, UsageError
from nbspam.mailboxes import InsecureError, Mailbox, SlowDownError, UnknownHostError
from nbspam.sorting import run
from nbspam.sorting.outcome import Listener, Settings, Tally

_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300
# A link that works and then breaks, again and again, must not mean a login every second.
_MANY_FAULTS = 10
_PAUSE_AFTER_MANY_SECONDS = 60
# Once a run has worked, these mean a laptop that is offline or behind a hotel's login page, or a
# folder that is being renamed.
_PASSING_LATER = (UnknownHostError, InsecureError, UsageError)


class _WithoutRepeats:
    """A listener that is not told in every run of the same trouble, such as a bad folder."""

    def __init__(self, listener: Listener, told: Collection[str]) -> None:
        self._listener = listener
        self._told = told
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)
        if text not in self._told:
            self._listener.note(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._listener, name)


def watch(
    connect: Callable[[], Mailbox],
    model: str | None,
    settings: Settings,
    listener: Listener,
    failed: Callable[[NbspamError, float], None] | None = None,
) -> Iterator[Tally]:
    """Sort whenever there may be news. Only a fault that will not pass by itself ends it.

    `failed` is told of each other fault, and of the pause that follows it, in seconds.
    """
    pause = _FIRST_PAUSE_SECONDS
    passing: tuple[type[NbspamError], ...] = (TryAgainError,)
    fault_times = deque([-math.inf], _MANY_FAULTS)
    hearer = _WithoutRepeats(listener, ())
    while True:
        try:
            with closing(connect()) as mailbox:
                while True:
                    hearer = _WithoutRepeats(listener, hearer.notes)
                    tally = run.sort(mailbox, model, settings, hearer)
                    pause, passing = _FIRST_PAUSE_SECONDS, (TryAgainError, *_PASSING_LATER)
                    yield tally
                    mailbox.wait(*tally.sorted_folders.values())
        except passing as error:
            seconds = max(pause, error.seconds if isinstance(error, SlowDownError) else 0)
            if time.monotonic() - fault_times[0] < _MANY_FAULTS * _PAUSE_AFTER_MANY_SECONDS:
                seconds = max(seconds, _PAUSE_AFTER_MANY_SECONDS)
            fault_times.append(time.monotonic())
            if failed:
                failed(error, seconds)
            else:
                listener.note(f"{str(error).rpartition('; ')[0]}; trying again in {seconds} s.")
            time.sleep(seconds)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
