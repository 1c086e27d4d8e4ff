"""Let a message that the user put right speak for mail like it. docs/learning.md has the rules.

One message hardly moves the counts of a large model. Given more weight, it would teach that every
common word is spam. So a correction moves the score only of related mail: that with much the same
text, from the same sender, or on the same list. A model keeps corrections, and so does each user's
layer on a server.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from operator import attrgetter

from nbspam.labels import SPAM
from nbspam.mail.authentication import PASSED
from nbspam.verdict.calibration import Cutoffs, logit
from nbspam.verdict.likeness import LEAST_SHARED, Correction, Traits
from nbspam.verdict.origin import Origin

MOST_CORRECTIONS = 500  # in a model

# A message that corrections decide gets log odds this far from 0, and this far past the cut-off.
_DECIDED = 7.0
_PAST_CUTOFF = 1.5
# Of those from one sender or list only the latest count, so that a user can change their mind.
_LATEST = 5
# Junking the spam that reaches a good list, or that bears a friend's address, must not junk the
# real mail. So corrections speak only for mail that the model scores about as it scored them:
_REACH = 4.0  # in log odds
# The exception is a user whose taste is not the model's. The sign of that is log odds this far on
# the wrong side, or so many junked replies, since real spam seldom has either.
_OTHER_TASTE = 3.0
_OTHER_TASTE_REPLIES = 2

LogOddsOf = Callable[[Correction], float]


def is_needed(label: str, score: float | None, cutoffs: Cutoffs) -> bool:
    """Whether the score that a message had when it was taught was not well past its cut-off."""
    if score is None:
        return False
    if label == SPAM:
        return logit(score) < logit(cutoffs.spam) + _PAST_CUTOFF
    return logit(score) > logit(cutoffs.ham) - _PAST_CUTOFF


def shift(pull: float, log_odds: float, cutoffs: Cutoffs) -> float:
    """What a pull adds to a message's log odds. It never works against its own side."""
    if pull > 0:
        return pull * max(0, max(_DECIDED, logit(cutoffs.spam) + _PAST_CUTOFF) - log_odds)
    return -pull * min(0, min(-_DECIDED, logit(cutoffs.ham) - _PAST_CUTOFF) - log_odds)


