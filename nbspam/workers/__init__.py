"""Cut a stream of messages into batches, and start a pool only for a job that is worth one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from nbspam.corpus import Item

Done = TypeVar("Done")

_BATCH_MESSAGES = 600
_BATCH_BYTES = 3 << 20
# Fewer batches than this are done before a pool would have started.
_BATCHES_WORTH_A_POOL = 4


def map_batches(
    work: Callable[[list[Item]], Done],
    items: Iterable[Item],
    jobs: int | None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[Done]:
    """`work` on each batch, in order, in `jobs` processes; None means one for each core.

    `prepare` is called before a large job, and the processes inherit what it does.
    """
    batches = _batches(items)
    opening = list(islice(batches, _BATCHES_WORTH_A_POOL))
    is_large = len(opening) == _BATCHES_WORTH_A_POOL
    batches = chain(iter(opening), batches)
    if is_large and prepare:
        prepare()
    if is_large and jobs != 1:
        from nbspam.workers import pool  # brings in joblib

        return pool.ordered_map(work, batches, jobs)
    return map(work, batches)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.size
        if len(batch) == _BATCH_MESSAGES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
