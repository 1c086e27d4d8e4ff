"""`nbspam info`, `top`, `refit` and `prune`: look at a saved model, and keep it in shape."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import click

import nbspam
from nbspam.api.summary import Summary, is_due, label_noise_warnings, summarise
from nbspam.api.top import TokenRow, each_top_token
from nbspam.cli import options
from nbspam.cli.options import AMOUNT, FROM_0, FROM_1, flag, value
from nbspam.cli.output import render, terminal
from nbspam.cli.output.terminal import number
from nbspam.errors import NbspamError, TryAgainError, UsageError
from nbspam.labels import SPAM
from nbspam.sources.scan import InputCount
from nbspam.store import journal_files, reading
from nbspam.util.wording import counted, plural

_MOST_INPUTS_LISTED = 20


@click.command()
@options.model
@options.user
@options.json
def info(model: str | None, users: str | None, user: str | None) -> None:
    """Show what a model holds, whether it is ready, and whether a refit is due.

    \b
    Example:
      nbspam info --json
    """
    path = reading.model_path(model)
    classifier = nbspam.load_user(users, user, path)
    more: dict[str, Any] = {"set_aside": 0, "held_back": [], "look_wrong": 0}
    has_journal, due, troubles = True, None, []
    try:
        with journal_files.open_journal(path, classifier.model, wait=1) as journal:
            due = is_due(classifier.model, journal)
            more["set_aside"], more["held_back"] = len(journal.set_aside()), journal.held_back
            more["look_wrong"] = journal.get("look_wrong")
    except TryAgainError:  # someone is teaching it, and the model alone must say
        pass
    except NbspamError as error:
        has_journal, due, troubles = False, False, [f"{error}."] * journal_files.is_there(path)
    summary = summarise(classifier.model, due, has_journal)
    summary.warnings.extend(troubles + label_noise_warnings(more["look_wrong"]))
    if classifier.layer:
        more |= classifier.layer_info()._asdict()
    describe(path, has_journal, summary, **more)
    for warning in summary.warnings if render.form() == "text" else []:
        terminal.line(warning)


@click.command()
@options.model
@value(
    "--expire DAYS",
    "First drop older mail, but keep the newest 200 messages of each label.",
    AMOUNT,
)
@options.refine
@flag("--if-due", "Do and print nothing unless a refit is due.")
@options.jobs
@options.json
def refit(model: str | None, **how: Any) -> None:
    """Fit a model again to all that it has been taught.

    It works from the journal, so the mail may be gone. Corrections and your choices are kept, and
    so is the old model, as a backup. `learn`, `serve` and `sort` refit by themselves when due.

    \b
    Example:
      nbspam refit --expire 730
    """
    path = reading.model_path(model)
    with terminal.progress("Reading the journal", partial(journal_files.size, path)) as progress:
        done = nbspam.refit(path, progress=progress, **how)
    if done:
        summary = done.classifier.info()
        summary.warnings[:0] = done.notes
        shown = "inputs", "expected", "expired", "backup", "set_aside", "held_back", "look_wrong"
        describe(path, True, summary, **{name: getattr(done, name) for name in shown})
        terminal.notes(summary.warnings)


@click.command()
@options.model
@value("--min-count N", "Keep tokens found in N or more messages.", FROM_1, default=2)
@value("--max-tokens N", "Of those, keep the N commonest.", FROM_1)
@options.json
def prune(model: str | None, min_count: int, max_tokens: int | None) -> None:
    """Drop rare tokens, to bound a model's size. Each refit drops them again.

    \b
    Example:
      nbspam prune --max-tokens 200000
    """
    with nbspam.edit(model) as classifier:
        dropped = classifier.prune(min_count, max_tokens)
    kept = len(classifier.model.counts.vocabulary)
    in_text = f"{plural(dropped, 'token')} dropped, {kept:,} kept"
    render.show({"dropped": dropped, "tokens": kept}, in_text)
    if dropped and classifier.model.calibrated and classifier.model.journal.id:
        classifier.notes.append("Run nbspam refit, to fit the scores to what is left.")
    terminal.notes(classifier.notes)


@click.command()
@options.model
@value("--top most N", "Tokens for each label. Default: 20.", FROM_0)
@flag("--all everything", "List every token: the whole model.")
@flag("--words", "Only bare words: no pairs, links or header tokens.")
@options.json_or_csv
def top(model: str | None, most: int | None, everything: bool, words: bool) -> None:
    """List the most telling tokens for each label.

    A token ranks high if its weight is both large and well supported by its counts.

    \b
    Example:
      nbspam top --words --top 10
    """
    if everything and most is not None:
        raise UsageError("--top and --all both say how many tokens to list", "choose one")
    classifier = nbspam.load(model)
    rows = each_top_token(classifier, 20 if most is None and not everything else most, words)
    render.show(rows, partial(_print_tokens, list(classifier.model.counts.columns)))


def _print_tokens(labels: list[str], rows: Iterable[TokenRow]) -> None:
    names = ["label", "token", *labels, *(f"P(token|{y})" for y in labels), "weight", "std. error"]
    cells = (
        [
            row.label,
            row.token,
            *(f"{count:,}" for count in row.counts.values()),
            *(number(p, ".4f" if p and p >= 0.001 else ".1e") for p in row.probabilities.values()),
            number(row.weight, "+.3f"),
            "no estimate" if row.standard_error is None else f"{row.standard_error:.3f}",
        ]
        for row in rows
    )
    terminal.table(chain([names], cells), "<<>")
    favoured = SPAM if SPAM in labels and len(labels) == 2 else "its label"
    terminal.notes(
        [
            f"A weight is what the token's presence adds to the log odds of {favoured}.",
            "Where none or all of a label's messages have the token, a small k sets the weight's "
            "size, and its standard error has no useful estimate.",
        ]
    )


def describe(path: str, has_journal: bool, summary: Summary, **more: Any) -> None:
    """Show the model at `path`. `more` has the fields that only some commands add."""
    journal = reading.journal_path(path) if has_journal else None
    fields = {"model": path, **summary._asdict(), "journal": journal, **more}
    render.show(fields, partial(_print_model, summary))


def _print_model(summary: Summary, fields: dict[str, Any]) -> None:
    pruned = f" ({summary.pruned:,} pruned)" if summary.pruned else ""
    rows = [
        ("model", fields["model"]),
        ("journal", fields["journal"] or "none (refit, audit and report need one: train makes it)"),
        ("format", f"{summary.format}" + ", words only" * summary.words_only),
        ("messages", counted(summary.messages)),
        ("tokens", f"{summary.tokens:,}{pruned}"),
        ("k", f"{summary.k:g}"),
    ]
    if SPAM in summary.messages:
        fitted = "refined and calibrated" if summary.refined else "calibrated"
        rows += [
            ("scores", fitted if summary.calibrated else "built-in map"),
            ("cut-offs", f"ham below {summary.ham_cutoff:g}, spam from {summary.spam_cutoff:g}"),
        ]
    if summary.added or summary.removed:
        rows.append(("since fitted", f"{summary.added:,} added, {summary.removed:,} removed"))
    if fields.get("expired"):
        rows.append(("expired", plural(fields["expired"], "message")))
    rows += doubts(fields.get("set_aside", 0), fields.get("held_back", []))
    if fields.get("backup"):
        rows.append(("backup", fields["backup"]))
    if taught := fields.get("user_messages"):
        rows += [
            ("user", fields["user"]),
            ("user's layer", fields["layer"] if any(taught.values()) else "none"),
            ("user's messages", counted(taught)),
        ]
    terminal.table([*rows, ("ready", "yes" if summary.ready else "no")], "<")
    if inputs := fields.get("inputs"):
        _print_inputs(inputs)
    if expected := fields.get("expected"):
        header = "expect", "rate", "95% interval", "in validation"
        terminal.line()
        terminal.table([header, *terminal.rate_rows(expected, ".2%")], "<>")


def doubts(set_aside: int, held_back: Sequence[str]) -> list[tuple[str, str]]:
    """Rows on the implied lessons that the model does not count, if there are any."""
    why = "only read, filed or deleted, and unlike their label: nbspam audit lists them"
    rows = [("set aside", f"{set_aside:,} ({why})")] * bool(set_aside)
    return rows + [("held back", f"{folder} (mostly spam)") for folder in held_back]


def _print_inputs(inputs: Sequence[InputCount]) -> None:
    rows = [("messages", "label", "from")]
    for label, run in groupby(inputs, lambda each: each.label or "its own"):
        counts = [(each.messages, each.input) for each in run]
        if len(counts) > _MOST_INPUTS_LISTED:  # as from a wildcard
            counts = [(sum(n for n, _ in counts), f"{counts[0][1]} and {len(counts) - 1:,} more")]
        rows += [(f"{n:,}", label, name) for n, name in counts]
    terminal.line()
    terminal.table(rows, "><")
