"""Which messages a model holds, so that each is learned once and forgotten exactly."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from operator import itemgetter
from struct import Struct

DIGEST_BYTES = 16
_HALVES = Struct("<QQ")


def digest(tokens: Iterable[bytes]) -> bytes:
    """A message's identity: its tokens' hashes, added up in two 64-bit halves.

    A sum has no order, so training hashes each word of the vocabulary once, and sorts nothing.
    """
    halves = list(_HALVES.iter_unpack(token_hashes(tokens))) or [(0, 0)]
    return _HALVES.pack(*(sum(half) % 2**64 for half in zip(*halves, strict=True)))


def token_hashes(tokens: Iterable[bytes]) -> bytes:
    """Each token's hash, end to end."""
    from hashlib import blake2s  # loads OpenSSL, which classifying has no use for

    hashes = map(blake2s.digest, map(blake2s, tokens))
    return b"".join(map(itemgetter(slice(DIGEST_BYTES)), hashes))


class Ledger:
    """For each label, the sorted digests of its messages end to end, once for each copy."""

    def __init__(self, trained: dict[str, bytes], current: dict[str, bytes]) -> None:
        self.trained = trained  # as `train` left them
        self.current = current

    def copies(self, identity: bytes) -> dict[str, int]:
        """The labels that hold the message, and how often."""
        spans = {label: _span(blob, identity) for label, blob in self.current.items()}
        return {label: stop - start for label, (start, stop) in spans.items() if stop > start}

    def record(self, identity: bytes, label: str, copies: int) -> None:
        """Set how often a label holds the message."""
        blob = self.current.get(label, b"")
        start, stop = _span(blob, identity)
        self.current[label] = b"".join(
            [blob[: start * DIGEST_BYTES], identity * copies, blob[stop * DIGEST_BYTES :]]
        )

    def gain(self, label: str) -> int:
        """How many more messages a label holds than it did after training."""
        now, then = self.current.get(label, b""), self.trained.get(label, b"")
        return (len(now) - len(then)) // DIGEST_BYTES

    def changes(self) -> tuple[int, int]:
        """How many messages have joined a label since training, and how many have left one."""
        if self.current == self.trained:
            return 0, 0
        trained, current = _entries(self.trained), _entries(self.current)
        return (current - trained).total(), (trained - current).total()


def _span(blob: bytes, identity: bytes) -> tuple[int, int]:
    def entry(at: int) -> bytes:
        return blob[at : at + DIGEST_BYTES]

    offsets = range(0, len(blob), DIGEST_BYTES)
    start = bisect_left(offsets, identity, key=entry)
    return start, bisect_right(offsets, identity, start, key=entry)


def _entries(blobs: dict[str, bytes]) -> Counter[tuple[str, bytes]]:
    return Counter(
        (label, blob[at : at + DIGEST_BYTES])
        for label, blob in blobs.items()
        for at in range(0, len(blob), DIGEST_BYTES)
    )
