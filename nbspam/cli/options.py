"""Options that several commands share."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import click

from nbspam.errors import UsageError
from nbspam.sources import Inputs, as_inputs

Command = Callable[..., Any]

# Inputs are checked where they are read, which gives the right exit code.
PATH = click.Path(readable=False, allow_dash=True)
SHARE = click.FloatRange(0, 1)

model = click.option(
    "-m",
    "--model",
    type=PATH,
    metavar="FILE",
    help="The model. Default: $NBSPAM_MODEL, else ~/.local/share/nbspam/model.joblib.",
)
config = click.option(
    "--config",
    type=PATH,
    metavar="FILE",
    help="The settings file. Default: ~/.config/nbspam/config.toml.",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Processes for a large job. Default: one for each core, up to 8.",
)
force = click.option(
    "--force", is_flag=True, help="Replace even a model that holds corrections, or other mail."
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="S",
    help="Seed for the validation split. Default: 0.",
)
plot = click.option("--plot", type=PATH, metavar="FILE", help="Draw to a .png, .svg or .pdf file.")
words_only = click.option(
    "--words-only", is_flag=True, help="Use the bare words alone, as a textbook does."
)


def _as_form(command: Command) -> Command:
    """Hand the command one `form`, for `render.show`, in place of --json and --csv."""

    @functools.wraps(command)
    def with_form(**given: Any) -> Any:
        asked = [form for form in ("json", "csv") if given.pop(f"as_{form}", False)]
        if len(asked) > 1:
            raise UsageError("--csv and --json are two formats for one result", "choose one")
        return command(form=asked[0] if asked else "text", **given)

    return with_form


def on_command_line(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's options that the user typed, which outrank any that were saved."""
    source = click.get_current_context().get_parameter_source
    default = click.core.ParameterSource.DEFAULT
    return {name: value for name, value in values.items() if source(name) != default}


def stack(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one."""
    return lambda command: functools.reduce(lambda f, wrap: wrap(f), decorators[::-1], command)


text_or_json = stack(_json, _as_form)
text_json_or_csv = stack(
    _json, click.option("--csv", "as_csv", is_flag=True, help="Print CSV."), _as_form
)
refine = click.option(
    "--refine/--no-refine",
    default=None,
    help="Fit the score's weights, or use the counts alone. Default: as before, or else refine.",
)
cutoffs = stack(
    click.option("--spam-cutoff", type=SHARE, metavar="P", help="Scores from P up are spam."),
    click.option("--ham-cutoff", type=SHARE, metavar="P", help="Scores below P are ham."),
)


def _name_and_path(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(name and path for name, path in pairs):
        raise click.BadParameter("write it as NAME=PATH.")
    # A shell leaves the tilde in `work=~/Mail` alone.
    return [(name, os.path.expanduser(path)) for name, path in pairs]


def _as_inputs(command: Command) -> Command:
    """Hand the command one `inputs` in place of the options that make it up."""

    @functools.wraps(command)
    def with_inputs(**given: Any) -> Any:
        found = {name: given.pop(name) for name in Inputs._fields if name in given}
        return command(inputs=Inputs(**found), **given)

    return with_inputs


def _stdin_by_default(command: Command) -> Command:
    @functools.wraps(command)
    def with_paths(paths: tuple[str, ...], **given: Any) -> Any:
        return command(paths=paths or ["-"], **given)

    return with_paths


def _or_typed_text(command: Command) -> Command:
    @functools.wraps(command)
    def with_text(inputs: Inputs, typed: tuple[str, ...], **given: Any) -> Any:
        if typed and click.get_current_context().params["paths"]:
            raise UsageError("give --text or a path, not both", "put quotes around several words")
        return command(inputs=as_inputs(typed) if typed else inputs, **given)

    return with_text


_reading = stack(
    click.option("--mbox", is_flag=True, help="Standard input is a mailbox, not one message."),
    click.option(
        "--text-column",
        multiple=True,
        metavar="NAME",
        help="A table's text column, or its number. May be repeated.",
    ),
    click.option("--spam-label", metavar="NAME", help="The label that means spam, if not 'spam'."),
    click.option("--label-column", metavar="NAME", help="A table's label column, or its number."),
    click.option(
        "--encoding",
        default="utf-8-sig",
        metavar="NAME",
        help="A table's encoding. Default: UTF-8.",
    ),
)
mail = stack(
    click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]..."),
    _reading,
    _stdin_by_default,
    _as_inputs,
)
mail_or_text = stack(
    mail,
    click.option("--text", "typed", multiple=True, help="Typed text, in place of a PATH."),
    _or_typed_text,
)
labelled_mail = stack(
    click.argument("paths", nargs=-1, type=PATH, metavar="[INPUT]..."),
    click.option(
        "--spam", multiple=True, type=PATH, help="Spam: a message, mbox, folder or table."
    ),
    click.option("--ham", multiple=True, type=PATH, help="Wanted mail, likewise."),
    click.option(
        "--label",
        "labelled",
        multiple=True,
        metavar="NAME=PATH",
        callback=_name_and_path,
        help="Mail of any other label.",
    ),
    _reading,
    _as_inputs,
)
