"""Options that several commands share, and short ways to declare the usual kinds."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce, wraps
from typing import Any

import click

from nbspam.errors import NbspamError, UsageError
from nbspam.sources.inputs import Inputs
from nbspam.sources.memory import as_inputs
from nbspam.sources.scan import Scan

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

# Inputs are checked where they are read, which gives the right exit code.
PATH = click.Path(readable=False, allow_dash=True)
SHARE = click.FloatRange(0, 1)
FROM_0, FROM_1, AMOUNT = click.IntRange(0), click.IntRange(1), click.FloatRange(0)
_LABELS = ("--spam", "--ham")


def flag(names: str, help: str, **more: Any) -> Decorator:
    """An option that is on or off."""
    return click.option(*names.split(), is_flag=True, help=help, **more)


def value(usage: str, help: str, type: Any = str, **more: Any) -> Decorator:
    """An option that takes a value. `usage` is as the help shows it, such as "-j --jobs N"."""
    *names, metavar = usage.split()
    if "default" in more and "Default" not in help:
        help += f" Default: {more['default']}."
    return click.option(*names, metavar=metavar, type=type, help=help, **more)


def stack(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda f, wrap: wrap(f), decorators[::-1], command)


def on_command_line(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user typed, which outrank any that were saved."""
    source = click.get_current_context().get_parameter_source
    default = click.core.ParameterSource.DEFAULT
    return {name: value for name, value in values.items() if source(name) != default}


def _choose_form(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    if is_given and context.meta.setdefault("form", option.name) != option.name:
        raise UsageError("--csv and --json are two formats for one result", "choose one")


# `render.form` tells which of these was given.
json = flag("--json", "Print one JSON object a line.", expose_value=False, callback=_choose_form)
json_or_csv = stack(json, flag("--csv", "Print CSV.", expose_value=False, callback=_choose_form))
model = value(
    "-m --model FILE",
    "The model. Default: $NBSPAM_MODEL, else ~/.local/share/nbspam/model.joblib.",
    PATH,
)
config = value("--config FILE", "The settings file. Default: ~/.config/nbspam/config.toml.", PATH)
jobs = value(
    "-j --jobs N", "Processes for a large job. Default: one for each core, up to 8.", FROM_1
)
plot = value("--plot FILE", "Draw to a .png, .svg or .pdf file.", PATH)
words_only = flag("--words-only", "Use the bare words alone, as a textbook does.")
refine = flag(
    "--refine/--no-refine",
    "Fit the score's weights, or use the counts alone. Default: as before, or else refine.",
    default=None,
)
cutoffs = stack(
    value("--spam-cutoff P", "Scores from P up are spam.", SHARE),
    value("--ham-cutoff P", "Scores below P are ham.", SHARE),
)
users = value("--users DIR", "The folder that holds each user's corrections.", PATH)
user = stack(users, value("--user NAME", "Act for this user alone. Needs --users."))


def _name_and_path(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(name and path for name, path in pairs):
        raise click.BadParameter("write it as NAME=PATH.")
    # A shell leaves the tilde in `work=~/Mail` alone.
    return [(name, os.path.expanduser(path)) for name, path in pairs]


def _as_inputs(command: Command, by_default: Sequence[str] = ("-",)) -> Command:
    """Hand the command one `inputs` in place of the options that make it up."""

    @wraps(command)
    def with_inputs(paths: Sequence[str], typed: Sequence[str] = (), **given: Any) -> Any:
        if typed and paths:
            raise UsageError("give --text or a path, not both", "put quotes around several words")
        found = {name: given.pop(name) for name in Inputs._fields if name in given}
        inputs = as_inputs(typed) if typed else Inputs(paths or by_default, **found)
        return command(inputs=inputs, **given)

    return with_inputs


_reading = stack(
    flag("--mbox", "Standard input is a mailbox, not one message."),
    value(
        "--text-column NAME",
        "A table's text column, or its number. May be repeated.",
        multiple=True,
    ),
    value("--spam-label NAME", "The label that means spam, if not 'spam'."),
    value("--label-column NAME", "A table's label column, or its number."),
    value("--encoding NAME", "A table's encoding. Default: UTF-8.", default="utf-8-sig"),
)
mail = stack(
    click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]..."), _reading, _as_inputs
)
mail_or_text = stack(
    mail, value("--text typed TEXT", "Typed text, in place of a PATH.", multiple=True)
)
labelled_mail = stack(
    click.argument("paths", nargs=-1, type=PATH, metavar="[INPUT]..."),
    value("--spam PATH", "Spam: a message, mbox, folder or table.", PATH, multiple=True),
    value("--ham PATH", "Wanted mail, likewise.", PATH, multiple=True),
    value(
        "--label labelled NAME=PATH",
        "Mail of any other label.",
        multiple=True,
        callback=_name_and_path,
    ),
    _reading,
    partial(_as_inputs, by_default=()),
)


class LabelledCommand(click.Command):
    """--spam and --ham label all the paths that follow them, or with none standard input."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Spell the arguments out, with an option before each path."""
        end = args.index("--") if "--" in args else len(args)
        spelled, option = [], ""
        for before, word, after in zip(["", *args], args[:end], [*args[1:], "--"], strict=False):
            if _is_option(word):
                option = word if word in _LABELS else ""
            elif option and before != option and not _has_own_labels(word):
                spelled.append(option)
            spelled.append(word)
            if word in _LABELS and _is_option(after):
                spelled.append("-")
        return super().parse_args(ctx, spelled + args[end:])


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _has_own_labels(path: str) -> bool:
    """Whether a path is a labelled table, index or folder of labels. A pipe cannot be tried."""
    if not (os.path.isfile(path) or os.path.isdir(path)):
        return path == "-" or os.path.exists(path)
    try:
        next(Inputs([path]).read(Scan(need_labels=True)), None)
    except NbspamError:
        return False
    return True
