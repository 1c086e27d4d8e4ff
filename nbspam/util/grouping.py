"""Split a stream into groups of limited count and size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Member = TypeVar("Member")
# A callback that receives the number of messages that were finished since its last call.
Progress = Callable[[int], None]


def groups(
    members: Iterable[Member],
    size_of: Callable[[Member], int],
    most_bytes: int = 1 << 20,
    most_members: int | None = None,
) -> Iterator[list[Member]]:
    """Yield consecutive groups of at most `most_members` members and `most_bytes` in total size.

    A member that is larger than `most_bytes` gets a group of its own.

    >>> list(groups(["a", "bb", "cccc", "d"], len, most_bytes=3))
    [['a', 'bb'], ['cccc'], ['d']]
    """
    group: list[Member] = []
    size = 0
    for member in members:
        if group and (len(group) == most_members or size + size_of(member) > most_bytes):
            yield group
            group, size = [], 0
        group.append(member)
        size += size_of(member)
    if group:
        yield group
