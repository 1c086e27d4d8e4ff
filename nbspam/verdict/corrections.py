"""Remember messages that the model got wrong, so that the next like them is right at once.

One message hardly moves the counts of a large model, and giving it more weight would move every
verdict. So a correction keeps a sample of the message's own tokens, and speaks only for mail that
has much of that sample.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from math import sqrt
from typing import NamedTuple
from zlib import crc32

from nbspam.bayes.counts import Counts
from nbspam.labels import SPAM
from nbspam.verdict.calibration import Cutoffs, logit

MOST_CORRECTIONS = 500

_SAMPLE_TOKENS = 64
# A token is a message's own if no more than this share of the other side's mail has it.
_RARE_SHARE = 0.002
_LEAST_OWN_TOKENS = 8
# The likeness at which a correction starts to count, and that at which it decides.
_RAMP = 0.25, 0.55
_RAMP_WITHOUT_OWN_TOKENS = 0.8, 0.95
_PAST_CUTOFF = 1.5


class Correction(NamedTuple):
    """One message that was taught against the model's verdict, or without its full support."""

    digest: bytes  # as in the ledger
    is_spam: bool
    size: int  # how many tokens its sender wrote
    is_own: bool  # whether the sample is of its own tokens, or for lack of those of any
    sample: tuple[bytes, ...]

    def strength(self, shared: int, size: int) -> float:
        """From 0 to 1, for a message of `size` tokens that has `shared` of the sample."""
        # A longer message may only be quoting it.
        likeness = shared / len(self.sample) * sqrt(min(self.size / size, 1))
        start, full = _RAMP if self.is_own else _RAMP_WITHOUT_OWN_TOKENS
        return min(max((likeness - start) / (full - start), 0), 1)


def correction_of(
    digest: bytes, tokens: Collection[bytes], is_spam: bool, counts: Counts
) -> Correction:
    """`tokens` are those that the sender wrote, and `counts` hold the message already."""
    others = [each for label, each in counts.columns.items() if (label == SPAM) != is_spam]
    most = _RARE_SHARE * sum(each.messages for each in others)
    own = [
        token
        for token, row in zip(tokens, counts.vocabulary.find(tokens), strict=True)
        if row is None or sum(each.holding[row] for each in others) <= most
    ]
    is_own = len(own) >= _LEAST_OWN_TOKENS
    sample = sorted(own if is_own else tokens, key=lambda token: (crc32(token), token))
    return Correction(digest, is_spam, len(tokens), is_own, tuple(sample[:_SAMPLE_TOKENS]))


def shortfall(log_odds: float, is_spam: bool, cutoffs: Cutoffs) -> float:
    """What must be added to the log odds to put them well past the cut-off; 0 if they are."""
    if is_spam:
        return max(logit(cutoffs.spam) + _PAST_CUTOFF - log_odds, 0)
    return min(logit(cutoffs.ham) - _PAST_CUTOFF - log_odds, 0)


def is_needed(label: str, score: float | None, cutoffs: Cutoffs) -> bool:
    """Whether the score that a message had when it was taught fell short of its label."""
    return score is not None and bool(shortfall(logit(score), label == SPAM, cutoffs))


class Corrections:
    """The latest corrections, oldest first. It never changes: make another."""

    def __init__(self, each: Iterable[Correction] = ()) -> None:
        self.each = list(each)[-MOST_CORRECTIONS:]
        self._by_token: dict[bytes, list[int]] = defaultdict(list)
        self._is_indexed = False

    def __len__(self) -> int:
        return len(self.each)

    def prepare(self) -> None:
        """Spend time now, to match many messages faster."""
        if not self._is_indexed:
            for at, correction in enumerate(self.each):
                for token in correction.sample:
                    self._by_token[token].append(at)
            self._is_indexed = True

    def matches(self, tokens: set[bytes]) -> list[tuple[Correction, float]]:
        """Those that speak for a message with these tokens, with their strengths, oldest first."""
        if self._is_indexed:
            found = Counter(chain.from_iterable(filter(None, map(self._by_token.get, tokens))))
            shared = sorted(found.items())
        else:
            shared = list(enumerate(len(tokens.intersection(each.sample)) for each in self.each))
        return [
            (self.each[at], strength)
            for at, count in shared
            if count > _RAMP[0] * len(self.each[at].sample)
            and (strength := self.each[at].strength(count, len(tokens)))
        ]

    def shift(self, tokens: set[bytes], log_odds: float, cutoffs: Cutoffs) -> float:
        """What the strongest match adds to a message's log odds. The latest wins a tie."""
        if not (matches := self.matches(tokens)):
            return 0.0
        correction, strength = max(reversed(matches), key=lambda match: match[1])
        return strength * shortfall(log_odds, correction.is_spam, cutoffs)

    def without(self, digest: bytes) -> "Corrections":
        """All but a message's own."""
        kept = [each for each in self.each if each.digest != digest]
        return self if len(kept) == len(self.each) else Corrections(kept)

    def encode(self) -> bytes:
        """For the model's file."""
        return b"\n".join(map(_correction_line, self.each))

    @classmethod
    def decode(cls, data: bytes, file_format: int) -> "Corrections":
        """From a model's file."""
        return cls(map(_correction, data.splitlines()))


def _correction_line(each: Correction) -> bytes:
    start = b"%s %d %d %d" % (each.digest.hex().encode(), each.is_spam, each.size, each.is_own)
    return b" ".join([start, *each.sample])


def _correction(line: bytes) -> Correction:
    digest, is_spam, size, is_own, *sample = line.split()
    return Correction(
        bytes.fromhex(digest.decode()), is_spam == b"1", int(size), is_own == b"1", tuple(sample)
    )
