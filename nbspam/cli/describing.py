"""How `info`, `train` and `refit` show a model, and what to expect of it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nbspam.api.summary import Summary
from nbspam.cli import output
from nbspam.labels import SPAM

if TYPE_CHECKING:
    from nbspam.training.metrics import Rate


def fields(path: str, summary: Summary, journal: str | None) -> dict[str, Any]:
    """The JSON of the model at `path`."""
    versions = {"format": summary.format, "tokenizer": summary.tokenizer}
    return {"model": path, **versions, **summary._asdict(), "journal": journal}


def show(
    path: str, summary: Summary, journal: str | None, more: Sequence[tuple[str, str]] = ()
) -> None:
    """The same as a table."""
    words_only = ", words only" * summary.words_only
    pruned = f" ({summary.pruned:,} pruned)" if summary.pruned else ""
    rows = [
        ("model", path),
        ("journal", journal or "none (refit, audit and report need one, which train makes)"),
        ("format", f"{summary.format}, tokenizer {summary.tokenizer}{words_only}"),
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
        rows.append(("since training", f"{summary.added:,} added, {summary.removed:,} removed"))
    output.table([*rows, *more, ("ready", "yes" if summary.ready else "no")], "<")


def doubts(set_aside: int, held_back: Sequence[str]) -> list[tuple[str, str]]:
    """Rows on the implied lessons that the model does not count, if there are any."""
    why = "only read, filed or deleted, and unlike their label: nbspam audit lists them"
    rows = [("set aside", f"{set_aside:,} ({why})")] * bool(set_aside)
    return rows + [("held back", f"{folder} (mostly spam)") for folder in held_back]


def expected_fields(expected: "Mapping[str, Rate] | None") -> dict[str, Any] | None:
    """The JSON of what to expect."""
    return {name: rate._asdict() for name, rate in expected.items()} if expected else None


def show_expected(expected: "Mapping[str, Rate] | None") -> None:
    """The verdicts' rates on held-out mail, if they are known."""
    if not expected:
        return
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
