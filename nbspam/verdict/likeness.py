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
_LEAST_OWN_TOKENS = 8  # with fewer, its text tells it from no other message
_LEAST_SHARED = 0.4  # of the sample, for a message to have much the same text


class Traits(NamedTuple):
    """What a message is compared with corrections by."""

    origin: Origin
    hashes: set[int]  # of the tokens that its sender wrote
    words: int  # how many of those are its body's

    @classmethod
    def of(cls, features: Features, origin: Origin) -> "Traits":
        """The traits of a message."""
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
    fingerprint: int
    words: int
    origin: Origin
    sample: Sequence[int]  # hashes of its own tokens, from its subject and body
    # Its vote on other mail from its sender, and on its list. Votes decide when they come to 1.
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
        sample = sorted(own)[:_SAMPLE_TOKENS] if len(own) >= _LEAST_OWN_TOKENS else []
        text = traits.fingerprint, traits.words
        return cls(key, is_spam, log_odds, *text, origin, array("I", sample))

    @property
    def side(self) -> int:
        """1 for spam and -1 for ham, as in log odds."""
        return 1 if self.is_spam else -1

    def is_like(self, shared: int, words: int) -> bool:
        """Whether a message of so many `words`, with `shared` of the sample, has much its text."""
        # A longer message may only be quoting it.
        length = sqrt(min((self.words + 1) / (words + 1), 1))
        return shared * length >= _LEAST_SHARED * len(self.sample)

    def may_speak_for(self, origin: Origin) -> bool:
        """Wanted mail does not vouch for a forgery of it, nor a forgery condemn the real thing."""
        if self.is_spam:
            is_better = origin.authentication > self.origin.authentication
            return not (is_better and origin.same_sender(self.origin))
        return origin.authentication >= self.origin.authentication

    def as_row(self) -> list[Any]:
        """Its fields, as values that JSON can hold."""
        sample = struct.pack(f"<{len(self.sample)}I", *self.sample)
        in_text = {"key": self.key.hex(), "sample": b2a_base64(sample, newline=False).decode()}
        return list((self._asdict() | in_text).values())

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Correction":
        """The correction that `as_row` gave this row for."""
        key, *plain, origin, sample, sender_vote, list_vote = row
        data = a2b_base64(sample)
        hashes = array("I", struct.unpack(f"<{len(data) // 4}I", data))
        votes = sender_vote, list_vote
        return cls._make([bytes.fromhex(key), *plain, Origin(*origin), hashes, *votes])
