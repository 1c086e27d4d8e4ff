"""Apply a function to many messages: in input order, in parallel, and past any that fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import TypeVar

from nbspam.errors import NbspamError, TryAgainError
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import Preview, preview_of
from nbspam.model.scoring import Result
from nbspam.runtime import parallel
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Item, MessageBatch, Scan
from nbspam.tokenizer import Content
from nbspam.util.grouping import groups

Output = TypeVar("Output")
# Takes some messages that are in memory together, and returns one output for them all.
BatchWork = Callable[[MessageBatch], Output]
_Batch = MessageBatch | list[Item]  # An item may not have been read from its file yet.

# The first few messages are processed one by one, so that their results do not wait for a batch.
_UNBATCHED_MESSAGES = 8
# The work on a message is estimated by its size, but counts as at least this many bytes.
_LEAST_TEXT_BYTES = 500
_LEAST_MAIL_BYTES = 5000
_BATCH_BYTES = 1_000_000
# Less work than this is finished in the time that importing numpy would take.
_BYTES_WORTH_PREPARING = 800_000
# One process finishes fewer batches than this in the time that starting workers would take.
_BATCHES_WORTH_A_POOL = 12


def classify_with_previews(
    classifier: OpenModel, messages: Sequence[Content], with_openings: bool = True
) -> tuple[list[Result], list[Preview]]:
    """Return each message's result, and its sender and subject. It is parsed once for both.

    A plain text has neither, so its preview is its opening words, or else is blank.
    """
    tokenizer = classifier.model.tokenizer
    parsed = tokenizer.parse_all(messages)
    blank = Preview()
    previews = [
        preview_of(tokenizer.parse(message))
        if with_openings or not isinstance(message, str)
        else blank
        for message in parsed
    ]
    return classifier.classify_group(parsed), previews


def for_each(
    work: Callable[[Sequence[Content]], Sequence[Output]],
    inputs: Data,
    jobs: int | None,
    scan: Scan | None = None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[tuple[str, str, Output]]:
    """Yield `(source, label, output)` for each message, in input order.

    `work` takes some messages, and returns an output for each. The other parameters are those of
    `for_each_batch`.
    """

    def with_sources(batch: MessageBatch) -> list[tuple[str, str, Output]]:
        return list(zip(batch.sources, batch.labels, work(batch.contents), strict=True))

    return chain.from_iterable(for_each_batch(with_sources, inputs, jobs, scan, prepare))


def for_each_batch(
    work: BatchWork[Output],
    inputs: Data,
    jobs: int | None,
    scan: Scan | None = None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[Output]:
    """Divide the messages into batches, and yield `work(batch)` for each, in input order.

    Parameters
    ----------
    work : callable
        Takes a `MessageBatch`. It may run in another process.
    inputs : Data
        The messages. If they arrive through a pipe, no batch waits for more of them.
    jobs : int or None
        The number of worker processes for a large input. None means one for each core.
    scan : Scan, optional
        How to read the inputs. If it has an `on_error`, that receives the error for each input or
        message that fails, and the rest are still processed.
    prepare : callable, optional
        Called once if there are many messages, before any workers start.
    """
    mail = as_inputs(inputs)
    scan = scan or Scan()
    on_error = scan.on_error

    def process(batch: _Batch) -> list[Output | NbspamError]:
        try:
            return [work(part) for part in _in_memory(batch)]
        except Exception as error:
            items = list(batch.items()) if isinstance(batch, MessageBatch) else batch
            if len(items) > 1:  # Repeat the batch one by one, to find the message that failed.
                return [outcome for item in items for outcome in process([item])]
            if not on_error:
                raise
            return [_error_for(items[0].source, error)]

    def outcomes() -> Iterator[list[Output | NbspamError]]:
        units = mail.read_batched(scan)
        if mail.may_arrive_slowly():
            yield from map(process, _preparing(map(_as_batch, units), prepare))
            return
        for unit in islice(units, _UNBATCHED_MESSAGES):
            if isinstance(unit, MessageBatch):
                units = chain([unit], units)
                break
            yield process([unit])
        batches = _preparing(_batched(units), prepare)
        yield from parallel.map_in_order(process, batches, _BATCHES_WORTH_A_POOL, jobs)

    for outcome in chain.from_iterable(outcomes()):
        if not isinstance(outcome, NbspamError):
            yield outcome
        elif on_error:
            on_error(outcome)


def _as_batch(unit: Item | MessageBatch) -> _Batch:
    return unit if isinstance(unit, MessageBatch) else [unit]


def _batched(units: Iterable[Item | MessageBatch]) -> Iterator[_Batch]:
    """Group single messages into batches. Rows and lines come in batches already."""
    for kind, run in groupby(units, type):
        if kind is MessageBatch:
            yield from map(_as_batch, run)
        else:
            items = (unit for unit in run if isinstance(unit, Item))
            yield from groups(items, lambda item: _effort(item.data), _BATCH_BYTES)


def _effort(data: bytes | str | Callable[[], bytes]) -> int:
    """Estimate the work on a message, in bytes."""
    if callable(data):
        return _LEAST_MAIL_BYTES
    return max(len(data), _LEAST_TEXT_BYTES if isinstance(data, str) else _LEAST_MAIL_BYTES)


def _preparing(batches: Iterator[_Batch], prepare: Callable[[], None] | None) -> Iterator[_Batch]:
    """Pass the batches on, and call `prepare` as soon as they are enough to be worth it."""
    effort = 0
    for batch in batches:
        if prepare:
            contents = (
                batch.contents if isinstance(batch, MessageBatch) else [item.data for item in batch]
            )
            if len(contents) > 1:  # Messages that come one by one would gain nothing.
                effort += sum(map(_effort, contents))
            if effort >= _BYTES_WORTH_PREPARING:
                prepare()
                prepare = None
        yield batch


def _in_memory(batch: _Batch) -> Iterator[MessageBatch]:
    """Read a batch's files, in parts that are small enough to hold at once."""
    if isinstance(batch, MessageBatch):
        yield batch
        return
    read = ((item.source, item.label, item.content) for item in batch)
    for group in groups(read, lambda message: len(message[2])):
        sources, labels, contents = zip(*group, strict=True)
        yield MessageBatch(sources, labels, contents)


def _error_for(source: str, error: Exception) -> NbspamError:
    """Return a one-line error that names the message, and reveals none of its text."""
    if isinstance(error, NbspamError):
        return error
    if isinstance(error, MemoryError):
        return TryAgainError(f"{source}: out of memory", "raise the limit, or prune the model")
    return NbspamError(f"{source}: internal error, please report it: {type(error).__name__}")
