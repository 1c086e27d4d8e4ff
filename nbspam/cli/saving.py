"""What `train` and `tune-k --save` share."""

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import Command
from nbspam.store.replacing import Replacement
from nbspam.verdict.calibration import Cutoffs
from nbspam.verdict.model import Model

_OPTIONS = [
    click.option(
        "--refine", is_flag=True, help="Also refit the weights: slower, and more accurate."
    ),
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
]


def model_options(command: Command) -> Command:
    """The options that shape a new model."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def save(training: nbspam.Training, replacement: Replacement) -> list[str]:
    """Save a new model. Returns notes on what it replaced."""
    notes = training.classifier.save_as(replacement)
    if not (old := replacement.old):
        return notes
    counts = ", ".join(f"{n:,} {label}" for label, n in old.counts.messages.items())
    kind = "refined" if old.refinement else "plain"
    replaced = f"Replaced a {kind} model of {counts}, with k = {old.k:g}."
    if dropped := _choices_dropped(old, training.classifier.model):
        replaced += f" It had {' '.join(dropped)}, which the new one has not."
    return [replaced, *notes]


def _choices_dropped(old: Model, new: Model) -> list[str]:
    chosen = old.choices._asdict()
    if old.file_format == 1:  # it does not say what was chosen
        for side, cutoff in old.cutoffs._asdict().items():
            if cutoff not in (getattr(Cutoffs(), side), getattr(new.cutoffs, side)):
                chosen[f"{side}_cutoff"] = cutoff
    dropped = ["--refine"] * (old.choices.refine and not new.choices.refine)
    dropped += ["--words-only"] * (old.tokenizer.words_only and not new.tokenizer.words_only)
    return dropped + [
        f"--{name.replace('_', '-')} {chosen[name]:g}"
        for name in ("ham_cutoff", "spam_cutoff", "max_ham_loss")
        if chosen[name] is not None and getattr(new.choices, name) is None
    ]
