"""Corrections: messages that the user has labelled, which then decide the verdict of related mail.

One message hardly moves the counts of a large model, and giving it more weight would teach the
model that every common word is spam. So a correction shifts the score of related mail only: mail
with much the same text, from the same sender, or on the same mailing list. A model has corrections,
and so has each user of a server. docs/correcting.md states the rule for users.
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
from nbspam.model.calibration import UNSURE_LOG_ODDS, Cutoffs, logit
from nbspam.model.origin import Origin
from nbspam.tokenizer import Features

# Similar text is recognised by a sample of the corrected message's distinctive tokens.
_SAMPLE_TOKENS = 64
# A token is distinctive if at most this share of the mail with the opposite label has it.
_RARE_SHARE = 0.002
_LEAST_DISTINCTIVE_TOKENS = 8  # with fewer, the text cannot be told from that of other messages
_LEAST_SHARED = 0.4  # the share of the sample that a similar message has

MOST_CORRECTIONS = 500  # in a model
BY_MODEL, BY_USER = "(like a corrected message)", "(your own corrections)"

# A message that corrections decide gets log odds at least this far from 0, and at least this far
# past the cut-off.
_DECIDED = 7.0
_PAST_CUTOFF = 1.5
# A message that they only make unsure gets log odds at least this far from 0, towards their label.
_UNSURE = 0.5
# If a corrected message had log odds this far on the wrong side, the model was sure of its mistake.
# The user disagrees with the model about such mail, so the correction applies whatever the score.
_SURE_OF_HAM = 3.0
# Unfamiliar mail gets no more than these log odds however much it looks like spam, so they count as
# sure. The small margin allows for the rounding of a stored score.
_SURE_OF_SPAM = UNSURE_LOG_ODDS - 1e-6
# Any other correction applies only to mail whose log odds are at most this much further from its
# label. So junking spam that forges a friend's address does not junk the friend's real letters.
_SIMILAR_LOG_ODDS = 4.0
# Only this many of the newest related corrections count, because a user's must be scored again.
_LATEST = 10
# Implicit feedback that is at least this likely to be wrong is excluded from training.
MOST_DOUBT = 0.2


class Traits(NamedTuple):
    """The properties of a message that are compared with those of corrections."""

    origin: Origin
    hashes: set[int]  # of the tokens that its sender wrote
    words: int  # the number of different tokens in its body

    @classmethod
    def of(cls, features: Features, origin: Origin) -> "Traits":
        """Return the traits of a tokenized message."""
        sections = features.sections()
        return cls(origin, set(map(crc32, sections.written())), len(sections.body))

    @property
    def fingerprint(self) -> int:
        """A number that is the same for every delivered copy of the message."""
        return sum(self.hashes)


class Correction(NamedTuple):
    """One message that the user has labelled explicitly."""

    key: bytes  # identifies the message, so that the correction can be removed
    is_spam: bool
    log_odds: float  # what the model gave the message just before learning it
    fingerprint: int  # this and `words` are as in `Traits`
    words: int
    origin: Origin
    sample: Sequence[int]  # hashes of distinctive tokens of its subject and body
    # Its votes on other mail from its sender, and on its list. Votes that add up to 1 decide.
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
        """Make the correction for a message. `counts` show which of its tokens are distinctive."""
        is_spam, traits = label == SPAM, Traits.of(features, origin)
        sample = _sample(features, is_spam, counts)
        return cls(key, is_spam, log_odds, traits.fingerprint, traits.words, origin, sample)

    @property
    def side(self) -> int:
        """The sign of the log odds that its label has: 1 for spam, and -1 for ham."""
        return 1 if self.is_spam else -1

    def has_similar_text(self, shared: int, words: int) -> bool:
        """Return whether a message of `words` words, with `shared` of the sample, is similar."""
        # A longer message must share more, since it may only be quoting this one.
        length_factor = sqrt(min((self.words + 1) / (words + 1), 1))
        return shared * length_factor >= _LEAST_SHARED * len(self.sample)

    def may_apply_to(self, origin: Origin) -> bool:
        """Return whether authentication allows this correction to apply to mail from `origin`.

        A ham correction never applies to mail that did worse at authentication, which may be a
        forgery. A spam correction never applies to its sender's mail that did better, since the
        spam may have been the forgery.
        """
        if self.is_spam:
            did_better = origin.authentication > self.origin.authentication
            return not (did_better and origin.same_sender(self.origin))
        return origin.authentication >= self.origin.authentication

    def as_row(self) -> list[Any]:
        """Return the fields as values that JSON can hold."""
        sample = struct.pack(f"<{len(self.sample)}I", *self.sample)
        as_text = {"key": self.key.hex(), "sample": b2a_base64(sample, newline=False).decode()}
        return list((self._asdict() | as_text).values())

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Correction":
        """Decode what `as_row` returned."""
        key, is_spam, log_odds, fingerprint, words, origin, sample, sender_vote, list_vote = row
        packed = a2b_base64(sample)
        return cls(
            key=bytes.fromhex(key),
            is_spam=is_spam,
            log_odds=log_odds,
            fingerprint=fingerprint,
            words=words,
            origin=Origin(*origin),
            sample=array("I", struct.unpack(f"<{len(packed) // 4}I", packed)),
            sender_vote=sender_vote,
            list_vote=list_vote,
        )


def _sample(features: Features, is_spam: bool, counts: Counts) -> Sequence[int]:
    """Return the hashes of some subject and body tokens that are rare under the opposite label."""
    body, from_sender, _ = features.sections()
    tokens = body | {token for token in from_sender if token.startswith(b"subject:")}
    opposite = [column for label, column in counts.columns.items() if (label == SPAM) != is_spam]
    most_messages = _RARE_SHARE * sum(column.messages for column in opposite)
    distinctive = [
        crc32(token)
        for token, row in zip(tokens, counts.vocabulary.find(tokens), strict=True)
        if row is None or sum(column.holding[row] for column in opposite) <= most_messages
    ]
    if len(distinctive) < _LEAST_DISTINCTIVE_TOKENS:
        return array("I")
    return array("I", sorted(distinctive)[:_SAMPLE_TOKENS])


class Ruling(NamedTuple):
    """The conclusion of the corrections that apply to a message."""

    correction: Correction  # the newest of those that agree
    decides: bool  # if not, the ruling only makes the message unsure

    def shift(self, log_odds: float, cutoffs: Cutoffs) -> float:
        """Return what the ruling adds to `log_odds`. It never moves them away from its label."""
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
    models_ruling: Ruling | None, users_ruling: Ruling | None, log_odds: float, cutoffs: Cutoffs
) -> list[Shift]:
    """Apply the ruling of the model's corrections and then the user's. Return the shifts made."""
    made = []
    for what, ruling in ((BY_MODEL, models_ruling), (BY_USER, users_ruling)):
        if ruling and (amount := ruling.shift(log_odds, cutoffs)):
            made.append(Shift(what, amount, ruling))
            log_odds += amount
    return made


def is_needed(label: str, score: float | None, cutoffs: Cutoffs) -> bool:
    """Return whether a message needs a correction: it does unless `score` was clearly right.

    >>> cutoffs = Cutoffs(ham=0.2, spam=0.99)
    >>> is_needed("ham", 0.15, cutoffs), is_needed("ham", 0.01, cutoffs)
    (True, False)
    """
    if score is None:
        return False
    if label == SPAM:
        return logit(score) < logit(cutoffs.spam) + _PAST_CUTOFF
    return logit(score) > logit(cutoffs.ham) - _PAST_CUTOFF


def contradicts(score: float | None, label: str) -> bool:
    """Return whether a score is so far from an implicit label that the label may be noise.

    `score` comes from a model that has not seen the message, and is None if that was not ready.
    """
    if score is None:
        return False
    probability_of_error = 1 - score if label == SPAM else score
    return probability_of_error >= MOST_DOUBT


class Corrections:
    """The corrections of a model or a user. It is immutable: each change returns a new object."""

    def __init__(self, oldest_first: Iterable[Correction] = ()) -> None:
        self.oldest_first = list(oldest_first)
        self._by_hash: dict[int, list[int]] | None = None  # made by `prepare`

    def __len__(self) -> int:
        return len(self.oldest_first)

    def plus(self, new: Correction) -> "Corrections":
        """Add a correction in place of any of the same message. Keep only `MOST_CORRECTIONS`."""
        return Corrections([*self.without(new.key).oldest_first, new][-MOST_CORRECTIONS:])

    def without(self, key: bytes) -> "Corrections":
        """Remove the correction of the message with this key, if there is one."""
        kept = [correction for correction in self.oldest_first if correction.key != key]
        return self if len(kept) == len(self) else Corrections(kept)

    def after_ham(self, origin: Origin) -> "Corrections":
        """Cancel the spam votes against a sender or list, because the user has kept its mail."""
        changed = self.oldest_first.copy()
        for index in self._by_place.get(origin.place, []):
            correction = changed[index]
            if correction.is_spam and origin.same_sender(correction.origin):
                changed[index] = correction._replace(sender_vote=0, list_vote=0)
            elif correction.is_spam and origin.list:
                changed[index] = correction._replace(list_vote=0)
        return self if changed == self.oldest_first else Corrections(changed)

    def after_same_text(self, message: Traits, is_spam: bool) -> "Corrections":
        """Stop corrections with the opposite label from matching the text of a new correction.

        The new one could not outvote them. Its words are counted under both labels, so they are not
        distinctive, and it has no sample.
        """
        changed = self.oldest_first.copy()
        for index in self.with_similar_text(message):
            if changed[index].is_spam != is_spam:
                changed[index] = changed[index]._replace(sample=())
        return Corrections(changed)

    def prepare(self) -> None:
        """Build an index of the samples, which makes `ruling` faster for many messages."""
        if self._by_hash is None:
            by_hash = defaultdict(list)
            for index, correction in enumerate(self.oldest_first):
                for token_hash in correction.sample:
                    by_hash[token_hash].append(index)
            self._by_hash = by_hash

    def ruling(
        self,
        message: Traits,
        log_odds: float,
        log_odds_of: Callable[[Correction], float] = attrgetter("log_odds"),
    ) -> Ruling | None:
        """Return the corrections' conclusion about a message, or None if none applies.

        `log_odds` are the model's for the message. `log_odds_of` returns those of a corrected one.
        """

        def model_was_sure(correction: Correction) -> bool:
            if correction.is_spam:
                return log_odds_of(correction) <= -_SURE_OF_HAM
            return log_odds_of(correction) >= _SURE_OF_SPAM

        def applies_at_this_score(correction: Correction) -> bool:
            distance = correction.side * (log_odds_of(correction) - log_odds)
            return distance <= _SIMILAR_LOG_ODDS or model_was_sure(correction)

        origin, corrections = message.origin, self.oldest_first
        same_place = self._by_place.get(origin.place, [])  # the same list, or else the same domain
        neighbours = self._allowed_for(origin, same_place)

        # 1. The message itself has been corrected.
        for correction in neighbours:
            is_same_text = correction.fingerprint == message.fingerprint
            if is_same_text and correction.origin.address == origin.address:
                return Ruling(correction, decides=True)

        # 2. Mail with similar text, or from the same sender, has been corrected.
        similar = self.with_similar_text(message)
        same_sender = [
            index
            for index in same_place
            if corrections[index].sender_vote and origin.same_sender(corrections[index].origin)
        ]
        candidates = self._allowed_for(origin, {*similar, *same_sender})
        direct = _agreeing(candidates, applies_at_this_score)
        if len(direct) > 1:
            return Ruling(direct[0], decides=True)
        # Similar text takes only one correction. But spam comes in many copies, so one rescue of
        # clear spam, which may be a slip, must not let them all through.
        has_similar_text = any(corrections[index] in direct for index in similar)
        if has_similar_text and (direct[0].is_spam or not model_was_sure(direct[0])):
            return Ruling(direct[0], decides=True)

        # 3. Mail on the same list has been corrected. Spam reaches good lists too, so only the
        # model's sure mistakes count, and each poster has one vote.
        voters = [correction for correction in neighbours if origin.list and correction.list_vote]
        on_list = _agreeing(voters, model_was_sure)
        votes = {correction.origin.address: correction.list_vote for correction in on_list}
        if sum(votes.values()) >= 1 and all(one.is_spam == on_list[0].is_spam for one in direct):
            return Ruling(on_list[0], decides=True)

        # 4. A single correction makes the message unsure. One junked post must not cast doubt on a
        # whole list, but one rescued post keeps the list out of Junk.
        single = direct or [correction for correction in on_list if not correction.is_spam]
        return Ruling(single[0], decides=False) if single else None

    def with_similar_text(self, message: Traits) -> list[int]:
        """Return the indexes in `oldest_first` of the corrections with much the message's text."""
        corrections = self.oldest_first
        shared: Iterable[tuple[int, int]]  # an index, and how much of that sample the message has
        if self._by_hash is None:
            shared = enumerate(len(message.hashes.intersection(one.sample)) for one in corrections)
        else:
            # This runs for every token of every message, and `map` keeps the loop in C.
            index_lists = filter(None, map(self._by_hash.get, message.hashes))
            shared = sorted(Counter(chain.from_iterable(index_lists)).items())
        return [
            index
            for index, count in shared
            if count and corrections[index].has_similar_text(count, message.words)
        ]

    def _allowed_for(self, origin: Origin, indexes: Iterable[int]) -> list[Correction]:
        """Return the corrections at `indexes` that may apply to `origin`, newest first."""
        newest_first = (self.oldest_first[index] for index in sorted(indexes, reverse=True))
        return [correction for correction in newest_first if correction.may_apply_to(origin)]

    @cached_property
    def _by_place(self) -> dict[str, list[int]]:
        """The indexes of the corrections for each `Origin.place`."""
        by_place = defaultdict(list)
        for index, correction in enumerate(self.oldest_first):
            by_place[correction.origin.place].append(index)
        return by_place

    def encode(self) -> bytes:
        """Return the corrections as the model's file holds them."""
        rows = [correction.as_row() for correction in self.oldest_first]
        return json.dumps(rows, separators=(",", ":")).encode() if rows else b""


def _agreeing(
    newest_first: list[Correction], applies: Callable[[Correction], bool]
) -> list[Correction]:
    """Return the newest corrections that apply, back to the first with the opposite label.

    A ham correction ends the spam corrections before it even if it does not apply itself, because
    a false positive costs the most.
    """
    latest = newest_first[:_LATEST]
    newest_spam = takewhile(lambda correction: correction.is_spam, latest)
    if spam := [correction for correction in newest_spam if applies(correction)]:
        return spam
    applicable = (correction for correction in latest if applies(correction))
    return list(takewhile(lambda correction: not correction.is_spam, applicable))
