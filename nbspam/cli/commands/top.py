"""`nbspam top`."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import click

import nbspam
from nbspam.api.top import TokenRow, each_top_token
from nbspam.cli import options, output, render
from nbspam.cli.output import number
from nbspam.errors import UsageError
from nbspam.labels import SPAM


@click.command("top")
@options.model
@click.option(
    "--top", type=click.IntRange(0), metavar="N", help="Tokens for each label. Default: 20."
)
@click.option("--all", "everything", is_flag=True, help="List every token: the whole model.")
@click.option("--words", is_flag=True, help="Only bare words: no pairs, links or header tokens.")
@options.text_json_or_csv
def command(
    model: str | None, top: int | None, everything: bool, words: bool, form: render.Form
) -> None:
    """List the most telling tokens for each label.

    A token ranks high if its weight is both large and well supported by its counts.

    \b
    Example:
      nbspam top --words --top 10
    """
    if everything and top is not None:
        raise UsageError("--top and --all both say how many tokens to list", "choose one")
    if top is None and not everything:
        top = 20
    classifier = nbspam.load(model)
    labels = list(classifier.model.counts.columns)
    render.show(each_top_token(classifier, top, words), form, partial(_print_table, labels))


def _print_table(labels: list[str], rows: Iterable[TokenRow]) -> None:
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
    output.table(chain([names], cells), "<<>")
    favoured = SPAM if SPAM in labels and len(labels) == 2 else "its label"
    output.notes(
        [
            f"A weight is what the token's presence adds to the log odds of {favoured}.",
            "Where none or all of a label's messages have the token, a small k sets the weight's "
            "size, and its standard error has no useful estimate.",
        ]
    )
