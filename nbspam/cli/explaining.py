"""An explanation as a person reads it: the sender, words and links first, and the rest summed."""

from collections.abc import Callable, Iterator, Mapping
from math import fsum

from nbspam.cli import output
from nbspam.cli.output import number
from nbspam.labels import UNSURE
from nbspam.verdict.calibration import Cutoffs
from nbspam.verdict.explanation import Explanation

# The prefixes of the tokens in each group. A word has none.
_LISTED = {
    "sender": "from reply-to sender signer list",
    "words": "subject pair",
    "links and files": "url path via attachment",
}
_SUMMED = {
    "route": "received auth",
    "recipients": "to cc",
    "other headers": "has order id boundary date zone mailer agree",
}
_OTHERWISE = "layout and encoding"
_LEADING = 3
_GROUP_OF = {
    prefix: group for group, prefixes in (_LISTED | _SUMMED).items() for prefix in prefixes.split()
}


def show(found: Explanation, labels: list[str], cutoffs: Cutoffs, top: int) -> None:
    """Why the verdict, and then the two accounts. Each adds up."""
    _print_reason(found, cutoffs)
    if found.shares:
        _print_shares(found, labels, top)
    _print_textbook(found, labels, top)


def _print_reason(found: Explanation, cutoffs: Cutoffs) -> None:
    verdict, score = found.result.verdict, found.result.score
    if score is None:
        return
    if not found.shares:
        output.line("Nothing in this message tells the model anything.")
    elif verdict == UNSURE and not cutoffs.ham <= score < cutoffs.spam:
        output.line("The model has too little mail to give a verdict yet; see 'nbspam info'.")
    else:
        output.line(f"A score is spam from {cutoffs.spam:g} up, and ham below {cutoffs.ham:g}.")


def _group_of(token: str) -> str:
    prefix, colon, _ = token.partition(":")
    return _GROUP_OF.get(prefix, _OTHERWISE) if colon else "words"


def _grouped(
    values: Mapping[str, float | None], top: int, row: Callable[[str, float | None], list[str]]
) -> Iterator[list[str]]:
    """Rows for tokens that come strongest first. Up to `top` that a person can read are named."""
    groups: dict[str, list[str]] = {group: [] for group in (*_LISTED, *_SUMMED, _OTHERWISE)}
    for token in values:
        groups[_group_of(token)].append(token)
    readable = [token for token in values if _group_of(token) in _LISTED]
    # Words would crowd out the sender and the links, so each group's strongest have a place.
    leading = {token for group in _LISTED for token in groups[group][:_LEADING]}
    named = set(sorted(readable, key=lambda token: token not in leading)[:top])
    for group, tokens in groups.items():
        yield from (row(token, values[token]) for token in tokens if token in named)
        if rest := [values[token] for token in tokens if token not in named]:
            total = None if None in rest else fsum(filter(None, rest))
            more = " more" * (len(rest) < len(tokens))
            yield row(f"({group}: {len(rest):,}{more} token{'s' * (len(rest) > 1)})", total)


def _print_shares(found: Explanation, labels: list[str], top: int) -> None:
    def row(name: str, share: float | None) -> list[str]:
        seen = [f"{n:,}" for n in counts[name].values()] if name in counts else [""] * len(labels)
        return [name, *seen, number(share, "+.3f")]

    counts = {token.token: token.counts for token in found.tokens}
    rows = [
        ["token", *labels, "share"],
        *_grouped({what: share for what, share in found.shares if what in counts}, top, row),
        *(row(*each) for each in found.shares if each.what not in counts),
        row("log odds of the score", found.score_log_odds),
    ]
    output.line()
    output.line("What moved the score: a positive share is towards spam, a negative one away.")
    output.table(rows, "<>")


def _print_textbook(found: Explanation, labels: list[str], top: int) -> None:
    def row(name: str, weight: float | None) -> list[str]:
        if not (token := tokens.get(name)):
            return [name, *[""] * len(labels), number(weight, "+.3f"), "", ""]
        error = "no estimate" if token.standard_error is None else f"{token.standard_error:.3f}"
        seen = [f"{n:,}" for n in token.counts.values()]
        return [name, *seen, number(weight, "+.3f"), error, number(token.refined_weight, "+.3f")]

    tokens = {token.token: token for token in found.tokens}
    rows = [
        ["token", *labels, "weight", "std. error", "refined"],
        *_grouped({name: token.weight for name, token in tokens.items()}, top, row),
        row("(prior)", found.prior),
        row("(absent tokens)", found.absent),
    ]
    if len(labels) > 2:
        rows.append(row("(other labels)", found.other_labels))
    rows.append(row(f"log odds of {found.favoured}", found.total))

    output.line()
    output.line(
        f"Textbook naive Bayes says {found.result.label or 'nothing'}. "
        f"Weights are for {found.favoured} against {found.against}."
    )
    is_refined = any(token.refined_weight is not None for token in found.tokens)
    output.table(rows if is_refined else [row[:-1] for row in rows], "<>")
    if found.unknown_tokens:
        output.line()
        output.line(f"Unknown tokens ignored: {found.unknown_tokens:,}.")
