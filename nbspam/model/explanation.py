"""Take a message's score, and its naive Bayes log odds, apart token by token."""

from collections.abc import Sequence
from math import fsum, inf, sqrt
from typing import NamedTuple

from nbspam.bayes import naive
from nbspam.bayes.weights import LabelWeights, Logits
from nbspam.errors import BadModelError
from nbspam.labels import SPAM
from nbspam.model import calibration
from nbspam.model.calibration import Cutoffs, Sums, finite
from nbspam.model.corrections import Shift
from nbspam.model.scoring import Correct, Evidence, Result, Scorer
from nbspam.tokenizer import Features

# The usual addition to each count of a two-by-two table, so that it can bear a count of 0.
HALDANE_K = 0.5
_START = "(starting point)"
_PADDED_START = "(starting point for padded spam)"


class Share(NamedTuple):
    """What a token, or something named in brackets, adds to the log odds of the score."""

    what: str
    share: float


class TokenWeight(NamedTuple):
    """What one token adds to the log odds by being present."""

    token: str
    counts: dict[str, int]
    weight: float | None  # None if it is infinite
    standard_error: float | None  # None if there is no useful estimate
    refined_weight: float | None


class Explanation(NamedTuple):
    """Two accounts of one message.

    The verdict's is `shares`, which add up to `score_log_odds`.

    The textbook's is `tokens`' weights + `prior` + `absent` + `other_labels` = `total`.
    `total` is the log odds of `favoured`, which is spam if the model has that label, and so
    equals `result.log_odds`. The others compare it with `against`, its nearest rival;
    `other_labels` allows for the rest, and is 0 with two labels.
    """

    result: Result
    favoured: str
    against: str
    tokens: list[TokenWeight]  # every known token, strongest first
    unknown_tokens: int
    prior: float | None
    absent: float | None
    other_labels: float | None
    total: float | None
    shares: list[Share]  # strongest first; empty without a spam label
    score_log_odds: float | None
    shifts: list[Shift]  # the corrections that have a share

    @property
    def is_padded(self) -> bool:
        """Whether the score is that of the map which leaves out the body's wanted words."""
        return any(each.what == _PADDED_START for each in self.shares)

    def table(self) -> list[dict[str, object]]:
        """A row for each token and each other term. `share` and `weight` each add up."""
        shares = dict(self.shares)
        rows = [
            {"token": each.token, "share": shares.pop(each.token, None), **each._asdict()}
            for each in self.tokens
        ]
        rows += [{"token": what, "share": share} for what, share in shares.items()]
        terms = {"(prior)": self.prior, "(absent tokens)": self.absent}
        if len(self.result.posteriors) > 2:
            terms["(other labels)"] = self.other_labels
        return rows + [{"token": what, "weight": weight} for what, weight in terms.items()]


def explain(
    scorer: Scorer, features: Features, cutoffs: Cutoffs, correct: Correct | None = None
) -> Explanation:
    labels, tokens = scorer.labels, features.token_set()
    if len(labels) < 2:
        raise BadModelError("the model has no two labels to compare", "teach it another first")
    evidence = scorer.evidence(features)
    rivals = dict(evidence.log_joints)
    favoured = SPAM if SPAM in rivals else naive.likeliest(rivals) or min(rivals)
    joint = rivals.pop(favoured)
    against = naive.likeliest(rivals) or min(rivals)
    all_rivals = naive.log_sum_exp(list(rivals.values()))
    weighted = _token_weights(scorer, tokens, favoured, against)
    absent = [
        _absent(labels[y], [each.counts[y] for each in weighted]) for y in (favoured, against)
    ]

    shares, score_log_odds, shifts = [], None, []
    if SPAM in labels:
        uncorrected = scorer.log_odds(evidence)
        shifts = correct(features, uncorrected) if correct else []
        shares = [Share(each.what, each.log_odds) for each in shifts]
        shares += _shares(scorer, features, evidence)
        shares = sorted((each for each in shares if each.share), key=lambda each: -abs(each.share))
        score_log_odds = uncorrected + sum(each.log_odds for each in shifts)
    return Explanation(
        scorer.classify(features, cutoffs, correct),
        favoured,
        against,
        weighted,
        len(tokens) - len(weighted),
        finite(labels[favoured].log_prior - labels[against].log_prior),
        finite(absent[0] - absent[1]),
        finite(rivals[against] - all_rivals),
        finite(joint - all_rivals),
        shares,
        score_log_odds,
        shifts,
    )


