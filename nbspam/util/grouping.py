"""Cut a stream into groups, by count and by size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Member = TypeVar("Member")
Progress = Callable[[int], None]  # is told of each further number of messages that are done


def groups(
    members: Iterable[Member],
    size_of: Callable[[Member], int],
    most_bytes: int = 1 << 20,
    most_members: int | None = None,
) -> Iterator[list[Member]]:
    """Groups that keep the members' order. A member that is too large by itself goes alone."""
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
