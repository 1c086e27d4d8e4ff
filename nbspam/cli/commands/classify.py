"""`nbspam classify`, which prints a verdict for each message as soon as it is ready."""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

import click

import nbspam
from nbspam import labels
from nbspam.analysis.bulk import classify_with_previews, for_each
from nbspam.analysis.rows import flat
from nbspam.cli import options
from nbspam.cli.message_stream import MessageStream
from nbspam.cli.options import flag, value
from nbspam.cli.output import render, terminal
from nbspam.errors import UsageError
from nbspam.labels import SPAM, UNSURE
from nbspam.mail.identity import Preview
from nbspam.model.scoring import Result
from nbspam.sources.memory import Readable

_EXIT_CODES = {SPAM: 0, UNSURE: 2}
_EXIT_CODE_FOR_OTHER_VERDICTS = 1


class _Classified(NamedTuple):
    source: str
    result: Result
    preview: Preview

    def as_json(self) -> dict[str, object]:
        return {"source": self.source, **self.result._asdict(), **self.preview.fields()}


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
    inputs: Readable,
    model: str | None,
    users: str | None,
    user: str | None,
    ham_cutoff: float | None,
    spam_cutoff: float | None,
    only: list[str],
    exit_code: bool,
    jobs: int | None,
) -> int:
    """Give a verdict for each message, in input order.

    A PATH is a message, mbox, folder, index or table. With none, or '-', read standard input.
    If an input cannot be read, the command names it, finishes the rest, and exits with an error.

    \b
    Example:
      nbspam classify ~/Maildir --only unsure
      nbspam classify --text "win a prize"
    """
    classifier = nbspam.load_user(
        users, user, model, ham_cutoff=ham_cutoff, spam_cutoff=spam_cutoff
    )
    model_labels = list(classifier.model.counts.columns)
    verdicts_shown = _verdicts_to_show(only, model_labels)

    stream = MessageStream("Classifying", inputs)
    work = partial(classify_with_previews, classifier)
    outputs = stream.with_progress(
        for_each(work, inputs, jobs, stream.scan, classifier.expect_many)
    )
    classified: Iterable[_Classified] = (
        _Classified(source, result, preview) for source, _, (result, preview) in outputs
    )
    verdict_code = 0
    if exit_code:
        classified = list(islice(classified, 2))
        verdict_code = _exit_code_for(classified)
    if verdicts_shown:
        classified = (message for message in classified if message.result.verdict in verdicts_shown)
    render.show(classified, _print_table, columns=_csv_columns(model_labels))
    return stream.exit_code or verdict_code


def _verdicts_to_show(only: list[str], model_labels: list[str]) -> set[str]:
    """Return the verdicts given to --only, after checking that the model can give them."""
    possible = [*model_labels, UNSURE]
    verdicts = {labels.fold(verdict) for verdict in only}
    if unknown := verdicts.difference(possible):
        raise UsageError(
            f"this model has no verdict {min(unknown)!r}",
            f"give --only one of {', '.join(possible)}",
        )
    return verdicts


def _exit_code_for(classified: list[_Classified]) -> int:
    if len(classified) > 1:
        raise UsageError("--exit-code speaks for one message", "give one, or read --json")
    if not classified:  # The input could not be read, and that error has its own code.
        return 0
    return _EXIT_CODES.get(classified[0].result.verdict, _EXIT_CODE_FOR_OTHER_VERDICTS)


def _csv_columns(model_labels: list[str]) -> list[str]:
    """Return the header for --csv, which is printed even if no message is."""
    blank = Result("", None, None, None, posteriors=dict.fromkeys(model_labels))
    return list(flat(_Classified("", blank, Preview()).as_json()))


def _print_table(classified: Iterable[_Classified]) -> None:
    to_terminal = sys.stdout.isatty()
    for number, (source, result, preview) in enumerate(classified):
        if number == 0:
            terminal.line(f"{'verdict':8} {'score':>8}  source")
        score = terminal.number(result.score, ".6f")
        sender_rule = f"  ({result.entry})" if result.entry else ""
        terminal.line(f"{result.verdict:8} {score:>8}  {source}{sender_rule}")
        if to_terminal:  # A pipe gets exactly one line for each message.
            terminal.caption(preview, indent=19)
