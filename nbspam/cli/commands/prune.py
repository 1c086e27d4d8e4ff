"""`nbspam prune`."""

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import FROM_1, value
from nbspam.cli.output import render, terminal
from nbspam.util.wording import plural


@click.command()
@options.model
@value("--min-count N", "Keep tokens found in N or more messages.", FROM_1, default=2)
@value("--max-tokens N", "Of those, keep the N commonest.", FROM_1)
@options.json
def prune(model: str | None, min_count: int, max_tokens: int | None) -> None:
    """Drop rare tokens, to limit a model's size.

    The limits are saved with the model, and each refit applies them again.

    \b
    Example:
      nbspam prune --max-tokens 200000
    """
    with nbspam.edit(model) as classifier:
        dropped = classifier.prune(min_count, max_tokens)
    kept = len(classifier.model.counts.vocabulary)
    text = f"{plural(dropped, 'token')} dropped, {kept:,} kept"
    render.show({"dropped": dropped, "tokens": kept}, text)
    if dropped and classifier.model.calibrated and classifier.model.journal.id:
        classifier.notes.append("Run nbspam refit, to fit the scores to what is left.")
    terminal.notes(classifier.notes)
