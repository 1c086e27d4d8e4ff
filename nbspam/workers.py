"""Share batches of messages among processes, in order and in bounded memory."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from nbspam.corpus import Item

Done = TypeVar("Done")

_BATCH_MESSAGES = 250
_BATCH_BYTES = 2 << 20
# Fewer batches than this are done before a pool would have started.
_BATCHES_WORTH_A_POOL = 10
# joblib does not wait for a slow consumer, so it is given only this much for each worker at once.
_BATCHES_PER_ROUND = 16
# The parent reads and merges for all of them, and cannot keep more than these busy.
_MOST_WORKERS_UNASKED = 8


def map_batches(
    work: Callable[[list[Item]], Done], items: Iterable[Item], jobs: int | None
) -> Iterator[Done]:
    """`work` on each batch. `jobs` is the number of processes; None means one for each core."""
    batches = _batches(items)
    opening = list(islice(batches, 0 if jobs == 1 else _BATCHES_WORTH_A_POOL))
    worth_a_pool = len(opening) == _BATCHES_WORTH_A_POOL
    batches = chain(iter(opening), batches)
    del opening
    if worth_a_pool:
        import joblib

        jobs = jobs or min(joblib.cpu_count(), _MOST_WORKERS_UNASKED)
        if jobs > 1:
            return _in_pool(work, batches, jobs)
    return map(work, batches)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(item.content)
        if len(batch) == _BATCH_MESSAGES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_pool(
    work: Callable[[list[Item]], Done], batches: Iterator[list[Item]], jobs: int
) -> Iterator[Done]:
    import joblib

    warnings.filterwarnings("ignore", ".*tasks .* (cancelled|not used)", UserWarning, "joblib")
    pool = joblib.Parallel(
        jobs,
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    with pool:
        for first in batches:
            share = chain([first], islice(batches, _BATCHES_PER_ROUND * jobs - 1))
            yield from pool(map(joblib.delayed(work), share))


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it however it ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
