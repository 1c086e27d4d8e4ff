"""Apply a function to many messages: in input order, in parallel, and past any that fail."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from nbspam.errors import NbspamError, TryAgainError
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import Preview, preview_of
from nbspam.model.scoring import Result
from nbspam.runtime import parallel
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Item, Scan
from nbspam.tokenizer import Content
from nbspam.util.grouping import groups

Output = TypeVar("Output")

# The first few messages are processed one by one, so that their results do not wait for a batch.
_UNBATCHED_MESSAGES = 8
_BATCH_MESSAGES = 200


def classify_with_previews(
    classifier: OpenModel, messages: list[Content]
) -> list[tuple[Result, Preview]]:
    """Return each message's result, with its sender and subject. It is parsed once for both."""
    parsed = [classifier.model.tokenizer.parse(message) for message in messages]
    previews = [preview_of(message) for message in parsed]
    return list(zip(classifier.classify_group(parsed), previews, strict=True))


def for_each(
    work: Callable[[list[Content]], list[Output]],
    inputs: Data,
    jobs: int | None,
    scan: Scan | None = None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[tuple[str, str, Output]]:
    """Yield `(source, label, output)` for each message, in input order.

    Parameters
    ----------
    work : callable
        Takes a list of messages, and returns an output for each.
    inputs : Data
        The messages.
    jobs : int or None
        The number of worker processes for a large input. None means one for each core.
    scan : Scan, optional
        How to read the inputs. If it has an `on_error`, that receives the error for each input or
        message that fails, and the rest are still processed.
    prepare : callable, optional
        Called once before the workers start, and only if there are many messages.
    """
    mail = as_inputs(inputs)
    scan = scan or Scan()
    on_error = scan.on_error

    def process_one(item: Item) -> tuple[str, str, Output] | NbspamError:
        try:
            return item.source, item.label, work([item.content])[0]
        except Exception as error:
            if not on_error:
                raise
            return _error_for(item.source, error)

    def process_batch(batch: list[Item]) -> list[tuple[str, str, Output] | NbspamError]:
        try:
            contents: Iterator[Content] = (item.content for item in batch)
            outputs = [output for group in groups(contents, len) for output in work(group)]
        except Exception:  # Repeat the batch one by one, to find the message that failed.
            return [process_one(item) for item in batch]
        return [
            (item.source, item.label, output) for item, output in zip(batch, outputs, strict=True)
        ]

    def outcomes() -> Iterator[tuple[str, str, Output] | NbspamError]:
        items = mail.read(scan)
        # A batch would hold back the results of messages that arrive slowly.
        for item in islice(items, None if mail.may_arrive_slowly() else _UNBATCHED_MESSAGES):
            yield process_one(item)
        for batch in parallel.map_batches(process_batch, items, _BATCH_MESSAGES, jobs, prepare):
            yield from batch

    for outcome in outcomes():
        if not isinstance(outcome, NbspamError):
            yield outcome
        elif on_error:
            on_error(outcome)


def _error_for(source: str, error: Exception) -> NbspamError:
    """Return a one-line error that names the message, and reveals none of its text."""
    if isinstance(error, NbspamError):
        return error
    if isinstance(error, MemoryError):
        return TryAgainError(f"{source}: out of memory", "raise the limit, or prune the model")
    return NbspamError(f"{source}: internal error, please report it: {type(error).__name__}")
