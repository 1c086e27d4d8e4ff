"""Array types, and work on many runs of different lengths laid end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

_WORD_BYTES = 8
_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(_WORD_BYTES + 1)], np.uint64)


def sums(values: NDArray[Any], lengths: Ints) -> NDArray[Any]:
    """The sum of each run. Flags are counted, and a run may be empty."""
    filled = lengths > 0
    result = np.zeros(len(lengths), np.int64 if values.dtype == bool else values.dtype)
    starts = np.cumsum(lengths) - lengths
    result[filled] = np.add.reduceat(values, starts[filled], dtype=result.dtype)
    return result


def sorted_within(ids: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Each run sorted and without repeats, and the new lengths. Ids are 32-bit."""
    run_starts = np.arange(len(lengths) + 1, dtype=np.int64) << 32
    keys = np.repeat(run_starts[:-1], lengths) | ids
    keys.sort()
    keys = keys[_firsts(keys)]
    return keys.astype(np.int32), np.diff(np.searchsorted(keys, run_starts))


def _firsts(ordered: Ints) -> Flags:
    """True where a sorted array takes a new value."""
    flags = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=flags[1:])
    return flags


def number(text: bytes) -> tuple[Ints, Ints, bytes]:
    """Each spaced token's number and offset, and the different tokens in the order numbered.

    A dict would do the same, but its object for each token adds over a tenth to the time to train.
    Tokens are told apart by a 64-bit hash with a random key. The chance that any two of a million
    share one is below one in ten million, and no sender can arrange it.
    """
    data = np.frombuffer(text + b" " * _WORD_BYTES, np.uint8)
    edges = np.flatnonzero(np.diff(data != ord(" "), prepend=False))
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    hashes = _hashes(data, starts, lengths)
    order = hashes.argsort()
    is_first = _firsts(hashes.take(order))
    numbers = np.empty(len(starts), np.int32)
    numbers[order] = np.cumsum(is_first) - 1
    examples = order[is_first]
    return numbers, starts, _slices(data, starts[examples], lengths[examples] + 1)


def _hashes(data: NDArray[np.uint8], starts: Ints, lengths: Ints) -> NDArray[np.uint64]:
    """Mix in eight bytes at a time, going on with the tokens that have more."""
    key = np.random.default_rng().integers(2**64, size=3, dtype=np.uint64) | np.uint64(1)
    words = np.ndarray(len(data) - _WORD_BYTES + 1, "<u8", data, strides=(1,))
    hashes = np.empty(len(starts), np.uint64)
    going = np.arange(len(starts))
    state = np.full(len(starts), key[0])
    while len(going):
        state ^= words[starts] & _LOW_BYTES.take(lengths, mode="clip")
        for multiplier in key[1:]:
            state *= multiplier
            state ^= state >> np.uint64(32)
        hashes[going] = state
        more = np.flatnonzero(lengths > _WORD_BYTES)
        going, state = going.take(more), state.take(more)
        starts, lengths = starts.take(more) + _WORD_BYTES, lengths.take(more) - _WORD_BYTES
    return hashes


def _slices(data: NDArray[np.uint8], starts: Ints, lengths: Ints) -> bytes:
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return bytes(data.take(shifts + np.arange(len(shifts))))
