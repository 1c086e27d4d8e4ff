"""Let a message that the user put right speak for mail like it. docs/correcting.md has the rule.

One message hardly moves the counts of a large model. Given more weight, it would teach that every
common word is spam. So a correction moves the score only of related mail: that with much the same
text, from the same sender, or on the same list. A model keeps corrections, and so does each user's
layer on a server.
"""

import json
import struct
from array import array
from binascii import a2b_base64, b2a_base64
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, takewhile
from math import sqrt
from operator import attrgetter
from typing import Any, NamedTuple
from zlib import crc32

from nbspam.bayes.counts import Counts
from nbspam.labels import SPAM
from nbspam.model.calibration import Cutoffs, logit
from nbspam.model.origin import Origin
from nbspam.tokenizer import Features

_SAMPLE_TOKENS = 64
# A token is a message's own if no more than this share of the other side's mail has it.
_RARE_SHARE = 0.002
_LEAST_OWN_TOKENS = 8  # with fewer, its text tells it from no other message
_LEAST_SHARED = 0.4  # of the sample, for a message to have much the same text

MOST_CORRECTIONS = 500  # in a model
BY_MODEL, BY_USER = "(like a corrected message)", "(your own corrections)"

# A message that corrections decide gets log odds this far from 0, and this far past the cut-off.
_DECIDED = 7.0
_PAST_CUTOFF = 1.5
# One that they only make unsure gets log odds this far from 0, on their side.
_UNSURE = 0.5
# With log odds this far on the wrong side, the model was sure. The user then disagrees with it
# about such mail, and the correction speaks for related mail however that scores.
_SURE = 3.0
# Any other correction speaks only for mail whose log odds are at most this much further from its
# label. So junking the spam that bears a friend's address does not junk the friend's letters.
_SIMILAR_LOG_ODDS = 4.0
# A layer scores each related correction again, so only so many are looked at.
_LATEST = 10
# An implied lesson that is this likely to be wrong is set aside.
MOST_DOUBT = 0.2


class Traits(NamedTuple):
    """What a message is compared with corrections by."""

    origin: Origin
    hashes: set[int]  # of the tokens that its sender wrote
    words: int  # how many of those are its body's

    @classmethod
    def of(cls, features: Features, origin: Origin) -> "Traits":
        sections = features.sections()
        return cls(origin, set(map(crc32, sections.written())), len(sections.body))

    @property
    def fingerprint(self) -> int:
        """A number that is the same for every delivered copy of the message."""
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
        """The correction for a message. `counts` tell which of its tokens are rare, so its own."""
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
        """Whether it may apply. Ham vouches for no forgery, and no forgery condemns real mail."""
        if self.is_spam:
            is_better = origin.authentication > self.origin.authentication
            return not (is_better and origin.same_sender(self.origin))
        return origin.authentication >= self.origin.authentication

    def as_row(self) -> list[Any]:
        """The correction's fields, as values that JSON can hold."""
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


class Ruling(NamedTuple):
    """What corrections say of a message."""

    correction: Correction  # the newest of those that agree
    decides: bool  # or else it only makes the message unsure

    def shift(self, log_odds: float, cutoffs: Cutoffs) -> float:
        """What it adds to these log odds. It never works against its own label."""
        side = self.correction.side
        cutoff = logit(cutoffs.spam if self.correction.is_spam else cutoffs.ham)
        goal = max(_DECIDED, side * cutoff + _PAST_CUTOFF) if self.decides else _UNSURE
        return side * max(goal - side * log_odds, 0.0)


class Shift(NamedTuple):
    """What a ruling added to a message's log odds."""

    what: str  # BY_MODEL or BY_USER
    log_odds: float
    ruling: Ruling


def shifts(
    models: Ruling | None, users: Ruling | None, log_odds: float, cutoffs: Cutoffs
) -> list[Shift]:
    """Apply the ruling of the model's corrections, and then that of a user's own."""
    found = []
    for what, ruling in ((BY_MODEL, models), (BY_USER, users)):
        if ruling and (amount := ruling.shift(log_odds, cutoffs)):
            found.append(Shift(what, amount, ruling))
            log_odds += amount
    return found


def is_needed(label: str, score: float | None, cutoffs: Cutoffs) -> bool:
    """Whether the score that a message had when it was taught was not well past its cut-off."""
    if score is None:
        return False
    if label == SPAM:
        return logit(score) < logit(cutoffs.spam) + _PAST_CUTOFF
    return logit(score) > logit(cutoffs.ham) - _PAST_CUTOFF


def contradicts(score: float | None, label: str) -> bool:
    """Whether a score is far enough from an implied lesson to set it aside until the next refit.

    `score` is from a model that has not seen the message, or None if it could not judge.
    """
    return score is not None and abs(score - (label == SPAM)) >= MOST_DOUBT


