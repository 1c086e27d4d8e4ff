"""Hashed runs of four bytes from the opening of a message, which only a refined model reads.

They see what words hide: letter case, punctuation, misspellings and parts of words.
"""

import re
import sys
from collections.abc import Iterable
from itertools import compress, pairwise
from struct import pack, unpack

BUCKETS = 1 << 16

_SAMPLE_BYTES = 1000
_MULTIPLIER = 2654435761  # Knuth's, which spreads 32-bit values well
_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_SPACES = re.compile(b"   *")
_IS_EVEN = bytes(1 - byte % 2 for byte in range(256))


def of(messages: Iterable[tuple[str, str]]) -> list[bytes]:
    """For each subject and text, the different buckets in order, each a little-endian uint16.

    A run's hash is the top 17 bits of its 32-bit product with the multiplier.
    Only the half of all runs whose hash has its top bit clear is used. That halves the work and
    the journal's share, and measures the same.
    """
    samples = [_sample(subject, text) for subject, text in messages]
    # numpy is far quicker at this, but importing it takes longer than classifying one message.
    return with_numpy(samples) if "numpy" in sys.modules else list(map(without_numpy, samples))


def _sample(subject: str, text: str) -> bytes:
    opening = f"{subject} {text[: 3 * _SAMPLE_BYTES]}".encode(errors="replace")
    return _SPACES.sub(b" ", opening.translate(_TO_SPACES).strip())[:_SAMPLE_BYTES]


def without_numpy(sample: bytes) -> bytes:
    """A sample's buckets. Each run gets 64 bits of one integer, so one product hashes them all."""
    count = max(len(sample) - 3, 0)
    runs = bytearray(8 * count)
    for at in range(4):
        runs[at::8] = sample[at : at + count]
    hashes = (int.from_bytes(runs, "little") * _MULTIPLIER >> 15).to_bytes(len(runs), "little")
    low_bits = bytearray(2 * count)
    low_bits[0::2], low_bits[1::2] = hashes[0::8], hashes[1::8]
    top_bit_clear = hashes[2::8].translate(_IS_EVEN)
    buckets = sorted(set(compress(unpack(f"<{count}H", low_bits), top_bit_clear)))
    return pack(f"<{len(buckets)}H", *buckets)


def with_numpy(samples: list[bytes]) -> list[bytes]:
    """The buckets of many samples, which are hashed laid end to end."""
    import numpy as np

    data = b"".join([sample + b"   " for sample in samples])
    lengths = np.array([len(sample) + 3 for sample in samples], np.int64)
    runs = np.ndarray(len(data), "<u4", data + b"   ", strides=(1,))
    hashes = runs * np.uint32(_MULTIPLIER) >> np.uint32(15)
    # The runs that start in the gap after a sample, or reach into it, are not used.
    hashes[(np.cumsum(lengths)[:, None] - np.arange(1, 7)).clip(0)] = BUCKETS
    end = (len(samples) + 1) * BUCKETS
    starts = np.arange(0, end, BUCKETS, dtype=np.min_scalar_type(end))
    keys = np.sort((np.repeat(starts[:-1], lengths) | hashes).compress(hashes < BUCKETS))
    keys = np.concatenate([keys[:1], keys[1:].compress(keys[1:] != keys[:-1])])
    buckets = keys.astype("<u2").tobytes()
    return [buckets[start:stop] for start, stop in pairwise(2 * keys.searchsorted(starts))]
