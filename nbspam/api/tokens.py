"""Messages to tokens, one at a time or in bulk."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from nbspam import features
from nbspam.mail import message as mail

if TYPE_CHECKING:
    from nbspam.corpus import Inputs, Item

Message = bytes | bytearray | str  # raw mail, or as text a body alone
Done = TypeVar("Done")

# So many are done one by one at the start, so that the first results do not wait for a batch.
_PROMPT_MESSAGES = 32
_BATCH_MESSAGES = 200


def body_and_header_tokens(message: Message) -> tuple[bytes, bytes]:
    """The features as two strings."""
    parsed = mail.from_text(message) if isinstance(message, str) else mail.parse(message)
    return features.tokens(parsed)


def token_string(message: Message) -> bytes:
    """The features with spaces between, and with repeats."""
    return b" ".join(body_and_header_tokens(message))


def token_set(message: Message) -> set[bytes]:
    """The features in the form that models use."""
    return set(token_string(message).split())


def tokenize(message: Message) -> list[str]:
    """A message's binary features, sorted. Bytes are raw mail; a string is a body alone."""
    return [token.decode() for token in sorted(token_set(message))]


def tokenize_all(inputs: "Inputs", jobs: int | None = None) -> Iterator[tuple[str, list[str]]]:
    """`(source, tokens)` for each message, in input order."""
    for source, _, tokens in for_each(lambda m: " ".join(tokenize(m)), inputs, False, jobs):
        yield source, tokens.split(" ") if tokens else []


def for_each(
    work: Callable[[Message], Done],
    inputs: "Inputs",
    need_labels: bool,
    jobs: int | None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[tuple[str, str, Done]]:
    """`(source, label, work(message))` in input order. `prepare` is called if there are many."""

    def on_batch(items: "list[Item]") -> list[tuple[str, str, Done]]:
        return [(item.source, item.label, work(item.content)) for item in items]

    items = inputs.read(need_labels)
    # Standard input may trickle in, and a batch would hold its results back.
    for item in islice(items, None if inputs.reads_stdin() else _PROMPT_MESSAGES):
        yield from on_batch([item])
    from nbspam import workers

    for batch in workers.map_batches(on_batch, items, _BATCH_MESSAGES, jobs, prepare):
        yield from batch
