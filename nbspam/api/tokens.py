"""Messages to tokens, one at a time or in bulk."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from nbspam.errors import NbspamError, TryAgainError, UsageError
from nbspam.grouping import groups
from nbspam.tokenizers import Content, Tokenizer

if TYPE_CHECKING:
    from nbspam.sources import Data, Item, ReadLog

Done = TypeVar("Done")
OnError = Callable[[NbspamError], None]

# So many are done one by one at the start, so that the first results do not wait for a batch.
_PROMPT_MESSAGES = 8
_BATCH_MESSAGES = 200


def tokenize(message: Content, *, words_only: bool = False) -> list[str]:
    """A message's binary features, sorted. Bytes are raw mail; a string is a body alone."""
    if not isinstance(message, Content):
        raise UsageError(
            f"tokenize takes one message as bytes or str, not a {type(message).__name__}",
            "for many, use tokenize_all",
        )
    features = Tokenizer(words_only=words_only).features(message, with_grams=False)
    return [token.decode() for token in sorted(features.token_set())]


def tokenize_all(
    inputs: "Data",
    jobs: int | None = None,
    *,
    words_only: bool = False,
    on_error: OnError | None = None,
    log: "ReadLog | None" = None,
) -> Iterator[tuple[str, list[str]]]:
    """`(source, tokens)` for each message, in input order."""

    def joined(messages: list[Content]) -> list[str]:
        return [" ".join(tokenize(each, words_only=words_only)) for each in messages]

    for source, _, tokens in for_each(joined, inputs, False, jobs, on_error=on_error, log=log):
        yield source, tokens.split(" ") if tokens else []


def for_each(
    work: Callable[[list[Content]], list[Done]],
    inputs: "Data",
    need_labels: bool,
    jobs: int | None,
    prepare: Callable[[], None] | None = None,
    *,
    on_error: OnError | None = None,
    log: "ReadLog | None" = None,
    known_labels: Collection[str] = (),
) -> Iterator[tuple[str, str, Done]]:
    """`(source, label, result)` in input order, where `work` gives the results of some messages.

    `prepare` is called if there are many.
    With `on_error`, it is told of each input or message that fails, and the rest are still done.
    """
    from nbspam.sources import as_inputs

    def attempt(item: "Item") -> tuple[str, str, Done] | NbspamError:
        try:
            return item.source, item.label, work([item.content])[0]
        except Exception as error:
            if on_error is None:
                raise
            return _naming(item.source, error)

    def attempt_all(batch: "list[Item]") -> list[tuple[str, str, Done] | NbspamError]:
        try:
            contents: Iterator[Content] = (item.content for item in batch)
            done = [each for group in groups(contents, len) for each in work(group)]
        except Exception:  # find out which message it was
            return list(map(attempt, batch))
        return [(item.source, item.label, each) for item, each in zip(batch, done, strict=True)]

    def batches() -> Iterator[list[tuple[str, str, Done] | NbspamError]]:
        mail = as_inputs(inputs)
        items = mail.read(
            need_labels, known_labels=known_labels, log=log, keep_going=on_error is not None
        )
        # Standard input may trickle in, and a batch would hold its results back.
        for item in islice(items, None if mail.reads_stdin() else _PROMPT_MESSAGES):
            yield [attempt(item)]
        from nbspam import parallel

        yield from parallel.map_batches(attempt_all, items, _BATCH_MESSAGES, jobs, prepare)

    for batch in batches():
        for outcome in batch:
            if not isinstance(outcome, NbspamError):
                yield outcome
            elif on_error:
                on_error(outcome)


def _naming(source: str, error: Exception) -> NbspamError:
    """The error as one line that says which message it was, and holds none of its text."""
    if isinstance(error, NbspamError):
        return error
    if isinstance(error, MemoryError):
        return TryAgainError(f"{source}: out of memory", "raise the limit, or prune the model")
    return NbspamError(f"{source}: internal error, please report it: {type(error).__name__}")
