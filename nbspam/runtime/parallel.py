"""Cut a stream of messages into batches, and share a large job among processes.

Forked workers take the batches in turn, each over a pipe of its own. `ProcessPoolExecutor` would
not do: its workers share one pipe, so one that is killed while writing hangs the rest.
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

Done = TypeVar("Done")

# Batches of large messages are cut shorter, to about this many bytes for each one asked for.
_BYTES_PER_MESSAGE = 5000
# Fewer messages than this are done before a pool would have started.
_MESSAGES_WORTH_A_POOL = 2400
_BATCHES_WORTH_PREPARING = 3
# The parent reads and merges for all the workers, and cannot keep more than these busy.
_MOST_WORKERS_UNASKED = 8
# A worker has further batches waiting, so that it is never idle while the parent is busy.
_BATCHES_IN_HAND = 4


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
    batches = groups(items, lambda item: item.size, batch_size * _BYTES_PER_MESSAGE, batch_size)
    worth_a_pool = _MESSAGES_WORTH_A_POOL // batch_size
    opening = list(islice(batches, worth_a_pool))
    batches = chain(iter(opening), batches)
    if len(opening) >= _BATCHES_WORTH_PREPARING and prepare:
        prepare()
    # A child would inherit the locks that other threads hold, and might wait on them for ever.
    if len(opening) == worth_a_pool and jobs != 1 and threading.active_count() == 1:
        import joblib  # which knows of a container's limit on cores

        if (jobs := jobs or min(joblib.cpu_count(), _MOST_WORKERS_UNASKED)) > 1:
            return _in_processes(work, batches, jobs)
    return map(work, batches)


def _in_processes(
    work: Callable[[list[Item]], Done], batches: Iterator[list[Item]], jobs: int
) -> Iterator[Done]:
    with ExitStack() as stack:
        pipes: list[Connection] = []
        for _ in range(jobs):
            pipes.append(_fork(work, pipes, stack))
        waiting: deque[Connection] = deque()
        for pipe, batch in zip(cycle(pipes), batches):
            with suppress(OSError):  # the worker has died, which its missing result will show
                pipe.send(batch)
            waiting.append(pipe)
            if len(waiting) == jobs * _BATCHES_IN_HAND:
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
    work: Callable[[list[Item]], object], others: list["Connection"], stack: ExitStack
) -> "Connection":
    """The pipe to a new worker, which lives until `stack` closes. It inherits the model."""
    import multiprocessing

    pipe, far_end = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(work, far_end, [pipe, *others]), daemon=True
    )
    # Ctrl-C reaches every process, but is the parent's job: workers inherit it blocked.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with far_end, warnings.catch_warnings():
            # No Python thread is running, but Python also counts the idle ones of a library
            # such as OpenMP, which no worker uses.
            warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
            process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return pipe


def _serve(
    work: Callable[[list[Item]], object], pipe: "Connection", parents_ends: list["Connection"]
) -> None:
    """A worker's life. Threads receive and send, so that the work waits for neither."""

    def forever(step: Callable[[], object]) -> None:
        try:
            while True:
                step()
        finally:  # the parent has gone
            os._exit(1)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in parents_ends:  # or a pipe would outlast the parent
        end.close()
    batches: SimpleQueue[list[Item]] = SimpleQueue()
    results: SimpleQueue[tuple[object, Exception | None]] = SimpleQueue()
    for step in (lambda: batches.put(pipe.recv()), lambda: pipe.send(results.get())):
        threading.Thread(target=forever, args=[step], daemon=True).start()
    while True:
        try:
            results.put((work(batches.get()), None))
        except Exception as error:
            results.put((None, error))
