"""Process a stream of messages in batches, using several processes for a large job.

Forked workers take the batches in turn, each over its own pipe. `ProcessPoolExecutor` is not used
because its workers share one pipe, so a worker that is killed while writing hangs the others.

joblib and multiprocessing are imported only when needed, to speed up a cold start.
"""

import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, cycle, islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from nbspam.errors import TryAgainError
from nbspam.sources.scan import Item
from nbspam.util.grouping import groups

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Batch = TypeVar("Batch")
BatchResult = TypeVar("BatchResult")

# A batch holds at most `batch_size` times this many bytes, so large messages make shorter batches.
_BYTES_PER_MESSAGE = 5000
# One process finishes fewer messages than this in the time that starting workers would take.
_MESSAGES_WORTH_A_POOL = 2400
# The parent reads and merges for all the workers, and cannot keep more than these busy.
_MAX_DEFAULT_WORKERS = 8
# A worker has further batches waiting, so that it is never idle while the parent is busy.
_BATCHES_PER_WORKER = 4


def map_batches(
    work: Callable[[list[Item]], BatchResult],
    items: Iterable[Item],
    batch_size: int,
    jobs: int | None,
) -> Iterator[BatchResult]:
    """Split `items` into batches of up to `batch_size`, and call `map_in_order` on those."""
    batches = groups(items, lambda item: item.size, batch_size * _BYTES_PER_MESSAGE, batch_size)
    return map_in_order(work, batches, _MESSAGES_WORTH_A_POOL // batch_size, jobs)


def map_in_order(
    work: Callable[[Batch], BatchResult],
    batches: Iterator[Batch],
    batches_worth_a_pool: int,
    jobs: int | None,
) -> Iterator[BatchResult]:
    """Yield `work(batch)` for each batch, in order.

    `jobs` is the number of processes, and None means one for each core, up to eight. A job with
    fewer than `batches_worth_a_pool` runs in this process. That many are read before any fork, so
    the workers inherit whatever reading them has built.

    An exception from `work` is raised here. A worker that is killed raises `TryAgainError`.
    """
    first_batches = list(islice(batches, batches_worth_a_pool))
    batches = chain(iter(first_batches), batches)
    # A child would inherit the locks that other threads hold, and might wait on them for ever.
    if len(first_batches) == batches_worth_a_pool and jobs != 1 and threading.active_count() == 1:
        import joblib  # Unlike os.cpu_count, joblib respects a container's limit on cores.

        if (jobs := jobs or min(joblib.cpu_count(), _MAX_DEFAULT_WORKERS)) > 1:
            return _in_processes(work, batches, jobs)
    return map(work, batches)


def _in_processes(
    work: Callable[[Batch], BatchResult], batches: Iterator[Batch], jobs: int
) -> Iterator[BatchResult]:
    with ExitStack() as stack:
        pipes: list[Connection] = []
        for _ in range(jobs):
            pipes.append(_fork(work, pipes, stack))
        waiting: deque[Connection] = deque()
        for pipe, batch in zip(cycle(pipes), batches):
            with suppress(OSError):  # If the worker has died, `_result` will report it.
                pipe.send(batch)
            waiting.append(pipe)
            if len(waiting) == jobs * _BATCHES_PER_WORKER:
                yield _result(waiting.popleft())
        yield from map(_result, waiting)


def _result(pipe: "Connection") -> Any:
    try:
        result, failure = pipe.recv()
    except (EOFError, OSError):
        failure = TryAgainError("a worker was killed, perhaps for memory", "try fewer --jobs")
    if failure:
        raise failure
    return result


def _fork(
    work: Callable[[Any], object], others: list["Connection"], stack: ExitStack
) -> "Connection":
    """Start a worker that lives until `stack` closes, and return the pipe to it."""
    import multiprocessing

    pipe, worker_end = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_run_worker, args=(work, worker_end, [pipe, *others]), daemon=True
    )
    # Ctrl-C reaches every process, but only the parent should handle it. Workers inherit this mask.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with worker_end, warnings.catch_warnings():
            # No Python thread is running, but Python also counts the idle ones of a library
            # such as OpenMP, which no worker uses.
            warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
            process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    return pipe


def _run_worker(
    work: Callable[[Any], object], pipe: "Connection", parents_ends: list["Connection"]
) -> None:
    """Process batches until killed. Two threads do the receiving and sending in the meantime."""

    def forever(step: Callable[[], object]) -> None:
        try:
            while True:
                step()
        finally:  # The pipe has closed, so the parent has exited.
            os._exit(1)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in parents_ends:  # Otherwise the pipes would stay open after the parent exits.
        end.close()
    batches: SimpleQueue[object] = SimpleQueue()
    results: SimpleQueue[tuple[object, Exception | None]] = SimpleQueue()
    for step in (lambda: batches.put(pipe.recv()), lambda: pipe.send(results.get())):
        threading.Thread(target=forever, args=[step], daemon=True).start()
    while True:
        try:
            results.put((work(batches.get()), None))
        except Exception as error:
            results.put((None, error))
