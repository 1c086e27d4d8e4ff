"""The options that `train` and `tune-k` share, and how the user's earlier choices fill them in."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import Any

import click

from nbspam.cli import options
from nbspam.cli.options import SHARE, flag, value
from nbspam.model.model import Model

_CUTOFF_OPTIONS = ("ham_cutoff", "spam_cutoff", "max_ham_loss")


@dataclass(frozen=True)
class ModelOptions:
    """The options that shape a model. None, 0 and False stand for an option that was not given."""

    k: float | None = None
    refine: bool | None = None
    ham_cutoff: float | None = None
    spam_cutoff: float | None = None
    max_ham_loss: float | None = None
    words_only: bool = False
    seed: int = 0
    pruning: tuple[int | None, int | None] = (None, None)  # It comes only from an earlier `prune`.


def _collect(command: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a command, so that it gets one `chosen` argument for all of `ModelOptions`."""

    @wraps(command)
    def with_model_options(**given: Any) -> Any:
        names = [field.name for field in fields(ModelOptions) if field.name in given]
        chosen = ModelOptions(**{name: given.pop(name) for name in names})
        return command(chosen=chosen, **given)

    return with_model_options


# This gives a command the parameters `chosen`, `no_journal`, `force`, `reset` and `jobs`.
model_options = options.stack(
    options.refine,
    options.cutoffs,
    value(
        "--max-ham-loss RATE",
        "Choose the spam cut-off that calls at most this share of held-out ham spam.",
        SHARE,
    ),
    flag("--no-journal", "Keep no journal of the training mail. refit and report need one."),
    flag("--force", "Replace even a model that holds corrections, or other mail."),
    flag("--reset", "Drop the choices that were made for the old model."),
    options.words_only,
    value("--seed S", "Seed for the validation split.", click.IntRange(0, 2**32 - 1), default=0),
    options.jobs,
    _collect,
)


def with_earlier_choices(chosen: ModelOptions, old: Model | None) -> tuple[ModelOptions, list[str]]:
    """Fill in the options that were not typed from the model that is being replaced.

    Returns the options, and notes that tell the user which earlier choices were kept or dropped.
    """
    if old is None:
        return chosen, []
    earlier = _options_of(old, chosen)
    context = click.get_current_context()
    typed = options.on_command_line(context.params)
    kept = {}
    for field in fields(ModelOptions):
        is_option = field.name in context.params or field.name == "pruning"
        if is_option and field.name not in typed and getattr(earlier, field.name) != field.default:
            kept[field.name] = getattr(earlier, field.name)

    notes = []
    if kept:
        listed = ", ".join(_as_typed(name, setting) for name, setting in kept.items())
        notes.append(f"Kept your earlier choices: {listed}. --reset drops them.")
    for name in _CUTOFF_OPTIONS:
        setting = getattr(old.choices, name)
        if setting is not None and name not in typed and name not in kept:
            notes.append(f"Dropped your earlier {_as_typed(name, setting)} for the new cut-off.")
    return replace(chosen, **kept), notes


def _options_of(old: Model, chosen: ModelOptions) -> ModelOptions:
    """Return the options that would make the old model, less any that conflict with `chosen`."""
    choices = old.choices.with_cutoffs(chosen.ham_cutoff, chosen.spam_cutoff, chosen.max_ham_loss)
    words_only = old.tokenizer.words_only
    refines_by_default = not words_only
    return ModelOptions(
        k=choices.k,
        refine=None if choices.refine == refines_by_default else choices.refine,
        ham_cutoff=choices.ham_cutoff,
        spam_cutoff=choices.spam_cutoff,
        max_ham_loss=choices.max_ham_loss,
        words_only=words_only,
        seed=choices.seed,
        pruning=(choices.min_count, choices.max_tokens),
    )


def _as_typed(name: str, setting: object) -> str:
    if name == "pruning":
        return "prune"
    option = name.replace("_", "-")
    if isinstance(setting, bool):
        return f"--{option}" if setting else f"--no-{option}"
    number = setting if isinstance(setting, int) else f"{setting:g}"
    return f"-k {number}" if name == "k" else f"--{option} {number}"
