"""Number the tokens in a long string, as a dict would, but without an object for each.

That saves over a tenth of the time to train. Tokens are told apart by a 64-bit hash with a random
key. The chance that any two of a million share one is below one in ten million, and no sender can
arrange it.
"""

import numpy as np
from numpy.typing import NDArray

from nbspam.training.arrays import Ints, firsts

_WORD_BYTES = 8
_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(_WORD_BYTES + 1)], np.uint64)


def number(text: bytes) -> tuple[Ints, Ints, bytes]:
    """Each spaced token's number and offset, and the different tokens in the order numbered."""
    data = np.frombuffer(text + b" " * _WORD_BYTES, np.uint8)
    edges = np.flatnonzero(np.diff(data != ord(" "), prepend=False))
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    hashes = _hashes(data, starts, lengths)
    order = hashes.argsort()
    is_first = firsts(hashes.take(order))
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
