"""Take a message's score, and its naive Bayes log odds, apart token by token."""

from collections.abc import Sequence
from math import fsum, inf, sqrt
from typing import NamedTuple

from nbspam.bayes import naive
from nbspam.bayes.weights import LabelWeights, Logits
from nbspam.errors import BadModelError
from nbspam.labels import SPAM, UNSURE
from nbspam.model.calibration import finite
from nbspam.model.corrections import Shift
from nbspam.model.evidence import Evidence, SectionSums, predictors
from nbspam.model.scoring import Result, Scorer
from nbspam.tokenizer import Features, Sections

# This is the usual addition to each count of a two-by-two table, so that a count may be 0.
HALDANE_K = 0.5
_PADDING = "(raised, as it may be padded spam)"


class Share(NamedTuple):
    """What a token, or a step that is named in brackets, adds to the log odds of the score."""

    what: str
    share: float


class TokenWeight(NamedTuple):
    """What one token adds to the naive Bayes log odds by being present."""

    token: str
    counts: dict[str, int]
    weight: float | None  # It is None if it is infinite.
    standard_error: float | None  # It is None if there is no useful estimate.
    refined_weight: float | None  # The token's SVM weight, if the model has SVMs.


class Unfamiliarity(NamedTuple):
    """How a message that was not called ham differs from the spam that the model was fitted on."""

    has_headers: bool
    novelty: float  # The share of its header tokens that no training spam had.
    usual_novelty: float  # Three in four of the model's held-out spam have at most this share.


class Explanation(NamedTuple):
    """Two accounts of one message: one of its score, and one of its naive Bayes log odds.

    Attributes
    ----------
    result : Result
        What `classify` returns for the message.
    favoured, against : str
        The two labels that the naive Bayes account compares. `favoured` is spam if the model has
        that label, and `against` is its nearest rival.
    tokens : list of TokenWeight
        Every token of the message that the model knows, strongest first.
    unknown_tokens : int
        How many tokens the model does not know, and so ignores.
    prior, absent, other_labels : float or None
        What the labels' priors, the absent tokens, and any further labels add to the log odds.
    total : float or None
        The naive Bayes log odds of `favoured`: the tokens' weights plus the three terms above.
    shares : list of Share
        The terms of the score, strongest first. The list is empty if no label is spam.
    score_log_odds : float or None
        The log odds of the score, which is the sum of `shares`.
    shifts : list of Shift
        The user's corrections that are among the `shares`.
    unfamiliar : Unfamiliarity or None
        It is set if the message is suspect, but unlike the model's spam.

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
    >>> explanation = classifier.explain("Claim your free prize now")
    >>> round(sum(term.share for term in explanation.shares) - explanation.score_log_odds, 9) == 0
    True
    """

    result: Result
    favoured: str
    against: str
    tokens: list[TokenWeight]
    unknown_tokens: int
    prior: float | None
    absent: float | None
    other_labels: float | None
    total: float | None
    shares: list[Share]
    score_log_odds: float | None
    shifts: list[Shift]
    unfamiliar: Unfamiliarity | None

    @property
    def is_padded(self) -> bool:
        """Whether the score was raised because the body's wanted words may be padding."""
        return any(term.what == _PADDING for term in self.shares)

    def table(self) -> list[dict[str, object]]:
        """Return a row for each token and each other term. `share` and `weight` each add up."""
        shares = dict(self.shares)
        rows: list[dict[str, object]] = []
        for token in self.tokens:
            rows.append(
                {"token": token.token, "share": shares.pop(token.token, None), **token._asdict()}
            )
        rows += [{"token": what, "share": share} for what, share in shares.items()]
        terms = {"(prior)": self.prior, "(absent tokens)": self.absent}
        if len(self.result.posteriors) > 2:
            terms["(other labels)"] = self.other_labels
        return rows + [{"token": what, "weight": weight} for what, weight in terms.items()]


def explain(scorer: Scorer, features: Features, result: Result, shifts: list[Shift]) -> Explanation:
    """Explain the result and the shifts that `verdict.decide` gave a message.

    Raises `BadModelError` if the model has fewer than two labels.
    """
    labels, tokens = scorer.labels, features.token_set()
    if len(labels) < 2:
        raise BadModelError("the model has no two labels to compare", "teach it another first")
    measurement = scorer.measure(features)

    rivals = dict(measurement.log_joints)
    favoured = SPAM if SPAM in rivals else naive.likeliest(rivals) or min(rivals)
    favoured_joint = rivals.pop(favoured)
    against = naive.likeliest(rivals) or min(rivals)
    all_rivals = naive.log_sum_exp(list(rivals.values()))
    weights = _token_weights(scorer, tokens, favoured, against)
    absent_for = _absent_term(labels[favoured], [token.counts[favoured] for token in weights])
    absent_against = _absent_term(labels[against], [token.counts[against] for token in weights])

    shares, score_log_odds, unfamiliar = [], None, None
    if SPAM in labels:
        score_log_odds = scorer.log_odds(measurement) + sum(shift.log_odds for shift in shifts)
        shares = [Share(shift.what, shift.log_odds) for shift in shifts]
        if measurement.is_informative:
            shares += _shares(scorer, features.sections(), measurement.evidence)
        shares = sorted((term for term in shares if term.share), key=lambda term: -abs(term.share))
        if result.verdict in (SPAM, UNSURE):
            unfamiliar = _unfamiliarity(scorer, measurement.evidence)
    return Explanation(
        result=result,
        favoured=favoured,
        against=against,
        tokens=weights,
        unknown_tokens=len(tokens) - len(weights),
        prior=finite(labels[favoured].log_prior - labels[against].log_prior),
        absent=finite(absent_for - absent_against),
        other_labels=finite(rivals[against] - all_rivals),
        total=finite(favoured_joint - all_rivals),
        shares=shares,
        score_log_odds=score_log_odds,
        shifts=shifts,
        unfamiliar=unfamiliar,
    )