def standard_error(cells: Sequence[float], k: float) -> float | None:
    """Woolf's standard error, for the log odds ratio of a two-by-two table smoothed by `k`.

    None if a count is 0 and k is small: the formula would then measure k, and not the mail.
    """
    if min(cells) + k < HALDANE_K:
        return None
    return sqrt(fsum(1 / (cell + k) for cell in cells))


def _known(scorer: Scorer, tokens: set[bytes]) -> dict[bytes, int]:
    """The row of each token that the model knows, in sorted order."""
    found = zip(tokens, scorer.model.counts.vocabulary.find(tokens), strict=True)
    return dict(sorted((token, row) for token, row in found if row is not None))


def _token_weights(
    scorer: Scorer, tokens: set[bytes], favoured: str, against: str
) -> list[TokenWeight]:
    """The weights of the tokens that the model knows, strongest first."""
    model, known = scorer.model, _known(scorer, tokens)
    ours, theirs = (scorer.labels[label].logits for label in (favoured, against))
    counts = model.counts.in_rows(list(known.values()))
    weighted = []
    for at, (token, row) in enumerate(known.items()):
        a, b = counts[favoured][at], counts[against][at]
        weighted.append(
            TokenWeight(
                token.decode(errors="replace"),
                {label: column[at] for label, column in counts.items()},
                finite(_logit(ours, a) - _logit(theirs, b)),
                standard_error([a, ours.messages - a, b, theirs.messages - b], model.k),
                model.svm.weights[row] if model.svm else None,
            )
        )
    return sorted(weighted, key=lambda each: -inf if each.weight is None else -abs(each.weight))


def _shares(scorer: Scorer, features: Features, evidence: Evidence) -> list[Share]:
    """Each token's share of the score. For given numbers of tokens, a map is a sum over them."""
    if not evidence.says_something:
        return []
    formula = scorer.model.formula
    total, deciding = formula.apply(evidence.sections, evidence.ngrams)
    blank = [Sums(each.size, each.known, 0.0, 0.0, 0.0) for each in evidence.sections]

    def log_odds(sums: list[Sums[float]], ngrams: float = 0.0) -> float:
        return deciding.log_odds(calibration.predictors(sums, ngrams))

    start = log_odds(blank)
    shares = [
        Share(_START if deciding is formula.usual else _PADDED_START, start),
        Share("(spelling and punctuation)", log_odds(blank, evidence.ngrams) - start),
        Share(
            "(limit on what the route adds)", total - log_odds(evidence.sections, evidence.ngrams)
        ),
    ]
    for at, (tokens, whole) in enumerate(zip(features.sections(), evidence.sections, strict=True)):
        for token in _known(scorer, tokens):
            own = scorer.sums_of(token)
            # The root of the sum of cubes is shared out in proportion to the cubes.
            part = own.spammy_cubes / (whole.spammy_cubes or 1)
            alone = blank.copy()
            alone[at] = own._replace(
                size=whole.size, known=whole.known, spammy_cubes=part**3 * whole.spammy_cubes
            )
            shares.append(Share(token.decode(errors="replace"), log_odds(alone) - start))
    return shares


def _logit(logits: Logits, count: int) -> float:
    return logits[count] if count + logits.k else -inf


def _absent(label: LabelWeights, counts: list[int]) -> float:
    """A label's term for absent tokens: minus infinity if k is 0 and it always had one of them."""
    lacks_one = label.zeros > counts.count(label.column.messages)
    return -inf if lacks_one else label.all_absent
