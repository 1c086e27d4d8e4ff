"""Cut a stream of messages into batches, and share a large job among processes.

A pool of threads deals the batches out. Each thread hands its batch to a forked worker, over a pipe
that is that worker's alone. `ProcessPoolExecutor` would not do: its workers share one pipe, so one
that is killed while writing hangs the rest.
"""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Generic, TypeVar

from nbspam.errors import TryAgainError
from nbspam.sources import Item

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Done = TypeVar("Done")

# Batches of large messages are cut shorter, to about this many bytes for each one asked for.
_BYTES_PER_MESSAGE = 5000
# Fewer messages than this are done before a pool would have started.
_MESSAGES_WORTH_A_POOL = 2400
_BATCHES_WORTH_PREPARING = 3
# The parent reads and merges for all the workers, and cannot keep more than these busy.
_MOST_WORKERS_UNASKED = 8
# A worker has its next batch waiting, so that it is never idle while the parent is busy.
_BATCHES_IN_HAND = 2
# Results come in order, so a slow batch holds up the rest once this many for each worker wait.
_BATCHES_AHEAD = 4


def map_batches(
    work: Callable[[list[Item]], Done],
    items: Iterable[Item],
    batch_size: int,
    jobs: int | None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[Done]:
    """`work` on each batch, in order, in `jobs` processes; None means one for each core.

    `prepare` is called before a job of several batches, and the processes inherit what it does.
    """
    batches = _batches(items, batch_size)
    worth_a_pool = _MESSAGES_WORTH_A_POOL // batch_size
    opening = list(islice(batches, worth_a_pool))
    is_large = len(opening) == worth_a_pool
    batches = chain(iter(opening), batches)
    if len(opening) >= _BATCHES_WORTH_PREPARING and prepare:
        prepare()
    # A child would inherit the locks that other threads hold, and might wait on them for ever.
    if is_large and jobs != 1 and threading.active_count() == 1:
        return _in_processes(work, batches, jobs)
    return map(work, batches)


def _batches(items: Iterable[Item], batch_size: int) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.size
        if len(batch) == batch_size or size >= batch_size * _BYTES_PER_MESSAGE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_processes(
    work: Callable[[list[Item]], Done], batches: Iterator[list[Item]], jobs: int | None
) -> Iterator[Done]:
    from concurrent.futures import Future, ThreadPoolExecutor

    import joblib  # which knows of a container's limit on cores

    jobs = jobs or min(joblib.cpu_count(), _MOST_WORKERS_UNASKED)
    if jobs == 1:
        yield from map(work, batches)
        return
    free: SimpleQueue[_Worker[Done]] = SimpleQueue()

    def in_a_free_worker(batch: list[Item]) -> Done:
        worker = free.get()
        try:
            return worker.do(batch)
        finally:
            free.put(worker)

    # The workers are killed first, which ends any wait that a thread is in.
    with ThreadPoolExecutor(jobs * _BATCHES_IN_HAND) as threads, ExitStack() as stack:
        for worker in [_Worker(work, stack) for _ in range(jobs)] * _BATCHES_IN_HAND:
            free.put(worker)
        waiting: deque[Future[Done]] = deque()
        for batch in batches:
            waiting.append(threads.submit(in_a_free_worker, batch))
            if len(waiting) > jobs * _BATCHES_AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


class _Worker(Generic[Done]):
    """A forked process, which lives until `stack` closes. It inherits `work`, and so the model."""

    def __init__(self, work: Callable[[list[Item]], Done], stack: ExitStack) -> None:
        import multiprocessing

        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._pipe, far_end = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(work, far_end, os.getpid()), daemon=True
        )
        # Ctrl-C reaches every process, but is the parent's job: workers inherit it blocked.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with warnings.catch_warnings():
                # No Python thread is running, but Python also counts the idle ones of a library
                # such as OpenMP, which no worker uses.
                warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        finally:
            far_end.close()  # so that the pipe ends when the worker does
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def do(self, batch: list[Item]) -> Done:
        """The result of one batch. Threads get their answers in the order in which they asked."""
        try:
            with self._sending:
                self._pipe.send(batch)
                self._receiving.acquire()
            try:
                result: Done
                result, failure = self._pipe.recv()
            finally:
                self._receiving.release()
        except (EOFError, OSError) as error:
            raise TryAgainError(
                "a worker was killed, perhaps for memory", "try fewer --jobs"
            ) from error
        if failure:
            raise failure
        return result


def _serve(work: Callable[[list[Item]], object], pipe: "Connection", parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            try:
                pipe.send((work(pipe.recv()), None))
            except Exception as error:
                pipe.send((None, error))
