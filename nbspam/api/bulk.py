"""Do a job for each of many messages: in order, in parallel, and past any that fail."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from nbspam.errors import NbspamError, TryAgainError, UsageError
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import Preview, preview_of
from nbspam.model.scoring import Result
from nbspam.runtime import parallel
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Item, Scan
from nbspam.tokenizer import Content, Tokenizer
from nbspam.util.grouping import groups

Done = TypeVar("Done")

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
    features = Tokenizer(words_only=words_only).features(message, with_ngrams=False)
    return [token.decode() for token in sorted(features.token_set())]


def tokenize_all(
    inputs: Data, jobs: int | None = None, *, words_only: bool = False, scan: Scan | None = None
) -> Iterator[tuple[str, list[str]]]:
    """`(source, tokens)` for each message, in input order."""

    def joined(messages: list[Content]) -> list[str]:
        return [" ".join(tokenize(each, words_only=words_only)) for each in messages]

    for source, _, tokens in for_each(joined, inputs, jobs, scan):
        yield source, tokens.split(" ") if tokens else []


def with_previews(judge: OpenModel, messages: list[Content]) -> list[tuple[Result, Preview]]:
    """The verdict on each message, and its caption. It is parsed once for both."""
    parsed = list(map(judge.model.tokenizer.parse, messages))
    return list(zip(judge.classify_group(parsed), map(preview_of, parsed), strict=True))


def for_each(
    work: Callable[[list[Content]], list[Done]],
    inputs: Data,
    jobs: int | None,
    scan: Scan | None = None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[tuple[str, str, Done]]:
    """`(source, label, result)` in input order, where `work` gives the results of some messages.

    `prepare` is called if there are many. If `scan` has an `on_error`, that is told of each input
    or message that fails, and the rest are still done.
    """
    mail, on_error = as_inputs(inputs), scan and scan.on_error

    def attempt(item: Item) -> tuple[str, str, Done] | NbspamError:
        try:
            return item.source, item.label, work([item.content])[0]
        except Exception as error:
            if not on_error:
                raise
            return _naming(item.source, error)

    def attempt_all(batch: list[Item]) -> list[tuple[str, str, Done] | NbspamError]:
        try:
            contents: Iterator[Content] = (item.content for item in batch)
            done = [each for group in groups(contents, len) for each in work(group)]
        except Exception:  # find out which message it was
            return list(map(attempt, batch))
        return [(item.source, item.label, each) for item, each in zip(batch, done, strict=True)]

    def outcomes() -> Iterator[tuple[str, str, Done] | NbspamError]:
        items = mail.read(scan or Scan())
        # Standard input may trickle in, and a batch would hold its results back.
        yield from map(attempt, islice(items, None if mail.reads_stdin() else _PROMPT_MESSAGES))
        for batch in parallel.map_batches(attempt_all, items, _BATCH_MESSAGES, jobs, prepare):
            yield from batch

    for outcome in outcomes():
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
