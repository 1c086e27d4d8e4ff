"""Hashed character n-grams of a message's opening. The SVM uses them, and naive Bayes does not.

An n-gram here is four consecutive bytes. N-grams capture what word tokens leave out: letter case,
punctuation, misspellings and parts of words.
"""

import re
import sys
from collections.abc import Iterable
from itertools import compress, pairwise
from struct import pack, unpack

BUCKETS = 1 << 16

_SAMPLE_BYTES = 1000
_MULTIPLIER = 2654435761  # The constant of Knuth's multiplicative hash.
_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_SPACES = re.compile(b"   *")
_IS_EVEN = bytes(1 - byte % 2 for byte in range(256))


def of(messages: Iterable[tuple[str, str]]) -> list[bytes]:
    """Return the buckets of each `(subject, text)`, as sorted, distinct little-endian uint16.

    An n-gram's hash is the top 17 bits of its 32-bit product with the multiplier. Only the n-grams
    whose hash has its top bit clear are used, and the other 16 bits are the bucket. That halves the
    work and the space in the journal, with no measured loss of accuracy.
    """
    samples = [_sample(subject, text) for subject, text in messages]
    # numpy is far faster at this, but importing it takes longer than classifying one message.
    if "numpy" in sys.modules:
        return with_numpy(samples)
    return [without_numpy(sample) for sample in samples]


def _sample(subject: str, text: str) -> bytes:
    """Return the bytes from which n-grams are taken, with each run of white space as one space."""
    opening = f"{subject} {text[: 3 * _SAMPLE_BYTES]}".encode(errors="replace")
    return _SPACES.sub(b" ", opening.translate(_TO_SPACES).strip())[:_SAMPLE_BYTES]


def without_numpy(sample: bytes) -> bytes:
    """Return one sample's buckets, in pure Python.

    A loop over the n-grams would be slow. Instead each gets its own 64 bits of one huge integer, so
    that a single multiplication hashes them all.
    """
    count = max(len(sample) - 3, 0)
    ngrams = bytearray(8 * count)
    for offset in range(4):
        ngrams[offset::8] = sample[offset : offset + count]
    hashes = (int.from_bytes(ngrams, "little") * _MULTIPLIER >> 15).to_bytes(len(ngrams), "little")
    low_bits = bytearray(2 * count)
    low_bits[0::2], low_bits[1::2] = hashes[0::8], hashes[1::8]
    top_bit_clear = hashes[2::8].translate(_IS_EVEN)
    buckets = sorted(set(compress(unpack(f"<{count}H", low_bits), top_bit_clear)))
    return pack(f"<{len(buckets)}H", *buckets)


def with_numpy(samples: list[bytes]) -> list[bytes]:
    """Return the buckets of each sample. The samples are concatenated and hashed in one pass."""
    import numpy as np  # Imported here to speed up a cold start.

    data = b"".join([sample + b"   " for sample in samples])
    lengths = np.array([len(sample) + 3 for sample in samples], np.int64)
    # A stride of one byte makes the uint32 values overlap, so that each is one n-gram.
    ngrams = np.ndarray(len(data), "<u4", data + b"   ", strides=(1,))
    hashes = ngrams * np.uint32(_MULTIPLIER) >> np.uint32(15)
    # Discard the n-grams that touch the three spaces after a sample.
    hashes[(np.cumsum(lengths)[:, None] - np.arange(1, 7)).clip(0)] = BUCKETS
    # A key has the sample's number above the bucket, so that one sort orders every sample.
    end = (len(samples) + 1) * BUCKETS
    starts = np.arange(0, end, BUCKETS, dtype=np.min_scalar_type(end))
    keys = np.sort((np.repeat(starts[:-1], lengths) | hashes).compress(hashes < BUCKETS))
    keys = np.concatenate([keys[:1], keys[1:].compress(keys[1:] != keys[:-1])])  # Drop repeats.
    buckets = keys.astype("<u2").tobytes()
    return [buckets[start:stop] for start, stop in pairwise(2 * keys.searchsorted(starts))]
