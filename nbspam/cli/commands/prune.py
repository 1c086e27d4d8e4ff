"""`nbspam prune`."""

import click

import nbspam
from nbspam.cli import options, output, render


@click.command("prune")
@options.model
@click.option(
    "--min-count",
    type=click.IntRange(1),
    default=2,
    metavar="N",
    help="Keep tokens found in N or more messages. Default: 2.",
)
@click.option(
    "--max-tokens", type=click.IntRange(1), metavar="N", help="Of those, keep the N commonest."
)
@options.text_or_json
def command(model: str | None, min_count: int, max_tokens: int | None, form: render.Form) -> None:
    """Drop rare tokens, to bound a model's size. Each refit drops them again.

    \b
    Example:
      nbspam prune --max-tokens 200000
    """
    with nbspam.edit(model) as classifier:
        dropped = classifier.prune(min_count, max_tokens)
    kept = len(classifier.model.counts.vocabulary)
    said = f"{dropped:,} tokens dropped, {kept:,} kept"
    render.show({"dropped": dropped, "tokens": kept}, form, lambda _: output.line(said))
    if dropped and classifier.model.calibrated and classifier.model.journal.id:
        classifier.notes.append("Run nbspam refit, to fit the scores to what is left.")
    output.notes(classifier.notes)
