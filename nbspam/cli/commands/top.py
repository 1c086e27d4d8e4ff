"""`nbspam top`."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import click

import nbspam
from nbspam.analysis.top_tokens import TokenRow, ranked_tokens
from nbspam.cli import options
from nbspam.cli.options import FROM_0, flag, value
from nbspam.cli.output import render, terminal
from nbspam.errors import UsageError
from nbspam.labels import SPAM

_DEFAULT_LIMIT = 20


@click.command()
@options.model
@value("--top limit N", f"Tokens for each label. Default: {_DEFAULT_LIMIT}.", FROM_0)
@flag("--all list_all", "List every token: the whole model.")
@flag("--words", "Only bare words: no pairs, links or header tokens.")
@options.json_or_csv
def top(model: str | None, limit: int | None, list_all: bool, words: bool) -> None:
    """List the most informative tokens for each label.

    A token ranks high if its weight is both large and well supported by its counts.

    \b
    Example:
      nbspam top --words --top 10
    """
    if list_all and limit is not None:
        raise UsageError("--top and --all both say how many tokens to list", "choose one")
    if limit is None and not list_all:
        limit = _DEFAULT_LIMIT
    classifier = nbspam.load(model)
    labels = list(classifier.model.counts.columns)
    rows = ranked_tokens(classifier.model, limit, words_only=words)
    render.show(rows, partial(_print_tokens, labels))


def _print_tokens(labels: list[str], rows: Iterable[TokenRow]) -> None:
    probabilities = [f"P(token|{label})" for label in labels]
    header = ["label", "token", *labels, *probabilities, "weight", "std. error"]
    # The rows stay a stream, because --all lists the whole vocabulary.
    terminal.table(chain([header], map(_cells, rows)), "<<>")
    favoured = SPAM if SPAM in labels and len(labels) == 2 else "its label"
    terminal.notes(
        [
            f"A weight is what the token's presence adds to the log odds of {favoured}.",
            "Where none or all of a label's messages have the token, a small k sets the weight's "
            "size, and its standard error has no useful estimate.",
        ]
    )


def _cells(row: TokenRow) -> list[str]:
    return [
        row.label,
        row.token,
        *(f"{count:,}" for count in row.counts.values()),
        *(_probability(probability) for probability in row.probabilities.values()),
        terminal.number(row.weight, "+.3f"),
        "no estimate" if row.standard_error is None else f"{row.standard_error:.3f}",
    ]


def _probability(probability: float | None) -> str:
    is_tiny = not probability or probability < 0.001
    return terminal.number(probability, ".1e" if is_tiny else ".4f")
