"""What is kept of a corrected message, and how like it another message is."""

import struct
from array import array
from binascii import a2b_base64, b2a_base64
from collections.abc import Sequence
from math import sqrt
from typing import Any, NamedTuple
from zlib import crc32

from nbspam.bayes.counts import Counts
from nbspam.labels import SPAM
from nbspam.tokenizers import Features
from nbspam.verdict.origin import Origin

_SAMPLE_TOKENS = 64
# A token is a message's own if no more than this share of the other side's mail has it.
_RARE_SHARE = 0.002
LEAST_OWN_TOKENS = 8
# The share of the sample at which a correction starts to count, and that at which it decides.
LEAST_SHARED = 0.25
_RAMP = LEAST_SHARED, 0.55
_RAMP_WITHOUT_OWN_TOKENS = 0.8, 0.95
_REPLY_TOKENS = frozenset([b"has:in-reply-to", b"has:references"])


class Traits(NamedTuple):
    """What a message is compared with corrections by."""

    origin: Origin
    hashes: set[int]  # of the tokens that its sender wrote
    words: int  # how many of those are its body's

    @classmethod
    def of(cls, features: Features, origin: Origin) -> "Traits":
        """Those of a message."""
        sections = features.sections()
        return cls(origin, set(map(crc32, sections.written())), len(sections.body))

    @property
    def fingerprint(self) -> int:
        """The same for every delivered copy of it."""
        return sum(self.hashes)


class Correction(NamedTuple):
    """One message that the user taught on purpose."""

    key: bytes  # by which to take it back
    is_spam: bool
    log_odds: float  # that the model gave it when it was taught
    is_reply: bool
    fingerprint: int
    words: int
    is_own: bool  # whether the sample is of its own tokens, or for lack of those of any
    origin: Origin
    sample: Sequence[int]  # hashes of tokens from its subject and body
    # How far it goes towards deciding other mail from its sender, and on its list.
    sender_vote: float = 1 / 2
    list_vote: float = 1 / 2

    @classmethod
    def of(
        cls,
        key: bytes,
        features: Features,
        origin: Origin,
        label: str,
        log_odds: float,
        counts: Counts,
    ) -> "Correction":
        """`counts` tell which of its tokens are its own."""
        is_spam, traits = label == SPAM, Traits.of(features, origin)
        body, sender, _ = features.sections()
        tokens = body | {token for token in sender if token.startswith(b"subject:")}
        others = [each for name, each in counts.columns.items() if (name == SPAM) != is_spam]
        most = _RARE_SHARE * sum(each.messages for each in others)
        own = [
            crc32(token)
            for token, row in zip(tokens, counts.vocabulary.find(tokens), strict=True)
            if row is None or sum(each.holding[row] for each in others) <= most
        ]
        is_own = len(own) >= LEAST_OWN_TOKENS
        sample = array("I", sorted(own if is_own else map(crc32, tokens))[:_SAMPLE_TOKENS])
        is_reply = not _REPLY_TOKENS.isdisjoint(sender)
        text = traits.fingerprint, traits.words, is_own
        return cls(key, is_spam, log_odds, is_reply, *text, origin, sample)

    @property
    def side(self) -> int:
        """1 for spam and -1 for ham, as in log odds."""
        return 1 if self.is_spam else -1

    def strength(self, shared: int, words: int) -> float:
        """From 0 to 1, for a message of so many `words` that has `shared` of the sample."""
        # A longer message may only be quoting it.
        likeness = shared / len(self.sample) * sqrt(min((self.words + 1) / (words + 1), 1))
        start, full = _RAMP if self.is_own else _RAMP_WITHOUT_OWN_TOKENS
        return min(max((likeness - start) / (full - start), 0), 1)

    def may_speak_for(self, origin: Origin) -> bool:
        """Wanted mail does not vouch for a forgery of it, nor a forgery condemn the real thing."""
        if self.is_spam:
            is_better = origin.authentication > self.origin.authentication
            return not (is_better and origin.same_sender(self.origin))
        return origin.authentication >= self.origin.authentication

    def as_row(self) -> list[Any]:
        """In values that JSON can hold."""
        sample = struct.pack(f"<{len(self.sample)}I", *self.sample)
        in_text = {"key": self.key.hex(), "sample": b2a_base64(sample, newline=False).decode()}
        return list((self._asdict() | in_text).values())

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Correction":
        """The other way."""
        key, *plain, origin, sample, sender_vote, list_vote = row
        data = a2b_base64(sample)
        hashes = array("I", struct.unpack(f"<{len(data) // 4}I", data))
        votes = sender_vote, list_vote
        return cls._make([bytes.fromhex(key), *plain, Origin(*origin), hashes, *votes])

    @classmethod
    def from_format_2(cls, line: bytes) -> "Correction":
        """Those models kept no sender or score, and spoke for like text however it scored."""
        key, is_spam, size, is_own, *tokens = line.split()
        log_odds = -99.0 if is_spam == b"1" else 99.0
        verdict = bytes.fromhex(key.decode()), is_spam == b"1", log_odds
        sample = array("I", map(crc32, tokens))
        return cls(*verdict, False, -1, int(size), is_own == b"1", Origin(), sample)
