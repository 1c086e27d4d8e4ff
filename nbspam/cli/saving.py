"""What `train` and `tune-k --save` share."""

from typing import Any

import click

import nbspam
from nbspam.cli import options
from nbspam.store.replacing import Replacement

reset = click.option("--reset", is_flag=True, help="Drop the choices made for the old model.")
model_options = options.stack(
    options.refine,
    options.cutoffs,
    click.option(
        "--max-ham-loss",
        type=options.SHARE,
        metavar="RATE",
        help="Choose the spam cut-off that calls at most this share of validation ham spam.",
    ),
    click.option(
        "--no-journal", is_flag=True, help="Keep no journal, and so allow no refit or report."
    ),
    options.force,
)


def with_earlier_choices(
    given: dict[str, Any], replacement: Replacement
) -> tuple[dict[str, Any], list[str]]:
    """The options for training, filled in from the model to be replaced, and a note on those."""
    given, old = dict(given), replacement.old
    if given.pop("reset") or not old:
        return given, []
    earlier = old.choices._asdict() | {"words_only": old.tokenizer.words_only or None}
    earlier["seed"] = earlier["seed"] or None
    if old.choices.refine != old.tokenizer.words_only:  # as it is by default
        earlier["refine"] = None
    typed = options.on_command_line(given).keys()
    if typed & {"spam_cutoff", "max_ham_loss"}:  # each takes the place of the other
        earlier["spam_cutoff"] = earlier["max_ham_loss"] = None
    kept = {name: earlier.get(name) for name in given if name not in typed}
    kept = {name: value for name, value in kept.items() if value is not None}
    words = [_as_typed(name, value) for name, value in kept.items()]
    if old.choices.prunes:
        kept["pruning"] = old.choices.min_count, old.choices.max_tokens
        words.append("prune")
    note = f"Kept your earlier choices: {', '.join(words)}. --reset drops them."
    return given | kept, [note] * bool(words)


def _as_typed(name: str, value: object) -> str:
    option = "-k" if name == "k" else "--" + "no-" * (value is False) + name.replace("_", "-")
    return option if isinstance(value, bool) else f"{option} {value:g}"


def save(training: nbspam.Training, replacement: Replacement) -> list[str]:
    """Save a new model. Returns notes on what it replaced."""
    notes = training.classifier.save_as(replacement)
    if not (old := replacement.old):
        return notes
    counts = ", ".join(f"{n:,} {label}" for label, n in old.counts.messages.items())
    return [f"Replaced a model of {counts}.", *notes]
