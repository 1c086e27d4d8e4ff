"""What `nbspam explain` prints for a person: a few lines on why, and tables that add up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from math import fsum
from shlex import quote
from typing import NamedTuple

from nbspam.cli.output import terminal
from nbspam.cli.output.terminal import number
from nbspam.labels import SPAM, UNSURE
from nbspam.model import gtube
from nbspam.model.calibration import Cutoffs
from nbspam.model.explanation import Explanation, Unfamiliarity

# Tokens are shown in groups, by their prefixes. A body word has no prefix. A person can read the
# tokens of these groups, so the strongest are named.
_READABLE_GROUPS = {
    "sender": ("from", "reply-to", "sender", "signer", "list"),
    "words": ("subject", "pair"),
    "links and files": ("url", "path", "via", "attachment"),
}
# For these groups, and for all remaining tokens, only the total is shown.
_SUMMED_GROUPS = {
    "Received headers": ("received", "auth"),
    "recipients": ("to", "cc"),
    "header style": ("has", "order", "id", "boundary", "date", "zone", "mailer", "agree"),
}
_REMAINING_GROUP = "layout and encoding"
_GROUP_OF_PREFIX = {
    prefix: group
    for group, prefixes in (_READABLE_GROUPS | _SUMMED_GROUPS).items()
    for prefix in prefixes
}
_LEADING = 3  # How many groups the summary names on each side, and how many tokens of each.
_LEAST_MENTIONED = 0.3  # A group that adds less than this to the log odds is not worth naming.


class CorrectedMessage(NamedTuple):
    """The message behind a correction that moved the score."""

    label: str  # "spam" or "ham"
    sender: str
    subject: str = ""  # The subject and the id are known only if the model has a journal.
    id: str | None = None
    is_users: bool = False  # Whether it is among the corrections of one user of a server.


def print_summary(
    explanation: Explanation, corrected: list[CorrectedMessage], cutoffs: Cutoffs, model: str | None
) -> None:
    """Say what decided the verdict, strongest first. `model` is the path that the user typed."""
    result = explanation.result
    model_option = f" -m {quote(model)}" if model else ""
    if result.entry == gtube.NAME:
        terminal.line("This is the GTUBE test message, which every model calls spam.")
        terminal.line("The rest of this explanation shows what the model would have said.")
    elif result.entry:
        kind, text = result.entry.split(" ", 1)
        terminal.line(f"Your rule '{result.entry}' gave the verdict, whatever the score.")
        terminal.line(f"  To take it back: nbspam {kind} --remove {quote(text)}{model_option}")
    for message in corrected:
        _print_correction(message, model_option)
    if result.score is None:
        return
    if not explanation.shares:
        terminal.line("Nothing in this message tells the model anything.")
        return
    if explanation.unfamiliar:
        _print_unfamiliarity(explanation.unfamiliar)
    if explanation.is_padded:
        terminal.line(
            "Its headers and worst words are like spam, and its wanted words may be padding."
        )
    _print_side(explanation, +1, "Towards spam")
    _print_side(explanation, -1, "Away from spam")
    if result.verdict == UNSURE and not cutoffs.ham <= result.score < cutoffs.spam:
        terminal.line("The model has too little mail to give a verdict yet; see 'nbspam info'.")
    else:
        terminal.line(f"A score is spam from {cutoffs.spam:g} up, and ham below {cutoffs.ham:g}.")


def _print_unfamiliarity(unfamiliar: Unfamiliarity) -> None:
    terminal.line("This message is unfamiliar, so it takes more evidence to call it spam.")
    if not unfamiliar.has_headers:
        terminal.line("  It is a bare text, and the model was trained on mail with headers.")
    elif unfamiliar.usual_novelty == 0 and unfamiliar.novelty == 1:
        terminal.line("  The spam that the model was trained on had no such headers.")
    else:
        terminal.line(
            f"  The training spam never had {unfamiliar.novelty:.0%} of its header tokens. For "
            f"most spam that share is at most {unfamiliar.usual_novelty:.0%}."
        )


def _print_correction(message: CorrectedMessage, model_option: str) -> None:
    done = "junked" if message.label == SPAM else "kept"
    terminal.line(f"A correction moved the score: you {done} this message, or one related to it.")
    terminal.caption([message.sender, message.subject], indent=2)
    if message.is_users:
        terminal.line("  To take it back: nbspam forget FILE, with the same --users and --user")
    else:
        terminal.line(f"  To take it back: nbspam forget {message.id or 'FILE'}{model_option}")


def _print_side(explanation: Explanation, sign: int, title: str) -> None:
    """Name the groups of tokens whose total share has this sign, with readable examples."""
    known = {token.token for token in explanation.tokens}
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for what, share in explanation.shares:
        if what in known:
            groups[_group_of(what)][what] = sign * share
    totals = Counter({group: fsum(shares.values()) for group, shares in groups.items()})
    phrases = []
    for group, total in totals.most_common(_LEADING):
        if total < _LEAST_MENTIONED:
            break
        if group in _READABLE_GROUPS:
            examples = [token for token, share in groups[group].items() if share > 0]
            phrases.append(f"its {group} ({', '.join(examples[:_LEADING])})")
        else:
            phrases.append(f"its {group}")
    if phrases:
        terminal.line(f"{title}: {'; '.join(phrases)}.")


def print_shares(explanation: Explanation, labels: list[str], top: int) -> None:
    """Print the table whose terms add up to the log odds of the score."""
    counts = {token.token: token.counts for token in explanation.tokens}
    token_shares = {what: share for what, share in explanation.shares if what in counts}
    terms = [
        *_grouped(token_shares, top),
        *(term for term in explanation.shares if term.what not in counts),
        ("log odds of the score", explanation.score_log_odds),
    ]
    rows = [["token", *labels, "share"]]
    for name, share in terms:
        rows.append([name, *_count_cells(counts.get(name), labels), number(share, "+.3f")])
    terminal.line()
    terminal.line("What moved the score: a positive share is towards spam, a negative one away.")
    terminal.table(rows, "<>")


def print_textbook(explanation: Explanation, labels: list[str], top: int) -> None:
    """Print the table whose terms add up to the naive Bayes log odds."""
    tokens = {token.token: token for token in explanation.tokens}
    terms = list(_grouped({name: token.weight for name, token in tokens.items()}, top))
    terms += [("(prior)", explanation.prior), ("(absent tokens)", explanation.absent)]
    if len(labels) > 2:
        terms.append(("(other labels)", explanation.other_labels))
    terms.append((f"log odds of {explanation.favoured}", explanation.total))

    rows = [["token", *labels, "weight", "std. error", "SVM weight"]]
    for name, weight in terms:
        if token := tokens.get(name):
            error = "no estimate" if token.standard_error is None else f"{token.standard_error:.3f}"
            cells = [number(weight, "+.3f"), error, number(token.refined_weight, "+.3f")]
            rows.append([name, *_count_cells(token.counts, labels), *cells])
        else:
            rows.append([name, *_count_cells(None, labels), number(weight, "+.3f"), "", ""])
    if all(token.refined_weight is None for token in explanation.tokens):
        rows = [row[:-1] for row in rows]

    terminal.line()
    terminal.line(
        f"Textbook naive Bayes says {explanation.result.label or 'nothing'}. "
        f"Weights are for {explanation.favoured} against {explanation.against}."
    )
    terminal.table(rows, "<>")
    if explanation.unknown_tokens:
        terminal.line()
        terminal.line(f"Unknown tokens ignored: {explanation.unknown_tokens:,}.")


def _count_cells(counts: Mapping[str, int] | None, labels: list[str]) -> list[str]:
    return [f"{counts[label]:,}" if counts else "" for label in labels]


def _group_of(token: str) -> str:
    prefix, colon, _ = token.partition(":")
    return _GROUP_OF_PREFIX.get(prefix, _REMAINING_GROUP) if colon else "words"


def _grouped(values: Mapping[str, float | None], top: int) -> Iterator[tuple[str, float | None]]:
    """Yield up to `top` readable tokens with their values, and a total for the rest of each group.

    `values` has the strongest token first. A value of None is infinite.
    """
    groups: dict[str, list[str]] = {
        group: [] for group in (*_READABLE_GROUPS, *_SUMMED_GROUPS, _REMAINING_GROUP)
    }
    for token in values:
        groups[_group_of(token)].append(token)
    readable = [token for token in values if _group_of(token) in _READABLE_GROUPS]
    # Words would crowd out the sender and the links, so each group's strongest tokens come first.
    leading = {token for group in _READABLE_GROUPS for token in groups[group][:_LEADING]}
    named = set(sorted(readable, key=lambda token: token not in leading)[:top])
    for group, tokens in groups.items():
        yield from ((token, values[token]) for token in tokens if token in named)
        if rest := [values[token] for token in tokens if token not in named]:
            more = " more" if len(rest) < len(tokens) else ""
            noun = "tokens" if len(rest) > 1 else "token"
            total = None if None in rest else fsum(value or 0.0 for value in rest)
            yield f"({group}: {len(rest):,}{more} {noun})", total