class Corrections:
    """A model's or a user's corrections, oldest first. It never changes: make another."""

    def __init__(self, each: Iterable[Correction] = ()) -> None:
        self.each = list(each)
        self._by_hash: dict[int, list[int]] | None = None

    def __len__(self) -> int:
        return len(self.each)

    def plus(self, new: Correction) -> "Corrections":
        """The latest that a model keeps, with this one in place of any of the same message."""
        return Corrections([*self.without(new.key).each, new][-MOST_CORRECTIONS:])

    def without(self, key: bytes) -> "Corrections":
        """All but the correction of the message with this key."""
        kept = [each for each in self.each if each.key != key]
        return self if len(kept) == len(self.each) else Corrections(kept)

    def after_ham(self, origin: Origin) -> "Corrections":
        """The corrections once the user keeps mail from there: what they junked has no vote."""
        changed = self.each.copy()
        for at in self._by_place.get(origin.place, []):
            each = changed[at]
            if each.is_spam and origin.same_sender(each.origin):
                changed[at] = each._replace(sender_vote=0, list_vote=0)
            elif each.is_spam and origin.list:
                changed[at] = each._replace(list_vote=0)
        return self if changed == self.each else Corrections(changed)

    def after_same_text(self, message: Traits, is_spam: bool) -> "Corrections":
        """The corrections once a message is taught: any of the other label give up its text.

        A new correction could not outvote them: the words are on both sides, and so not its own.
        """
        changed = self.each.copy()
        for at in self.alike(message):
            if changed[at].is_spam != is_spam:
                changed[at] = changed[at]._replace(sample=())
        return Corrections(changed)

    def prepare(self) -> None:
        """Spend time now, to match many messages faster."""
        if self._by_hash is None:
            by_hash = defaultdict(list)
            for at, correction in enumerate(self.each):
                for token in correction.sample:
                    by_hash[token].append(at)
            self._by_hash = by_hash

    def ruling(
        self,
        message: Traits,
        log_odds: float,
        log_odds_of: Callable[[Correction], float] = attrgetter("log_odds"),
    ) -> Ruling | None:
        """What they say of a message, if anything.

        `log_odds` are the model's for the message, and `log_odds_of` gives those for a correction.
        """

        def was_sure(each: Correction) -> bool:
            return each.side * log_odds_of(each) <= -_SURE

        def speaks(each: Correction) -> bool:
            return each.side * (log_odds_of(each) - log_odds) <= _SIMILAR_LOG_ODDS or was_sure(each)

        origin = message.origin
        at_place = self._by_place.get(origin.place, [])
        near = self._related(at_place, origin)
        for each in near:
            if (each.fingerprint, each.origin.address) == (message.fingerprint, origin.address):
                return Ruling(each, True)

        alike = self.alike(message)
        from_sender = [
            at
            for at in at_place
            if self.each[at].sender_vote and origin.same_sender(self.each[at].origin)
        ]
        direct = _agreeing(self._related({*alike, *from_sender}, origin), speaks)
        has_same_text = any(self.each[at] in direct for at in alike)
        # Spam comes in many copies, so one rescue that may be a slip must not clear them all.
        if len(direct) > 1 or (has_same_text and (direct[0].is_spam or not was_sure(direct[0]))):
            return Ruling(direct[0], True)
        # Spam reaches good lists too, so only the model's sure mistakes count against one.
        on_list = _agreeing([each for each in near if origin.list and each.list_vote], was_sure)
        votes = sum({each.origin.address: each.list_vote for each in on_list}.values())
        if votes >= 1 and all(each.is_spam == on_list[0].is_spam for each in direct):
            return Ruling(on_list[0], True)
        # One junked post must not cast doubt on a whole list, but one rescue keeps it out of Junk.
        alone = direct or [each for each in on_list if not each.is_spam]
        return Ruling(alone[0], False) if alone else None

    def alike(self, message: Traits) -> list[int]:
        """The indexes in `each` of those that have much the same text as the message."""
        shared: Iterable[tuple[int, int]]
        if self._by_hash is None:
            shared = enumerate(len(message.hashes.intersection(it.sample)) for it in self.each)
        else:
            found = filter(None, map(self._by_hash.get, message.hashes))
            shared = sorted(Counter(chain.from_iterable(found)).items())
        return [at for at, count in shared if count and self.each[at].is_like(count, message.words)]

    def _related(self, indexes: Iterable[int], origin: Origin) -> list[Correction]:
        """The corrections at these indexes that may speak for mail from `origin`, newest first."""
        newest_first = (self.each[at] for at in sorted(indexes, reverse=True))
        return [each for each in newest_first if each.may_speak_for(origin)]

    @cached_property
    def _by_place(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for at, each in enumerate(self.each):
            found[each.origin.place].append(at)
        return found

    def encode(self) -> bytes:
        """The corrections as the model's file holds them."""
        rows = [each.as_row() for each in self.each]
        return json.dumps(rows, separators=(",", ":")).encode() if rows else b""


def _agreeing(
    newest_first: list[Correction], counts: Callable[[Correction], bool]
) -> list[Correction]:
    """The newest few that count, back to the first with the other label.

    Any ham ends the spam before it, whether it counts or not: losing wanted mail costs the most.
    """
    latest = newest_first[:_LATEST]
    spam = list(filter(counts, takewhile(attrgetter("is_spam"), latest)))
    counted = (each for each in latest if counts(each))
    return spam or list(takewhile(lambda each: not each.is_spam, counted))
