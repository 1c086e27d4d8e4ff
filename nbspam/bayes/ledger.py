"""Record which messages a model has counted, so that each is learned once and can be forgotten."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from struct import Struct

DIGEST_BYTES = 16
_HALVES = Struct("<QQ")


def digest(tokens: Iterable[bytes]) -> bytes:
    """Return a hash of a message's set of tokens, by which the ledger knows the message.

    It is the sum of the tokens' hashes, taken separately in two 64-bit halves. A sum does not
    depend on order, so training can hash each token of the vocabulary once and need not sort.

    >>> digest([b"win", b"now"]) == digest([b"now", b"win"])
    True
    """
    halves = list(_HALVES.iter_unpack(token_hashes(tokens)))
    first_sum = sum(first for first, _ in halves)
    second_sum = sum(second for _, second in halves)
    return _HALVES.pack(first_sum % 2**64, second_sum % 2**64)


def token_hashes(tokens: Iterable[bytes]) -> bytes:
    """Return the concatenated hashes of the tokens, each `DIGEST_BYTES` long."""
    from hashlib import blake2s  # Imported here, as loading OpenSSL would slow a cold start.

    return b"".join([blake2s(token).digest()[:DIGEST_BYTES] for token in tokens])


class Ledger:
    """The digests of each label's messages, now and at the end of training.

    A label's digests are sorted and concatenated. A message that was counted twice appears twice.
    """

    def __init__(self, trained: dict[str, bytes], current: dict[str, bytes]) -> None:
        self.trained = trained
        self.current = current

    def copies(self, message_digest: bytes) -> dict[str, int]:
        """Return how many times the message is counted under each label that has it."""
        spans = {label: _span(blob, message_digest) for label, blob in self.current.items()}
        return {label: stop - start for label, (start, stop) in spans.items() if stop > start}

    def record(self, message_digest: bytes, label: str, copies: int) -> None:
        """Set how many times the message is counted under a label."""
        blob = self.current.get(label, b"")
        start, stop = _span(blob, message_digest)
        self.current[label] = b"".join(
            [blob[: start * DIGEST_BYTES], message_digest * copies, blob[stop * DIGEST_BYTES :]]
        )

    def gain(self, label: str) -> int:
        """Return how many more messages a label has than it had after training."""
        now, then = self.current.get(label, b""), self.trained.get(label, b"")
        return (len(now) - len(then)) // DIGEST_BYTES

    def changes(self) -> tuple[int, int]:
        """Return how many messages have been added to a label since training, and removed."""
        if self.current == self.trained:
            return 0, 0
        trained, current = _digest_counts(self.trained), _digest_counts(self.current)
        return (current - trained).total(), (trained - current).total()


def _span(blob: bytes, message_digest: bytes) -> tuple[int, int]:
    """Return the range of indexes in `blob` at which a digest is, or would be inserted."""

    def digest_at(offset: int) -> bytes:
        return blob[offset : offset + DIGEST_BYTES]

    offsets = range(0, len(blob), DIGEST_BYTES)
    start = bisect_left(offsets, message_digest, key=digest_at)
    return start, bisect_right(offsets, message_digest, start, key=digest_at)


def _digest_counts(blobs: dict[str, bytes]) -> Counter[tuple[str, bytes]]:
    return Counter(
        (label, blob[offset : offset + DIGEST_BYTES])
        for label, blob in blobs.items()
        for offset in range(0, len(blob), DIGEST_BYTES)
    )
