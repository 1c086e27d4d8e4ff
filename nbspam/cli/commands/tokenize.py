"""`nbspam tokenize`, which prints the features of each message."""

from collections.abc import Iterable

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.message_stream import MessageStream
from nbspam.cli.options import PATH, value
from nbspam.cli.output import render, terminal
from nbspam.sources.memory import Readable
from nbspam.sources.scan import Scan
from nbspam.util.wording import plural


@click.command()
@options.mail_or_text
@value("-m --model FILE", "Tokenize as this model does.", PATH)
@options.words_only
@options.jobs
@options.json_or_csv
def tokenize(inputs: Readable, model: str | None, words_only: bool, jobs: int | None) -> int:
    """Show each message's binary features. No model is needed.

    \b
    Example:
      echo 'Claim your FREE prize' | nbspam tokenize
    """
    if model is not None:
        words_only = words_only or nbspam.load(model).model.tokenizer.words_only
    stream = MessageStream("Tokenizing", inputs, Scan())
    tokenized = stream.with_progress(
        nbspam.tokenize_all(inputs, jobs, words_only=words_only, scan=stream.scan)
    )
    # Each form of output is a view of the same stream, and `show` consumes only one of them.
    render.show(
        ({"source": source, "tokens": tokens} for source, tokens in tokenized),
        text=lambda _: _print_by_prefix(tokenized),
        rows=(
            {"source": source, "token": token} for source, tokens in tokenized for token in tokens
        ),
        columns=["source", "token"],
    )
    return stream.exit_code


def _print_by_prefix(tokenized: Iterable[tuple[str, list[str]]]) -> None:
    """Print each message's bare words on one line, and then a line for each prefix."""
    for source, tokens in tokenized:
        by_prefix: dict[str, list[str]] = {"": []}
        for token in tokens:
            prefix = token[: token.find(":") + 1]  # empty for a bare word
            by_prefix.setdefault(prefix, []).append(token)
        lines = ["  " + " ".join(group) for group in by_prefix.values() if group]
        terminal.lines([f"{source} ({plural(len(tokens), 'token')})", *lines])
