"""Sort a mailbox whenever it has news, and say how long to pause after a fault."""

import math
import time
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

from nbspam.mailboxes import Mailbox, SlowDownError
from nbspam.runtime import memory
from nbspam.sorting import run
from nbspam.sorting.outcome import Listener, Settings, Tally

_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300
# A link that works and then breaks, again and again, must not mean a login every second.
_MANY_FAULTS = 10
_PAUSE_AFTER_MANY_SECONDS = 60


class _WithoutRepeats:
    """A listener that drops the notes which the previous run gave, such as on a bad folder."""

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


class Watcher:
    """Sorts one mailbox again and again, and remembers its faults between connections."""

    def __init__(self) -> None:
        self.has_worked = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._fault_times = deque([-math.inf], _MANY_FAULTS)
        self._last_notes: Collection[str] = ()

    def runs(
        self, mailbox: Mailbox, model: str | None, settings: Settings, listener: Listener
    ) -> Iterator[Tally]:
        """Sort whenever there may be news, and yield each run's tally, until something fails."""
        while True:
            filtered = _WithoutRepeats(listener, self._last_notes)
            self._last_notes = filtered.notes
            tally = run.sort(mailbox, model, settings, filtered)
            self.has_worked, self._pause = True, _FIRST_PAUSE_SECONDS
            yield tally
            if tally.had_work:
                memory.give_back()
            mailbox.wait(*tally.sorted_folders)

    def pause_after(self, fault: Exception) -> float:
        """Return the seconds to wait before connecting again. They double until a run succeeds."""
        seconds = max(self._pause, fault.seconds if isinstance(fault, SlowDownError) else 0)
        if time.monotonic() - self._fault_times[0] < _MANY_FAULTS * _PAUSE_AFTER_MANY_SECONDS:
            seconds = max(seconds, _PAUSE_AFTER_MANY_SECONDS)
        self._fault_times.append(time.monotonic())
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return seconds
