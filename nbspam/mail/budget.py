"""One allowance of work for a message, shared by its pages and documents.

Work is counted in steps, and not timed, so that a message reads the same on any machine. A step
is about a microsecond.
"""

from contextvars import ContextVar

STEPS = 300_000

# A caller that must not be held up sets this to the steps that it can wait for.
patience: ContextVar[int] = ContextVar("patience", default=STEPS)


# Neither of these is an `Exception`, so that they get past code that forgives any error.
class Spent(BaseException):
    """The message has used all its steps."""


class Impatient(BaseException):
    """The message needs more steps than `patience` allows. Read it again with more."""


class Budget:
    """What one message may still use."""

    def __init__(self) -> None:
        self._used = 0
        self._limit = min(patience.get(), STEPS)

    def spend(self, steps: int) -> None:
        """Call this before the work, or after a small piece of it."""
        self._used += steps
        if self._used > self._limit:
            raise Spent if self._limit == STEPS else Impatient
