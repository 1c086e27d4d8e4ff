"""`nbspam tokenize`."""

from collections.abc import Iterable
from typing import NamedTuple

import click

import nbspam
from nbspam.cli import options, output, render
from nbspam.cli.streaming import Run
from nbspam.sources import Readable


class _Message(NamedTuple):
    source: str
    tokens: list[str]


@click.command("tokenize")
@options.mail_or_text
@click.option(
    "-m", "--model", type=options.PATH, metavar="FILE", help="Tokenize as this model does."
)
@options.words_only
@options.jobs
@options.text_json_or_csv
def command(
    inputs: Readable, model: str | None, words_only: bool, jobs: int | None, form: render.Form
) -> int:
    """Show each message's binary features. No model is needed.

    \b
    Example:
      echo 'Claim your FREE prize' | nbspam tokenize
    """
    if model is not None:
        words_only = words_only or nbspam.load(model).model.tokenizer.words_only
    run = Run("Tokenizing", inputs)
    found = nbspam.tokenize_all(
        inputs, jobs, words_only=words_only, on_error=run.report, log=run.log
    )
    messages = (_Message(*each) for each in run.follow(found))
    rows = ({"source": source, "token": token} for source, tokens in messages for token in tokens)
    render.show(messages, form, _print_by_kind, rows, ["source", "token"])
    return run.exit_code


def _print_by_kind(messages: Iterable[_Message]) -> None:
    for source, tokens in messages:
        output.line(f"{source} ({len(tokens):,} tokens)")
        kinds: dict[str, list[str]] = {"": []}
        for token in tokens:
            kinds.setdefault(token[: token.find(":") + 1], []).append(token)
        for members in filter(None, kinds.values()):
            output.line("  " + " ".join(members))
