"""The group of commands, and the one place where an exception becomes a message and exit code."""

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

# The sections of --help, in order. The command `tune-k` is the function `tune_k` in the module
# `nbspam.cli.commands.tune_k`, and so on.
_HELP_SECTIONS = {
    "Train and classify": ["train", "tune-k", "classify", "filter"],
    "Sort a mailbox": ["setup", "sort", "status", "review"],
    "Correct mistakes": ["explain", "learn", "forget", "allow", "block"],
    "Filter on a mail server": ["serve", "role"],
    "Maintain a model": ["info", "refit", "audit", "report", "prune"],
    "Study a model": ["evaluate", "top", "tokenize"],
}
COMMANDS = sorted(name for names in _HELP_SECTIONS.values() for name in names)

# These commands do nothing but print, unless they are given one of the options below.
_PRINTING_COMMANDS = (
    "audit classify evaluate explain info report review role tokenize top tune-k".split()
)
_OPTIONS_WITH_EFFECTS = {"--exit-code", "--plot", "--save"}

_COMPLETION = """\b
Shell completion (bash_source, zsh_source or fish_source):
  eval "$(_NBSPAM_COMPLETE=bash_source nbspam)"
"""
_SETTINGS = {
    "help_option_names": ["-h", "--help"],
    # This lets --metric take a name as the JSON spells it, with underscores.
    "token_normalize_func": lambda word: word.replace("_", "-"),
}


class _LazyGroup(click.Group):
    """Imports only the command that runs, which speeds up a cold start."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"nbspam.cli.commands.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for name in COMMANDS)
        for title, names in _HELP_SECTIONS.items():
            rows = []
            for name in names:
                command = self.get_command(ctx, name)
                assert command is not None
                rows.append((name.ljust(width), command.get_short_help_str(limit=200)))
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group("nbspam", cls=_LazyGroup, context_settings=_SETTINGS, epilog=_COMPLETION)
@click.version_option(__version__, message="%(prog)s %(version)s")
def group() -> None:
    """A spam filter that learns from your own mail.

    Run `train` on spam and ham (wanted mail), and then `classify` new messages. To keep a mailbox
    sorted, run `setup`. Each command's --help has an example.
    """


def usage_error(error: click.UsageError) -> UsageError:
    """Convert click's usage error to nbspam's, which has the exit code from sysexits."""
    path = error.ctx.command_path if error.ctx else "nbspam"
    return UsageError(f"{error.format_message()} See '{path} --help'.")


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit code."""
    if instruction := os.environ.get("_NBSPAM_COMPLETE"):
        from click.shell_completion import shell_complete  # Imported here for a faster start.

        return shell_complete(group, {}, "nbspam", "_NBSPAM_COMPLETE", instruction)
    received_signals = _raise_on_signals()
    try:
        _prepare_streams(arguments)
        return _invoke(arguments)
    except Exception as error:
        with suppress(OSError):
            sys.stdout.flush()
        # Python would flush any unwritten output again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if received_signals:
            # A library that is interrupted while it is being imported raises an error of its own.
            return 128 + received_signals[0]
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        return complain(error)


def _raise_on_signals() -> list[int]:
    """Turn SIGTERM and SIGINT into exceptions, so that workers and temporary files are cleaned up.

    Returns a list to which the handler appends each signal that it receives.
    """
    received = []

    def handler(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    signal.signal(signal.SIGTERM, handler)
    # A shell starts a background job with SIGINT ignored, and it should stay ignored.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler)
    return received


def _prepare_streams(arguments: list[str]) -> None:
    """Connect any closed standard stream to /dev/null, and let stdout print any character.

    Raises StreamError if stdout is closed and the command would do nothing but print.
    """
    # Otherwise the next file to be opened, perhaps the model, would get a closed stream's number.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    if sys.stdout is None:
        sys.stdout = os.fdopen(1, "w", closefd=False)
        options = {argument.partition("=")[0] for argument in arguments}
        only_prints = bool(arguments) and arguments[0] in _PRINTING_COMMANDS
        if only_prints and options.isdisjoint(_OPTIONS_WITH_EFFECTS):
            raise closed_stream("output")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _invoke(arguments: list[str]) -> int:
    """Run a command without click's `main`, whose exit codes 1 and 2 would be read as verdicts."""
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
