"""Take messages a few at a time, so that each step of the work can be done for several together.

That keeps the step's code in the processor's cache. On short mail it saves a sixth of the time.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Member = TypeVar("Member")

_GROUP_BYTES = 1 << 20


def groups(members: Iterable[Member], size_of: Callable[[Member], int]) -> Iterator[list[Member]]:
    """In order, reading no more than about `_GROUP_BYTES` ahead. The last may be empty."""
    group: list[Member] = []
    size = 0
    for member in members:
        group.append(member)
        size += size_of(member)
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group
