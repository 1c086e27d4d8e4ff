"""One allowance of work for a message, shared by its pages and documents.

Work is counted in steps, and not timed, so that a message reads the same on any machine. A step
is about a microsecond.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import chain

STEPS = 300_000
_TURNS_AT_ONCE = 250

_patience = ContextVar("patience", default=STEPS)


# Neither of these is an `Exception`, so that they get past code that forgives any error.
class Spent(BaseException):
    """The message has used all its steps."""


class _Impatient(BaseException):
    pass


def within(steps: int, job: Callable[[], None]) -> bool:
    """Do a job, but break it off and return False if a message in it needs more steps."""
    token = _patience.set(steps)
    try:
        job()
    except _Impatient:
        return False
    finally:
        _patience.reset(token)
    return True


class Budget:
    """What one message may still use."""

    def __init__(self) -> None:
        self._used = 0
        self._limit = _patience.get()
        # Only `within` stops for work that must be done in any case, such as splitting words.
        self.is_hurried = self._limit < STEPS

    def turns(self, steps: int) -> Iterator[int]:
        """For a loop with no set end, each turn of which takes so many steps."""

        def paid() -> Iterator[range]:
            while True:
                self.spend(steps * _TURNS_AT_ONCE)
                yield range(_TURNS_AT_ONCE)

        return chain.from_iterable(paid())

    def spend(self, steps: int) -> None:
        """Call this before the work, or after a small piece of it."""
        self._used += steps
        if self._used > self._limit:
            raise _Impatient if self.is_hurried else Spent
