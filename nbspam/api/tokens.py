"""Messages to tokens, one at a time or in bulk."""

from collections.abc import Collection, Iterator
from itertools import islice

from nbspam import features, workers
from nbspam.corpus import Inputs, Item
from nbspam.mail import message as mail

Message = bytes | bytearray | str  # raw mail, or as text a body alone

# So many are done one by one at the start, so that the first results do not wait for a batch.
_PROMPT_MESSAGES = 100


def token_set(message: Message) -> set[bytes]:
    """The features in the form that models use."""
    return features.tokens(
        mail.from_text(message) if isinstance(message, str) else mail.parse(message)
    )


def tokenize(message: Message) -> list[str]:
    """A message's binary features, sorted. Bytes are raw mail; a string is a body alone."""
    return _as_text(token_set(message))


def tokenize_all(inputs: Inputs, jobs: int | None = None) -> Iterator[tuple[str, list[str]]]:
    """`(source, tokens)` for each message, in input order."""
    for source, _, tokens in stream(inputs, False, jobs):
        yield source, _as_text(tokens)


def stream(
    inputs: Inputs, need_labels: bool, jobs: int | None
) -> Iterator[tuple[str, str, Collection[bytes]]]:
    """`(source, label, tokens)` for each message, in input order."""
    items = inputs.read(need_labels)
    # Standard input may trickle in, and a batch would hold its results back.
    one_by_one = jobs == 1 or inputs.reads_stdin()
    for item in islice(items, None if one_by_one else _PROMPT_MESSAGES):
        yield item.source, item.label, token_set(item.content)
    for batch in workers.map_batches(_packed, items, jobs):
        for source, label, tokens in batch:
            yield source, label, tokens.split()


def _packed(items: list[Item]) -> list[tuple[str, str, bytes]]:
    return [(item.source, item.label, b"\n".join(token_set(item.content))) for item in items]


def _as_text(tokens: Collection[bytes]) -> list[str]:
    return [token.decode() for token in sorted(tokens)]