class Corrections:
    """Oldest first. It never changes: make another."""

    def __init__(self, each: Iterable[Correction] = ()) -> None:
        self.each = list(each)
        self._by_hash: dict[int, list[int]] | None = None

    def __len__(self) -> int:
        return len(self.each)

    def plus(self, new: Correction) -> "Corrections":
        """The latest that a model keeps, with this one in place of any of the same message."""
        return Corrections([*self.without(new.key).each, new][-MOST_CORRECTIONS:])

    def without(self, key: bytes) -> "Corrections":
        """All but a message's own."""
        kept = [each for each in self.each if each.key != key]
        return self if len(kept) == len(self.each) else Corrections(kept)

    def after_ham(self, origin: Origin) -> "Corrections":
        """Once the user has kept more mail from a sender or list, what they junked has no vote."""
        changed = {}
        for each in self._by_place.get(origin.place, []):
            if each.is_spam and each.sender_vote and origin.same_sender(each.origin):
                changed[each.key] = each._replace(sender_vote=0, list_vote=0)
            elif each.is_spam and each.list_vote and origin.list:
                changed[each.key] = each._replace(list_vote=0)
        return Corrections(changed.get(it.key, it) for it in self.each) if changed else self

    def prepare(self) -> None:
        """Spend time now, to match many messages faster."""
        if self._by_hash is None:
            by_hash = defaultdict(list)
            for at, correction in enumerate(self.each):
                for token in correction.sample:
                    by_hash[token].append(at)
            self._by_hash = by_hash

    def pull(
        self, message: Traits, log_odds: float, log_odds_of: LogOddsOf = attrgetter("log_odds")
    ) -> float:
        """What they say of a message, from -1 for ham through 0 for nothing to 1 for spam.

        `log_odds` are the model's for the message, and `log_odds_of` gives those for a correction.
        """
        origin = message.origin
        near = [each for each in self._by_place.get(origin.place, []) if each.may_speak_for(origin)]
        for each in reversed(near):
            if (each.fingerprint, each.origin.address) == (message.fingerprint, origin.address):
                return each.side

        def weigh(group: list[Correction]) -> tuple[int, bool, bool]:
            return _weigh(group, log_odds, log_odds_of)

        pulls = [0.0]
        if alike := self.alike(message):
            closest, strength = max(reversed(alike), key=lambda match: match[1])
            side, is_in_reach, is_other_taste = weigh([closest])
            pulls.append(side * strength * (is_in_reach or is_other_taste))
        senders = [each for each in near if each.sender_vote and origin.same_sender(each.origin)]
        if by_sender := _standing(senders):
            side, is_in_reach, is_other_taste = weigh(by_sender)
            # Anyone can write an address, so one rescue is enough only with more to go on.
            is_enough = side < 0 and (is_in_reach or origin.authentication == PASSED)
            strength = 1 if is_enough else min(sum(each.sender_vote for each in by_sender), 1)
            pulls.append(side * strength * (is_in_reach or is_other_taste))
        if origin.list and (by_list := _standing(_one_for_each_poster(near))):
            side, is_in_reach, is_other_taste = weigh(by_list)
            # Spam that was posted to a list says nothing against its other posters.
            votes = [each.list_vote for each in by_list]
            # Smaller votes count only once they decide, or they would make a good list unsure.
            strength = 1 if sum(votes) >= 1 else 0.5 * (max(votes) >= 0.5)
            pulls.append(side * strength * ((is_in_reach and side < 0) or is_other_taste))
        return max(pulls) + min(pulls)

    def alike(self, message: Traits) -> list[tuple[Correction, float]]:
        """Those with much the same text, and how far each speaks for it, oldest first."""
        shared: Iterable[tuple[int, int]]
        if self._by_hash is None:
            shared = enumerate(len(message.hashes.intersection(it.sample)) for it in self.each)
        else:
            found = filter(None, map(self._by_hash.get, message.hashes))
            shared = sorted(Counter(chain.from_iterable(found)).items())
        return [
            (each, strength)
            for at, count in shared
            if count > LEAST_SHARED * len((each := self.each[at]).sample)
            and (strength := each.strength(count, message.words))
            and each.may_speak_for(message.origin)
        ]

    @cached_property
    def _by_place(self) -> dict[str, list[Correction]]:
        found = defaultdict(list)
        for each in self.each:
            found[each.origin.place].append(each)
        return found

    def encode(self) -> bytes:
        """For the model's file."""
        rows = [each.as_row() for each in self.each]
        return json.dumps(rows, separators=(",", ":")).encode() if rows else b""

    @classmethod
    def decode(cls, data: bytes, file_format: int) -> "Corrections":
        """From a model's file."""
        if file_format < 3 or not data:
            return cls(map(Correction.from_format_2, data.splitlines()))
        return cls(map(Correction.from_row, json.loads(data)))


def _one_for_each_poster(on_list: list[Correction]) -> list[Correction]:
    """The latest of each, so that junking one bore does not junk their whole list."""
    latest = {(each.origin.address, each.is_spam): at for at, each in enumerate(on_list)}
    return [on_list[at] for at in sorted(latest.values()) if on_list[at].list_vote]


def _standing(related: list[Correction]) -> list[Correction]:
    """Those that count. Ham cancels the spam before it, and is outvoted by two spam after it."""
    ham = [at for at, each in enumerate(related) if not each.is_spam]
    spam_since = related[ham[-1] + 1 :] if ham else related
    if ham and len(spam_since) < 2:
        return [related[at] for at in ham[-_LATEST:]]
    return spam_since[-_LATEST:]


def _weigh(
    group: list[Correction], log_odds: float, log_odds_of: LogOddsOf
) -> tuple[int, bool, bool]:
    """Their side, whether a message is within their reach, and whether they show another taste."""
    side, said = group[0].side, list(map(log_odds_of, group))
    junked_replies = sum(
        each.is_spam and each.is_reply and value < _OTHER_TASTE
        for each, value in zip(group, said, strict=True)
    )
    # The median, since `statistics` takes longer to import than a message takes to classify.
    said.sort()
    agreement = side * (said[len(said) // 2] + said[~(len(said) // 2)]) / 2
    is_other_taste = agreement <= -_OTHER_TASTE or junked_replies >= _OTHER_TASTE_REPLIES
    return side, side * log_odds >= agreement - _REACH, is_other_taste
