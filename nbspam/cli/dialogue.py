"""Ask the user questions, on stderr.

Each question has a `flag`: the option that gives the same answer without a prompt. If there is no
answer, the error suggests that option.
"""

import shutil
import sys
import textwrap

import click

from nbspam.cli.output import render, terminal
from nbspam.errors import UsageError
from nbspam.util.wording import printable


def has_terminal() -> bool:
    """Return whether standard input is a terminal."""
    return bool(sys.stdin and sys.stdin.isatty())


def may_ask() -> bool:
    """Return whether questions may be asked. With --yes they may not."""
    return not click.get_current_context().params["yes"]


def say(*lines: str) -> None:
    """Print lines as they are. With --json they go to stderr, so that stdout stays JSON."""
    for line in lines:
        if render.form() == "json":
            terminal.notes([line])
        else:
            terminal.line(line)


def explain(*paragraphs: str) -> None:
    """Print paragraphs, wrapped to the terminal's width. An empty one gives an empty line."""
    width = min(shutil.get_terminal_size().columns - 1, 88)
    for text in paragraphs:
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        for line in lines or [""]:
            say(line)


def ask(question: str, flag: str, default: str = "") -> str:
    """Ask until there is an answer. An empty answer, or --yes, chooses any `default`."""
    if not (may_ask() or default):
        raise UsageError(f"--yes has no answer to '{question.rstrip(':')}'", f"give {flag}")
    prompt = f"{question} [{default}]" if default else question
    while may_ask():
        if answer := _answer(prompt, flag) or default:
            return answer
    return default


def confirm(question: str, flag: str, default: bool) -> bool:
    """Ask until the answer is yes or no."""
    while True:
        answer = _answer(f"{question} [{'Y/n' if default else 'y/N'}]", flag).lower()
        if answer in ("", "y", "yes", "n", "no"):
            return answer.startswith("y") if answer else default


def _answer(question: str, flag: str) -> str:
    click.echo(printable(f"{question} "), nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and has_terminal()):
        click.echo(err=True)
    if not answer:
        raise UsageError("there was no answer", f"give {flag}, or --yes for the usual answers")
    return answer.strip()
