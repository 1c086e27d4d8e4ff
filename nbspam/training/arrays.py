"""Array types, and functions on runs: many lists of different lengths, laid end to end in an array.

Runs are given as two arrays, of their values and of their lengths. A string of tokens is handled in
the same way, because an object for each token would cost more than all the rest of the work.
"""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

_WORD_BYTES = 8
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD_BYTES + 1)], np.uint64)
_HASH_KEY = np.frombuffer(os.urandom(3 * _WORD_BYTES), np.uint64) | np.uint64(1)


def sums(values: NDArray[Any], lengths: Ints) -> NDArray[Any]:
    """Return the sum of each run, or its number of true flags. A run may be empty.

    >>> sums(np.array([1, 2, 3]), lengths=np.array([2, 0, 1])).tolist()
    [3, 0, 3]
    """
    filled = lengths > 0
    result = np.zeros(len(lengths), np.int64 if values.dtype == bool else values.dtype)
    starts = np.cumsum(lengths) - lengths
    result[filled] = np.add.reduceat(values, starts[filled], dtype=result.dtype)
    return result


def sorted_within(ids: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Sort each run of 32-bit ids and remove its repeats. Return the new ids and lengths."""
    # A key has the run's number above the id, so that one sort orders every run.
    id_bits = int(ids.max(initial=0)).bit_length()
    key_type = np.int32 if len(lengths) << id_bits < 2**31 else np.int64  # 32 bits sort faster.
    run_starts: Ints = np.arange(0, (len(lengths) + 1) << id_bits, 1 << id_bits, dtype=key_type)
    keys = np.repeat(run_starts[:-1], lengths)
    keys |= ids
    keys.sort()
    keys = keys.compress(firsts(keys))
    new_lengths = np.diff(np.searchsorted(keys, run_starts))
    keys &= (1 << id_bits) - 1
    return keys.astype(np.int32, copy=False), new_lengths


def firsts(ordered: Ints) -> Flags:
    """Return flags that are true where a sorted array takes a new value."""
    flags = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=flags[1:])
    return flags


def number(text: bytes) -> tuple[Ints, Ints, bytes]:
    """Number the different tokens in a string, without making an object for each token.

    Returns each token's number and offset, and the different tokens in the order of their numbers.
    """
    tokens = TokenSpans.of(text)
    hashes = tokens.hashes()
    order = hashes.argsort()
    is_first = firsts(hashes.take(order))
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.cumsum(is_first) - 1
    return numbers, tokens.starts, tokens.joined(order[is_first])


class TokenSpans(NamedTuple):
    """The places of the tokens in a string that has spaces between them."""

    data: NDArray[np.uint8]  # The string, with spaces after it so that a word can be read anywhere.
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, text: bytes) -> "TokenSpans":
        data = np.frombuffer(text + b" " * _WORD_BYTES, np.uint8)
        edges = np.flatnonzero(np.diff(data != ord(" "), prepend=False))
        starts = edges[::2].copy()  # A contiguous array is faster to index with.
        return cls(data, starts, edges[1::2] - starts)

    def joined(self, chosen: Ints) -> bytes:
        """Return the tokens with these indexes, each followed by a space."""
        starts, lengths = self.starts[chosen], self.lengths[chosen] + 1
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return bytes(self.data.take(shifts + np.arange(len(shifts))))

    def start_with(self, prefix: bytes, first: int) -> Flags:
        """Return whether each token from index `first` on has a prefix of up to eight bytes."""
        openings = self._words()[self.starts[first:]] & _LOW_BYTES[len(prefix)]
        has_prefix: Flags = openings == np.uint64(int.from_bytes(prefix, "little"))
        return has_prefix

    def hashes(self) -> NDArray[np.uint64]:
        """Return a 64-bit hash of each token, by which different tokens are told apart.

        The chance that any two of a million tokens share a hash is below one in ten million. Each
        run of the program has a random key, so no sender can arrange it.
        """
        words, starts, lengths = self._words(), self.starts, self.lengths
        hashes: NDArray[np.uint64] = lengths.astype(np.uint64) * _HASH_KEY[0]
        state = hashes
        unfinished = np.arange(len(starts))
        # Each pass mixes in eight more bytes of the tokens that have them.
        while len(unfinished):
            state ^= words[starts] & _LOW_BYTES.take(lengths, mode="clip")
            for multiplier in _HASH_KEY[1:]:
                state *= multiplier
                state ^= state >> np.uint64(32)
            if state is not hashes:
                hashes[unfinished] = state
            longer = np.flatnonzero(lengths > _WORD_BYTES)
            unfinished, state = unfinished.take(longer), state.take(longer)
            starts, lengths = starts.take(longer) + _WORD_BYTES, lengths.take(longer) - _WORD_BYTES
        return hashes

    def _words(self) -> NDArray[np.uint64]:
        """Return the eight bytes at every offset, as a view whose items overlap."""
        return np.ndarray(len(self.data) - _WORD_BYTES + 1, "<u8", self.data, strides=(1,))
