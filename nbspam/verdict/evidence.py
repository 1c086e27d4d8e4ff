"""The sums over a message's tokens from which everything else is worked out."""

import sys
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from math import inf, log
from typing import NamedTuple

from nbspam.bayes.weights import LabelWeights, Logits
from nbspam.labels import SPAM
from nbspam.tokenizers import Features
from nbspam.verdict import calibration, lanes
from nbspam.verdict.calibration import Sums
from nbspam.verdict.model import Model

_REFINED_LANE = 3
_SUMS_LANES = 4
# Bulk mail sends one body many times, so the totals of recent small ones are remembered.
_REMEMBERED_BODIES = 2048
_SMALL_BODY_BYTES = 20_000


class Evidence(NamedTuple):
    """What a model makes of one message."""

    log_joints: dict[str, float]  # log P(y, f) for each label
    sections: list[Sums[float]]  # the body's, the sender's and the route's
    grams: float  # the sum of their refined weights, scaled for their number

    @property
    def says_something(self) -> bool:
        """False if no token is known, or if every label is ruled out. The score is then 0.5."""
        return any(each.known for each in self.sections) and max(self.log_joints.values()) > -inf


class _Contributions(dict[tuple[int, ...], int]):
    """A token's count under each label, to what it adds to each sum, packed in `lanes`."""

    def __init__(self, model: Model, labels: dict[str, LabelWeights]) -> None:
        self._logits = [each.logits for each in labels.values()]
        self._is_spam = [label == SPAM for label in labels]
        self._textbook_weights = model.formula.textbook_weights
        spam, rest = self._sides([each.messages for each in self._logits])
        k = max(model.k, calibration.LEAST_K)
        self._spam, self._rest = Logits(spam, k), Logits(rest, k)
        self._smoothing = 2 * k / max(spam + rest, 1)

    def _sides(self, counts: Sequence[int]) -> tuple[int, int]:
        spam = sum(compress(counts, self._is_spam))
        return spam, sum(counts) - spam

    def spam_weight(self, counts: Sequence[int]) -> float:
        spam, rest = self._sides(counts)
        if self._textbook_weights:
            return self._spam[spam] - self._rest[rest]
        in_spam, in_rest = spam / (self._spam.messages or 1), rest / (self._rest.messages or 1)
        return log((in_spam + self._smoothing) / (in_rest + self._smoothing))

    def __missing__(self, counts: tuple[int, ...]) -> int:
        weight = self.spam_weight(counts)
        logits = map(Logits.__getitem__, self._logits, counts)
        zeros = map(Logits.zeros, self._logits, counts)
        self[counts] = lanes.pack([1, weight, weight**3, 0, *logits, *zeros])
        return self[counts]


class Weigher:
    """Adds up tokens' weights by a model as it is now; make another after changing it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.labels = {y: LabelWeights(model.counts, y, model.k) for y in model.counts.columns}
        self._contributions = _Contributions(model, self.labels)
        self._table: dict[bytes, int] | None = None
        self._bodies: dict[bytes, tuple[int, int]] = {}

    def evidence(self, features: Features) -> Evidence:
        """The sums for a message."""
        body_size, body_total = self._body(features.body)
        sender, route = features.sender_and_route()
        sender_total, route_total = self._total(sender), self._total(route)
        sums = [
            Sums(body_size, *lanes.unpack(body_total, _SUMS_LANES)),
            Sums(len(sender), *lanes.unpack(sender_total, _SUMS_LANES)),
            Sums(len(route), *lanes.unpack(route_total, _SUMS_LANES)),
        ]
        count = len(self.labels)
        by_label = lanes.unpack(body_total + sender_total + route_total, 2 * count, _SUMS_LANES)
        joints = {
            label: -inf
            if each.zeros + by_label[count + at]
            else each.log_prior + each.all_absent + by_label[at]
            for at, (label, each) in enumerate(self.labels.items())
        }
        return Evidence(joints, sums, self._grams(features.grams))

    def spam_weights(self, rows: list[int]) -> list[float]:
        """Each token's weight in the score: for spam, against all other labels taken as one."""
        counts = zip(*self._model.counts.in_rows(rows).values(), strict=True)
        return list(map(self._contributions.spam_weight, counts))

    def tabulate(self) -> None:
        """Work out every token's contribution now, so that each later takes one look-up."""
        if self._table is None:
            counts, refinement = self._model.counts, self._model.refinement
            holdings = [column.holding for column in counts.columns.values()]
            found = self._contributions_of(holdings, refinement.weights if refinement else None)
            self._table = dict(zip(counts.vocabulary.in_row_order(), found, strict=True))

    def _body(self, body: bytes) -> tuple[int, int]:
        """The number of a body's tokens, and their total."""
        found = self._bodies.get(body)
        if found is None:
            tokens = set(body.split())
            found = len(tokens), self._total(tokens)
            if len(self._bodies) >= _REMEMBERED_BODIES:
                self._bodies.clear()
            if len(body) <= _SMALL_BODY_BYTES:
                self._bodies[body] = found
        return found

    def _grams(self, grams: bytes) -> float:
        if not self._model.reads_grams or not self._model.refinement:
            return 0.0
        buckets = array("H", grams)
        if sys.byteorder == "big":
            buckets.byteswap()
        total = sum(map(self._model.refinement.grams.__getitem__, buckets))
        return total * calibration.root_scale(float(len(buckets)))

    def _total(self, tokens: Collection[bytes]) -> int:
        if self._table is not None:
            return sum(filter(None, map(self._table.get, tokens)))
        counts, refinement = self._model.counts, self._model.refinement
        rows = counts.rows(tokens)
        refined = map(refinement.weights.__getitem__, rows) if refinement else None
        return sum(self._contributions_of(counts.in_rows(rows).values(), refined))

    def _contributions_of(
        self, counts: Iterable[Iterable[int]], refined: Iterable[float] | None
    ) -> Iterator[int]:
        found = map(self._contributions.__getitem__, zip(*counts, strict=True))
        if refined is None:
            return found
        pairs = zip(found, refined, strict=True)
        return (each + lanes.in_lane(v, _REFINED_LANE) if v else each for each, v in pairs)
