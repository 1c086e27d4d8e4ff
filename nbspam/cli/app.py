"""The group of commands, and the one place where errors become advice."""

import io
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module

import click

from nbspam import __version__
from nbspam.cli.failure import complain
from nbspam.errors import UsageError, closed_stream

_JOBS = {
    "Sort a mailbox": "setup status review sort",
    "Correct it": "explain learn forget allow block",
    "Filter at delivery": "filter serve role",
    "Make and keep a model": "train info refit audit report prune",
    "Study a model": "classify evaluate tune-k top tokenize",
}
COMMANDS = sorted(" ".join(_JOBS.values()).split())
# A command is in the module of its own name, or else in the one that is given here.
_MODULES = {"forget": "learn", "tune-k": "train", "report": "audit", "tokenize": "classify"}
_MODULES |= {"block": "allow", "role": "filter"}
_MODULES |= dict.fromkeys(["refit", "prune", "top"], "info")

_REPORTS = "audit classify evaluate explain info report review role tokenize top tune-k".split()
_MORE_THAN_A_REPORT = {"--exit-code", "--plot", "--save"}

_COMPLETION = """\b
Shell completion (bash_source, zsh_source or fish_source):
  eval "$(_NBSPAM_COMPLETE=bash_source nbspam)"
"""
_SETTINGS = {
    "help_option_names": ["-h", "--help"],
    # So that --metric takes a name as the JSON spells it.
    "token_normalize_func": lambda word: word.replace("_", "-"),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"nbspam.cli.commands.{_MODULES.get(cmd_name, cmd_name)}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in _JOBS.items():
            commands = {name: self.get_command(ctx, name) for name in names.split()}
            rows = [(n.ljust(width), c.get_short_help_str(200)) for n, c in commands.items() if c]
            with formatter.section(job):
                formatter.write_dl(rows)


@click.group("nbspam", cls=_LazyGroup, context_settings=_SETTINGS, epilog=_COMPLETION)
@click.version_option(__version__, message="%(prog)s %(version)s")
def group() -> None:
    """A spam filter that learns from your own mail. To begin, run: nbspam setup

    Each command's --help has an example.
    """


def usage_error(error: click.UsageError) -> UsageError:
    """Click's complaint as one of ours."""
    path = error.ctx.command_path if error.ctx else "nbspam"
    return UsageError(f"{error.format_message()} See '{path} --help'.")


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit code."""
    if instruction := os.environ.get("_NBSPAM_COMPLETE"):
        from click.shell_completion import shell_complete

        return shell_complete(group, {}, "nbspam", "_NBSPAM_COMPLETE", instruction)
    heard = _unwind_on_signals()
    try:
        _prepare_streams(arguments)
        return _invoke(arguments)
    except Exception as error:
        with suppress(OSError):
            sys.stdout.flush()
        # What could not be written would be tried again at exit, with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if heard:  # a library that is interrupted while it loads raises an error of its own
            return 128 + heard[0]
        return 128 + signal.SIGPIPE if isinstance(error, BrokenPipeError) else complain(error)


def _unwind_on_signals() -> list[int]:
    """Stop by an exception, so that workers end and a draft is removed. Lists the signals heard."""
    heard = []

    def unwind(number: int, _frame: object) -> None:
        heard.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a background job
        signal.signal(signal.SIGINT, unwind)
    return heard


def _prepare_streams(arguments: list[str]) -> None:
    """Make the standard streams safe. With stdout closed, work is done, and a report refused."""
    # A closed stream's number would go to the next file opened, which might be the model.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    if sys.stdout is None:
        sys.stdout = os.fdopen(1, "w", closefd=False)
        options = {word.partition("=")[0] for word in arguments}
        if arguments and arguments[0] in _REPORTS and options.isdisjoint(_MORE_THAN_A_REPORT):
            raise closed_stream("output")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _invoke(arguments: list[str]) -> int:
    """Run a command. Click's own `main` would exit 1 or 2 on errors, which are verdicts here."""
    try:
        with group.make_context("nbspam", arguments) as context:
            return group.invoke(context) or 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return UsageError.exit_code
    except click.UsageError as error:
        raise usage_error(error) from error
