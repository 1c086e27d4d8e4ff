"""One allowance of work for a message, shared by its documents.

Work is counted in steps, and not timed, so that a message reads the same on any machine. A step
is about a microsecond.
"""

from collections.abc import Callable
from contextvars import ContextVar

STEPS = 300_000

_allowed_steps = ContextVar("allowed steps", default=STEPS)


# Neither of these is an `Exception`, so that they get past code that forgives any error.
class Spent(BaseException):
    """The message has used all its steps."""


class _BrokenOff(BaseException):
    """The message needs more steps than `within` allows."""


def within(steps: int, job: Callable[[], None]) -> bool:
    """Do a job, but break it off and return False if a message in it needs more steps."""
    token = _allowed_steps.set(steps)
    try:
        job()
    except _BrokenOff:
        return False
    finally:
        _allowed_steps.reset(token)
    return True


class Budget:
    """What one message may still use."""

    def __init__(self) -> None:
        self._used = 0
        self._limit = _allowed_steps.get()

    def spend(self, steps: int) -> None:
        """Use up some steps, before the work or after a small piece of it."""
        self._used += steps
        if self._used > self._limit:
            raise _BrokenOff if self._limit < STEPS else Spent
