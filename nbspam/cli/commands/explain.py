"""`nbspam explain`: a few lines on why a message got its verdict, and two tables that add up."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from math import fsum
from shlex import quote
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import nbspam
from nbspam.api.frames import flat
from nbspam.cli import options
from nbspam.cli.options import FROM_0, value
from nbspam.cli.output import render, terminal
from nbspam.cli.output.terminal import number
from nbspam.errors import MissingInputError, UsageError
from nbspam.labels import HAM, SPAM, UNSURE
from nbspam.mail.identity import Preview, id_of, preview_of
from nbspam.model.calibration import Cutoffs
from nbspam.model.corrections import BY_MODEL, Shift
from nbspam.model.explanation import Explanation
from nbspam.sorting.reasons import Why
from nbspam.sources.inputs import Inputs
from nbspam.sources.memory import Readable
from nbspam.sources.scan import Scan
from nbspam.store import reading

if TYPE_CHECKING:
    from nbspam.store.judged import Judged, Kept

_ONLY_ONE = "explain takes one message, and was given several", "name one file or id"

# The prefixes of the tokens in each group. A word has none.
_LISTED = {
    "sender": "from reply-to sender signer list",
    "words": "subject pair",
    "links and files": "url path via attachment",
}
_SUMMED = {
    "route": "received auth",
    "recipients": "to cc",
    "header style": "has order id boundary date zone mailer agree",
}
_OTHERWISE = "layout and encoding"
_LEADING = 3
_LEAST_MENTIONED = 0.3  # in log odds
_GROUP_OF = {
    prefix: group for group, prefixes in (_LISTED | _SUMMED).items() for prefix in prefixes.split()
}


class Corrected(NamedTuple):
    """The message behind a correction that moved the score."""

    label: str  # "spam" or "ham"
    sender: str
    subject: str = ""  # this and the id are known only from a model's journal
    id: str | None = None
    is_users: bool = False  # whether it is in a user's layer


@click.command()
@options.mail_or_text
@options.model
@options.config
@options.user
@options.cutoffs
@value(
    "--top N",
    "Tokens named in each table. Default: 20. JSON and CSV have them all.",
    FROM_0,
    default=20,
)
@options.json_or_csv
def explain(
    inputs: Readable, model: str | None, config: str | None, top: int, **which: Any
) -> None:
    """Show what decided one message's score.

    Give a file, or an id from `review` or `audit`. A few lines say why. Then come the tokens'
    shares of the score, and the textbook naive Bayes account. Each adds up.

    \b
    Example:
      nbspam explain id:3f9a61c07b2e
      nbspam explain message.eml --top 10
      nbspam explain --text "win a prize"
    """
    judged = None
    if source := _id_in(inputs):
        model, kept, judged = _look_up(source, model, config)
    classifier = nbspam.load_user(path=model, **which)
    if source:
        found, caption = classifier.explain(kept), Preview(*kept.record.summary[:2])
    else:
        item, *more = islice(inputs.read(scan := Scan()), 2)
        if more:
            raise UsageError(*_ONLY_ONE)
        terminal.notes(scan.notes())
        source, message = item.source, classifier.model.tokenizer.parse(item.content)
        found, caption = classifier.explain(message), preview_of(message)
    corrected = [_behind(each, reading.model_path(model)) for each in found.shifts]
    fields = {"source": source, **found.result._asdict(), **found._asdict(), **caption.fields()}
    del fields["result"], fields["shifts"]
    fields["corrections"] = [
        {"label": it.label, "from": it.sender, "subject": it.subject, "id": it.id}
        for it in corrected
    ]
    if judged:
        why = Why(judged.why).in_words(judged.entry)
        fields["sorted"] = {"score": judged.score, "folder": judged.folder, "why": why}

    def print_text(_: object) -> None:
        terminal.line(f"verdict {found.result.verdict}, score {number(found.result.score, '.6f')}")
        terminal.caption(caption, indent=0)
        if judged:
            then = number(judged.score, ".4f")
            terminal.line(f"It scored {then} when sorted, and went to {judged.folder}: {why}.")
        _print_why(found, corrected, classifier.cutoffs, f" -m {quote(model)}" if model else "")
        if found.shares:
            _print_shares(found, list(classifier.model.counts.columns), top)
        _print_textbook(found, list(classifier.model.counts.columns), top)

    rows = list(map(flat, found.table()))
    render.show(fields, print_text, rows, list({name: None for row in rows for name in row}))


def _behind(shift: Shift, model: str) -> Corrected:
    """The message that a correction was made from, as far as it can be named."""
    from nbspam.learning.feedback import example_behind
    from nbspam.store import journal_files

    correction = shift.ruling.correction
    label = SPAM if correction.is_spam else HAM
    for _, journal in journal_files.journals([model] if shift.what == BY_MODEL else []):
        if lesson := example_behind(journal, correction.key):
            return Corrected(label, lesson.sender, lesson.subject, id_of(lesson.identity))
    return Corrected(label, correction.origin.address, is_users=shift.what != BY_MODEL)


def _id_in(inputs: Readable) -> str | None:
    paths = list(map(str, inputs.paths)) if isinstance(inputs, Inputs) else []
    ids = [path for path in paths if path.lower().startswith("id:") and not os.path.exists(path)]
    if ids and len(paths) > 1:
        raise UsageError(*_ONLY_ONE)
    return ids[0] if ids else None


def _look_up(
    message_id: str, model: str | None, config: str | None
) -> "tuple[str, Kept, Judged | None]":
    """The model whose journal has the message, the message, and what `sort` did with it."""
    from nbspam.cli.commands.learn import Models
    from nbspam.store import journal_files, judged

    for path, journal in journal_files.journals(Models(model, config).paths()):
        if found := judged.with_id(journal, message_id):
            return path, *found
    raise MissingInputError(
        f"no message has {message_id}",
        f"ids are kept for {judged.KEPT_DAYS} days, and nbspam review --all lists them",
    )


def _print_why(
    found: Explanation, corrected: list[Corrected], cutoffs: Cutoffs, model: str
) -> None:
    """What decided the verdict, strongest first. `model` is how to name the model in a command."""
    verdict, score, entry = found.result.verdict, found.result.score, found.result.entry
    if entry:
        kind, text = entry.split(" ", 1)
        terminal.line(f"Your entry '{entry}' gave the verdict, whatever the score.")
        terminal.line(f"  To take it back: nbspam {kind} --remove {quote(text)}{model}")
    for each in corrected:
        _print_correction(each, model)
    if score is None:
        return
    if not found.shares:
        terminal.line("Nothing in this message tells the model anything.")
        return
    if found.is_padded:
        terminal.line(
            "Its headers and worst words were enough. The rest may be padding, and was ignored."
        )
    _print_side(found, +1, "Towards spam")
    _print_side(found, -1, "Away from spam")
    if verdict == UNSURE and not cutoffs.ham <= score < cutoffs.spam:
        terminal.line("The model has too little mail to give a verdict yet; see 'nbspam info'.")
    else:
        terminal.line(f"A score is spam from {cutoffs.spam:g} up, and ham below {cutoffs.ham:g}.")


def _print_correction(corrected: Corrected, model: str) -> None:
    done = "junked" if corrected.label == SPAM else "kept"
    terminal.line(f"A correction moved the score: you {done} this message, or one related to it.")
    terminal.caption([corrected.sender, corrected.subject], indent=2)
    if corrected.is_users:
        terminal.line("  To take it back: nbspam forget FILE, with the same --users and --user")
    else:
        terminal.line(f"  To take it back: nbspam forget {corrected.id or 'FILE'}{model}")


def _print_side(found: Explanation, side: int, title: str) -> None:
    """The groups of tokens that lean to one side on the whole, with examples that can be read."""
    known = {token.token for token in found.tokens}
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for what, share in found.shares:
        if what in known:
            groups[_group_of(what)][what] = side * share
    totals = Counter({group: fsum(shares.values()) for group, shares in groups.items()})
    parts = []
    for group, total in totals.most_common(_LEADING):
        examples = [token for token, share in groups[group].items() if share > 0][:_LEADING]
        if total >= _LEAST_MENTIONED:
            parts.append(f"its {group}" + f" ({', '.join(examples)})" * (group in _LISTED))
    if parts:
        terminal.line(f"{title}: {'; '.join(parts)}.")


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
    terminal.line()
    terminal.line("What moved the score: a positive share is towards spam, a negative one away.")
    terminal.table(rows, "<>")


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

    terminal.line()
    terminal.line(
        f"Textbook naive Bayes says {found.result.label or 'nothing'}. "
        f"Weights are for {found.favoured} against {found.against}."
    )
    is_refined = any(token.refined_weight is not None for token in found.tokens)
    terminal.table(rows if is_refined else [row[:-1] for row in rows], "<>")
    if found.unknown_tokens:
        terminal.line()
        terminal.line(f"Unknown tokens ignored: {found.unknown_tokens:,}.")
