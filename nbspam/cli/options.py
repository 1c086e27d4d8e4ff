"""Options that several commands share, and short ways to declare the usual kinds."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any

import click

from nbspam.errors import NbspamError, UsageError
from nbspam.sources.inputs import Inputs
from nbspam.sources.memory import as_inputs
from nbspam.sources.scan import Scan

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

# Types for `value`. A path is checked where it is read, because that gives the right exit code.
PATH = click.Path(readable=False, allow_dash=True)
SHARE = click.FloatRange(0, 1)
AMOUNT = click.FloatRange(min=0)
FROM_0 = click.IntRange(min=0)
FROM_1 = click.IntRange(min=1)

_LABEL_OPTIONS = ("--spam", "--ham")


def flag(names: str, help: str, **settings: Any) -> Decorator:
    """Declare an option that is on or off, such as "-y --yes". `settings` go to `click.option`."""
    return click.option(*names.split(), is_flag=True, help=help, **settings)


def value(usage: str, help: str, type: Any = str, **settings: Any) -> Decorator:
    """Declare an option that takes a value. `settings` go to `click.option`.

    `usage` has the option's names and then its placeholder, as in "-j --jobs N". A name without
    dashes is the name of the function's parameter, as in "--top limit N". Any default is added to
    the help.
    """
    *names, metavar = usage.split()
    if "default" in settings and "Default" not in help:
        help += f" Default: {settings['default']}."
    return click.option(*names, metavar=metavar, type=type, help=help, **settings)


def stack(*decorators: Decorator) -> Decorator:
    """Combine decorators into one, as if they were written above a function in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def on_command_line(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a command's option `values` that the user typed, and not the defaults."""
    source = click.get_current_context().get_parameter_source
    default = click.core.ParameterSource.DEFAULT
    return {name: value for name, value in values.items() if source(name) != default}


def _choose_form(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    if is_given and context.meta.setdefault("form", option.name) != option.name:
        raise UsageError("--csv and --json are two formats for one result", "choose one")


# A command has no parameter for these two options. `render.form` says which one was given.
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
words_only = flag("--words-only", "Use only plain words as tokens, as a textbook does.")
refine = flag(
    "--refine/--no-refine",
    "Score with linear SVMs, or with naive Bayes alone. Default: as before, or else refine.",
    default=None,
)
cutoffs = stack(
    value("--spam-cutoff P", "Scores from P up are spam.", SHARE),
    value("--ham-cutoff P", "Scores below P are ham.", SHARE),
)
users = value("--users DIR", "The folder that holds each user's corrections.", PATH)
user = stack(users, value("--user NAME", "Act for this user alone. Needs --users."))


def _parse_labelled_paths(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = []
    for text in values:
        label, _, path = text.partition("=")
        if not (label and path):
            raise click.BadParameter("write it as NAME=PATH.")
        # A shell does not expand the tilde in `work=~/Mail`.
        pairs.append((label, os.path.expanduser(path)))
    return pairs


def _collect_inputs(command: Command, default_paths: Sequence[str] = ("-",)) -> Command:
    """Wrap a command, so that it gets one `inputs` argument for all the options that name mail."""

    @wraps(command)
    def with_inputs(paths: Sequence[str], texts: Sequence[str] = (), **options: Any) -> Any:
        if texts and paths:
            raise UsageError("give --text or a path, not both", "put quotes around several words")
        input_options = {name: options.pop(name) for name in Inputs._fields if name in options}
        inputs = as_inputs(texts) if texts else Inputs(paths or default_paths, **input_options)
        return command(inputs=inputs, **options)

    return with_inputs


_reading = stack(
    flag("--mbox", "Standard input is a mailbox, not one message."),
    flag("--lines", "Each line of the input is one text."),
    value(
        "--text-column NAME",
        "A table's text column, or its number. May be repeated.",
        multiple=True,
    ),
    value("--spam-label NAME", "The label that means spam, if not 'spam'."),
    value("--label-column NAME", "A table's label column, or its number."),
    value("--encoding NAME", "A table's encoding. Default: UTF-8.", default="utf-8-sig"),
)
# Each of the next three gives its command one parameter, `inputs`.
mail = stack(
    click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]..."), _reading, _collect_inputs
)
mail_or_text = stack(
    mail, value("--text texts TEXT", "Typed text, in place of a PATH.", multiple=True)
)
labelled_mail = stack(
    click.argument("paths", nargs=-1, type=PATH, metavar="[INPUT]..."),
    value("--spam PATH", "Spam: a message, mbox, folder or table.", PATH, multiple=True),
    value("--ham PATH", "Ham (wanted mail), in the same forms.", PATH, multiple=True),
    value(
        "--label labelled NAME=PATH",
        "Mail of any other label.",
        multiple=True,
        callback=_parse_labelled_paths,
    ),
    _reading,
    partial(_collect_inputs, default_paths=()),
)


class LabelledCommand(click.Command):
    """A command in which --spam and --ham apply to all the paths that follow them.

    If no path follows, the option applies to standard input.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Rewrite `--spam a b --ham` as `--spam a --spam b --ham -`, which click can parse."""
        end = args.index("--") if "--" in args else len(args)
        rewritten = []
        label_option = previous = None
        for position, argument in enumerate(args[:end]):
            if _is_option(argument):
                label_option = argument if argument in _LABEL_OPTIONS else None
            elif label_option and previous != label_option and not _has_own_labels(argument):
                rewritten.append(label_option)
            rewritten.append(argument)
            path_follows = position + 1 < end and not _is_option(args[position + 1])
            if argument in _LABEL_OPTIONS and not path_follows:
                rewritten.append("-")
            previous = argument
        return super().parse_args(ctx, rewritten + args[end:])


def _is_option(argument: str) -> bool:
    return argument.startswith("-") and argument != "-"


def _has_own_labels(path: str) -> bool:
    """Return whether a path is a labelled table, an index, or a folder with a folder per label."""
    if not (os.path.isfile(path) or os.path.isdir(path)):
        # A pipe can be read only once, so it is assumed to have labels.
        return path == "-" or os.path.exists(path)
    try:
        next(Inputs([path]).read(Scan(need_labels=True)), None)
    except NbspamError:
        return False
    return True