def standard_error(cells: Sequence[float], k: float) -> float | None:
    """Return Woolf's standard error of the log odds ratio of a two-by-two table, smoothed by `k`.

    It is None if a count is 0 and k is small: the formula would then measure k, and not the mail.
    """
    if min(cells) + k < HALDANE_K:
        return None
    return sqrt(fsum(1 / (cell + k) for cell in cells))


def _unfamiliarity(scorer: Scorer, evidence: Evidence[float]) -> Unfamiliarity | None:
    familiarity = scorer.model.formula.familiarity
    novelty = familiarity.novelty(evidence)
    if novelty <= familiarity.usual_novelty:
        return None
    return Unfamiliarity(evidence.header_tokens > 0, novelty, familiarity.usual_novelty)


def _known_rows(scorer: Scorer, tokens: set[bytes]) -> dict[bytes, int]:
    """Return the vocabulary's row for each token that the model knows, in sorted order."""
    rows = zip(tokens, scorer.model.counts.vocabulary.find(tokens), strict=True)
    return dict(sorted((token, row) for token, row in rows if row is not None))


def _token_weights(
    scorer: Scorer, tokens: set[bytes], favoured: str, against: str
) -> list[TokenWeight]:
    """Return the naive Bayes weights of the tokens that the model knows, strongest first."""
    model = scorer.model
    logits_for, logits_against = scorer.labels[favoured].logits, scorer.labels[against].logits
    weights = []
    for token, row in _known_rows(scorer, tokens).items():
        counts = {label: column.holding[row] for label, column in model.counts.columns.items()}
        count_for, count_against = counts[favoured], counts[against]
        two_by_two = [
            count_for,
            logits_for.messages - count_for,
            count_against,
            logits_against.messages - count_against,
        ]
        weight = _logit(logits_for, count_for) - _logit(logits_against, count_against)
        weights.append(
            TokenWeight(
                token=token.decode(errors="replace"),
                counts=counts,
                weight=finite(weight),
                standard_error=standard_error(two_by_two, model.k),
                refined_weight=model.svm.weights[row] if model.svm else None,
            )
        )
    return sorted(weights, key=lambda token: -inf if token.weight is None else -abs(token.weight))


def _shares(scorer: Scorer, sections: Sections, evidence: Evidence[float]) -> list[Share]:
    """Return each token's share of the score, and each later step's.

    A token's share is what it adds to a message of the same length whose other weights are all 0.
    That is exact for the predictors that are sums. The two that are cube roots of sums are shared
    out among the tokens in proportion to their cubes.
    """
    formula = scorer.model.formula

    def weightless(sums: SectionSums[float]) -> SectionSums[float]:
        return sums._replace(weights=0.0, positive_cubes=0.0, negative_cubes=0.0, svm=0.0)

    blank = evidence._replace(
        body=weightless(evidence.body),
        sender=weightless(evidence.sender),
        trace=weightless(evidence.trace),
        ngrams=0.0,
    )
    start = formula.main.log_odds(predictors(blank))

    def share_of(partial: Evidence[float]) -> float:
        return formula.main.log_odds(predictors(partial)) - start

    steps = formula.steps(evidence)
    shares = [
        Share("(starting point)", start),
        Share("(spelling and punctuation)", share_of(blank._replace(ngrams=evidence.ngrams))),
        Share("(limit on the Received headers)", steps.trace_limited - steps.calibrated),
        Share(_PADDING, steps.padding_checked - steps.trace_limited),
        Share("(lowered, as it is unfamiliar)", steps.final - steps.padding_checked),
    ]
    for name, tokens in sections._asdict().items():
        whole = getattr(evidence, name)
        for token in _known_rows(scorer, tokens):
            own = scorer.sums_of(token)
            section = whole._replace(
                weights=own.weights,
                positive_cubes=_part_of_cube_root(own.positive_cubes, whole.positive_cubes),
                negative_cubes=_part_of_cube_root(own.negative_cubes, whole.negative_cubes),
                svm=own.svm,
            )
            alone = blank._replace(**{name: section})
            shares.append(Share(token.decode(errors="replace"), share_of(alone)))
    return shares


def _part_of_cube_root(own: float, total: float) -> float:
    """Return the number whose cube root is `own / total` of the cube root of `total`."""
    return (own / total) ** 3 * total if own else 0.0


def _logit(logits: Logits, count: int) -> float:
    return logits[count] if count + logits.k else -inf


def _absent_term(label: LabelWeights, counts: list[int]) -> float:
    """Return a label's term for the absent tokens, given the counts of the tokens present.

    With k = 0 it is minus infinity if the message lacks a token that the label always had.
    """
    lacks_one = label.zeros > counts.count(label.column.messages)
    return -inf if lacks_one else label.all_absent
