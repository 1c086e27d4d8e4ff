"""Limit the work that is spent on one message's attached documents.

Work is counted in steps rather than timed, so that a message gives the same tokens on any machine.
A step takes about a microsecond.
"""

from collections.abc import Callable
from contextvars import ContextVar

STEPS = 300_000

_allowed_steps = ContextVar("allowed steps", default=STEPS)


# These derive from BaseException so that `except Exception`, here or in pypdf, cannot swallow them.
class BudgetSpent(BaseException):
    """The message has used all its steps, so the rest of its documents is not read."""


class _JobAborted(BaseException):
    """The message needs more steps than `within` allows."""


def within(steps: int, job: Callable[[], None]) -> bool:
    """Run `job` with a lower limit of `steps` for each message, and return whether it finished.

    A message that needs more aborts the job, instead of being read in part. The server uses this
    to find the slow messages, which it then reads in a thread with the full budget.
    """
    token = _allowed_steps.set(steps)
    try:
        job()
    except _JobAborted:
        return False
    finally:
        _allowed_steps.reset(token)
    return True


class Budget:
    """Counts the steps that one message has used."""

    def __init__(self) -> None:
        self._used = 0
        self._limit = _allowed_steps.get()

    def spend(self, steps: int) -> None:
        """Add `steps` to the count. Call this before the work, or after a small piece of it.

        Raises `BudgetSpent` if the count passes the limit.
        """
        self._used += steps
        if self._used > self._limit:
            raise _JobAborted if self._limit < STEPS else BudgetSpent
