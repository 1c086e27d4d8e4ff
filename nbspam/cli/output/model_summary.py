"""The summary of a model that `train`, `refit` and `info` print."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from nbspam.api.summary import Summary
from nbspam.cli.output import render, terminal
from nbspam.labels import SPAM
from nbspam.sources.scan import InputCount
from nbspam.store import reading
from nbspam.util.wording import counted, plural

if TYPE_CHECKING:
    from nbspam.training.metrics import Rate

_MAX_INPUTS_LISTED = 20  # A shell wildcard can name thousands of files.


def describe(path: str, has_journal: bool, summary: Summary, **extra_fields: Any) -> None:
    """Print the summary of the model at `path`, as text or as JSON.

    `extra_fields` are the JSON fields that only some commands have, such as `inputs` and `expected`
    after training. docs/commands.md lists them.
    """
    journal = reading.journal_path(path) if has_journal else None
    fields = {"model": path, **summary._asdict(), "journal": journal, **extra_fields}
    render.show(fields, partial(_print_text, summary))


def exclusion_rows(excluded: int, held_back: Sequence[str]) -> list[tuple[str, str]]:
    """Return table rows on the messages and whole folders that were excluded from training."""
    rows = []
    if excluded:
        reason = "excluded from training as probably mislabelled; nbspam audit lists them"
        rows.append(("set aside", f"{excluded:,} ({reason})"))
    for folder in held_back:
        rows.append(("held back", f"{folder} (mostly spam), so excluded from training"))
    return rows


def _print_text(summary: Summary, fields: Mapping[str, Any]) -> None:
    terminal.table(_model_rows(summary, fields), "<")
    if inputs := fields.get("inputs"):
        terminal.line()
        _print_inputs(inputs)
    if expected := fields.get("expected"):
        terminal.line()
        print_expected_rates(expected, "the verdicts")


def _model_rows(summary: Summary, fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    pruned = f" ({summary.pruned:,} pruned)" if summary.pruned else ""
    words_only = ", words only" if summary.words_only else ""
    rows = [
        ("model", fields["model"]),
        ("journal", fields["journal"] or "none (refit, audit and report need one: train makes it)"),
        ("format", f"{summary.format}{words_only}"),
        ("messages", counted(summary.messages) or "none"),
        ("tokens", f"{summary.tokens:,}{pruned}"),
        ("k", f"{summary.k:g}"),
    ]
    if SPAM in summary.messages:
        cutoffs = f"ham below {summary.ham_cutoff:g}, spam from {summary.spam_cutoff:g}"
        rows += [("score", _scoring_method(summary)), ("cut-offs", cutoffs)]
    if summary.added or summary.removed:
        rows.append(("since fitted", f"{summary.added:,} added, {summary.removed:,} removed"))
    if fields.get("expired"):
        rows.append(("expired", plural(fields["expired"], "message")))
    rows += exclusion_rows(fields.get("set_aside", 0), fields.get("held_back", []))
    if fields.get("backup"):
        rows.append(("backup", fields["backup"]))
    if user_messages := fields.get("user_messages"):
        rows += [
            ("user", fields["user"]),
            ("user's corrections", fields["layer"] if any(user_messages.values()) else "none"),
            ("user's messages", counted(user_messages)),
        ]
    rows.append(("ready", "yes" if summary.ready else "no"))
    return rows


def _scoring_method(summary: Summary) -> str:
    if not summary.calibrated:
        return "naive Bayes, with the default calibration"
    method = "linear SVMs" if summary.refined else "naive Bayes"
    return f"{method}, calibrated on this mail"


def _print_inputs(inputs: Sequence[InputCount]) -> None:
    """Print how many messages each input gave. An input with no label has labels inside it."""
    rows = [("messages", "labelled", "read from")]
    for label, same_label in groupby(inputs, lambda source: source.label):
        labelled = f"as {label}" if label else "by the input"
        sources = list(same_label)
        if len(sources) > _MAX_INPUTS_LISTED:
            total = sum(source.messages for source in sources)
            names = f"{sources[0].input} and {len(sources) - 1:,} more"
            rows.append((f"{total:,}", labelled, names))
        else:
            rows += [(f"{source.messages:,}", labelled, source.input) for source in sources]
    terminal.table(rows, "><")


def print_expected_rates(rates: "Mapping[str, Rate]", subject: str) -> None:
    """Print the rates that cross-validation found, and say which messages they rest on."""
    ham, spam = rates["ham_lost"].total, rates["spam_caught"].total
    terminal.line(f"On similar mail, expect these rates for {subject}.")
    terminal.line(
        f"They come from cross-validation on {ham:,} ham and {spam:,} spam (where there are dates, "
        "each label's newest fifth, or 200)."
    )
    header = ("outcome", "rate", "95% interval", "messages")
    terminal.table([header, *terminal.rate_rows(rates, ".2%")], "<>")
