"""Questions. They go to stderr, and each names the flag that would have answered it."""

import sys

import click

from nbspam.cli.failure import printable
from nbspam.errors import UsageError


def has_terminal() -> bool:
    """Whether a person can type."""
    return bool(sys.stdin and sys.stdin.isatty())


def ask(question: str, flag: str, default: str = "") -> str:
    """Ask for one line. An empty answer gives the default."""
    shown = f" [{default}]" if default else ""
    click.echo(printable(f"{question}{shown} "), nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and has_terminal()):
        click.echo(err=True)
    if not answer:
        raise UsageError("there was no answer", f"give {flag}, or --yes for the usual answers")
    return answer.strip() or default


def confirm(question: str, flag: str, default: bool) -> bool:
    """Ask until the answer is yes or no."""
    while True:
        answer = ask(f"{question} [{'Y/n' if default else 'y/N'}]", flag).lower()
        if answer in ("", "y", "yes", "n", "no"):
            return answer.startswith("y") if answer else default
