"""`nbspam classify` and `tokenize`, which print a result for each message as it is ready."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import click

import nbspam
from nbspam import labels
from nbspam.api.bulk import for_each, with_previews
from nbspam.api.frames import flat
from nbspam.cli import options
from nbspam.cli.failure import complain
from nbspam.cli.options import PATH, flag, value
from nbspam.cli.output import render, terminal
from nbspam.errors import NbspamError, UsageError
from nbspam.labels import SPAM, UNSURE
from nbspam.mail.identity import Preview
from nbspam.model.scoring import Result
from nbspam.sources.memory import Readable
from nbspam.sources.scan import Scan
from nbspam.util.wording import plural

Done = TypeVar("Done")


class _Stream:
    """One pass over the mail. It names what fails, goes on, and keeps the first exit code."""

    def __init__(self, activity: str, inputs: Readable) -> None:
        self.scan, self.exit_code = Scan(on_error=self._report), 0
        self._bar = terminal.progress(activity, inputs.total, wanted=not sys.stdout.isatty())

    def _report(self, error: NbspamError) -> None:
        code = complain(error)
        self.exit_code = self.exit_code or code

    def follow(self, results: Iterable[Done]) -> Iterator[Done]:
        """The results, with a progress bar unless they go to the terminal, and then any notes."""
        with self._bar as progress:
            for result in results:
                progress(1)
                yield result
        terminal.notes(self.scan.notes())


class _Classified(NamedTuple):
    source: str
    result: Result
    caption: Preview

    def as_json(self) -> dict[str, object]:
        return {"source": self.source, **self.result._asdict(), **self.caption.fields()}


@click.command()
@options.mail_or_text
@options.model
@options.user
@options.cutoffs
@value("--only VERDICT", "List only this verdict. May be repeated.", multiple=True)
@flag("--exit-code", "For one message: 0 spam, 1 not spam, 2 unsure.")
@options.jobs
@options.json_or_csv
def classify(
    inputs: Readable, only: list[str], exit_code: bool, jobs: int | None, **which: Any
) -> int:
    """Give a verdict for each message, in input order.

    A PATH is a message, mbox, folder, index or table. With none, or '-', read standard input.
    What cannot be read is named, and the rest is finished before the command exits with the error.

    \b
    Example:
      nbspam classify ~/Maildir --only unsure
      nbspam classify --text "win a prize"
    """
    classifier = nbspam.load_user(path=which.pop("model"), **which)
    known, wanted = list(classifier.model.counts.columns), set(map(labels.fold, only))
    if unknown := wanted - {*known, UNSURE}:
        raise UsageError(
            f"this model has no verdict {min(unknown)!r}",
            f"give --only one of {', '.join([*known, UNSURE])}",
        )
    stream, code = _Stream("Classifying", inputs), 0
    work = partial(with_previews, classifier)
    found = stream.follow(for_each(work, inputs, jobs, stream.scan, classifier.expect_many))
    done: Iterable[_Classified] = (_Classified(source, *both) for source, _, both in found)
    if exit_code:
        done = list(islice(done, 2))
        if len(done) > 1:
            raise UsageError("--exit-code speaks for one message", "give one, or read --json")
        code = {SPAM: 0, UNSURE: 2}.get(done[0].result.verdict, 1) if done else 0
    shown = (each for each in done if not wanted or each.result.verdict in wanted)
    blank = _Classified("", Result("", None, None, None, dict.fromkeys(known)), Preview())
    render.show(shown, _print_table, columns=list(flat(blank.as_json())))
    return stream.exit_code or code


def _print_table(judged: Iterable[_Classified]) -> None:
    for done, (source, result, caption) in enumerate(judged):
        if not done:
            terminal.line(f"{'verdict':8} {'score':>8}  source")
        why = f"  ({result.entry})" if result.entry else ""
        terminal.line(
            f"{result.verdict:8} {terminal.number(result.score, '.6f'):>8}  {source}{why}"
        )
        if sys.stdout.isatty():  # a pipe gets one line for each message
            terminal.caption(caption, indent=19)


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
    stream = _Stream("Tokenizing", inputs)
    found = stream.follow(
        nbspam.tokenize_all(inputs, jobs, words_only=words_only, scan=stream.scan)
    )
    messages = ({"source": source, "tokens": tokens} for source, tokens in found)
    rows = ({"source": source, "token": token} for source, tokens in found for token in tokens)
    render.show(messages, lambda _: _print_by_kind(found), rows, ["source", "token"])
    return stream.exit_code


def _print_by_kind(messages: Iterable[tuple[str, list[str]]]) -> None:
    for source, tokens in messages:
        terminal.line(f"{source} ({plural(len(tokens), 'token')})")
        kinds: dict[str, list[str]] = {"": []}
        for token in tokens:
            kinds.setdefault(token[: token.find(":") + 1], []).append(token)
        for members in filter(None, kinds.values()):
            terminal.line("  " + " ".join(members))
