"""How `info`, `train` and `refit` show a model, and what to expect of it."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from nbspam.api.summary import Summary
from nbspam.cli import output, render
from nbspam.labels import SPAM

if TYPE_CHECKING:
    from nbspam.sources import InputCount
    from nbspam.training.metrics import Rate

_MOST_LISTED = 20


def show(form: render.Form, path: str, journal: str | None, summary: Summary, **more: Any) -> None:
    """Describe the model at `path`. `more` has the fields that only some commands add."""
    fields = {"model": path, **summary._asdict(), "journal": journal, **more}
    render.show(fields, form, partial(_print, summary))


def _print(summary: Summary, fields: dict[str, Any]) -> None:
    pruned = f" ({summary.pruned:,} pruned)" if summary.pruned else ""
    rows = [
        ("model", fields["model"]),
        ("journal", fields["journal"] or "none (refit, audit and report need one: train makes it)"),
        ("format", f"{summary.format}" + ", words only" * summary.words_only),
        ("messages", output.counted(summary.messages)),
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
        rows.append(("expired", f"{fields['expired']:,} messages"))
    rows += doubts(fields.get("set_aside", 0), fields.get("held_back", []))
    if fields.get("backup"):
        rows.append(("backup", fields["backup"]))
    if taught := fields.get("user_messages"):
        rows += [
            ("user", fields["user"]),
            ("user's layer", fields["layer"] if any(taught.values()) else "none"),
            ("user's messages", output.counted(taught)),
        ]
    output.table([*rows, ("ready", "yes" if summary.ready else "no")], "<")
    if inputs := fields.get("inputs"):
        _print_inputs(inputs)
    if expected := fields.get("expected"):
        _print_expected(expected)


def doubts(set_aside: int, held_back: Sequence[str]) -> list[tuple[str, str]]:
    """Rows on the implied lessons that the model does not count, if there are any."""
    why = "only read, filed or deleted, and unlike their label: nbspam audit lists them"
    rows = [("set aside", f"{set_aside:,} ({why})")] * bool(set_aside)
    return rows + [("held back", f"{folder} (mostly spam)") for folder in held_back]


def _print_inputs(inputs: "Sequence[InputCount]") -> None:
    rows = [("messages", "label", "from")]
    for label, run in groupby(inputs, lambda each: each.label or "its own"):
        counts = [(each.messages, each.input) for each in run]
        if len(counts) > _MOST_LISTED:  # as from a wildcard
            counts = [(sum(n for n, _ in counts), f"{counts[0][1]} and {len(counts) - 1:,} more")]
        rows += [(f"{n:,}", label, name) for n, name in counts]
    output.line()
    output.table(rows, "><")


def _print_expected(expected: "Mapping[str, Rate]") -> None:
    rows = [
        (
            output.heading(name),
            output.number(rate.rate, ".2%"),
            f"{output.number(rate.low, '.2%')} to {output.number(rate.high, '.2%')}",
            f"{rate.hits:,} of {rate.total:,}",
        )
        for name, rate in expected.items()
    ]
    output.line()
    output.table([("expect", "rate", "95% interval", "in validation"), *rows], "<>")
