"""`nbspam classify`, which prints a verdict for each message as soon as it is ready."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import click

import nbspam
from nbspam import labels
from nbspam.analysis.bulk import classify_with_previews, for_each
from nbspam.analysis.input_kind import Mismatch, mismatch_for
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
from nbspam.sources.scan import RowSource, Scan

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
@value(
    "--keep-column keep_columns NAME",
    "Copy a table's column, such as an id, to --csv or --json. May be repeated.",
    multiple=True,
)
@flag("--keep-all-columns", "Copy all of a table's columns to --csv or --json.")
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
    keep_columns: list[str],
    keep_all_columns: bool,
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
      nbspam classify comments.csv --keep-column id --csv
    """
    classifier = nbspam.load_user(
        users, user, model, ham_cutoff=ham_cutoff, spam_cutoff=spam_cutoff
    )
    model_labels = list(classifier.model.counts.columns)
    verdicts_shown = _verdicts_to_show(only, model_labels)

    scan = Scan(
        keep_columns=keep_columns, keep_all_columns=keep_all_columns, expect_one_message=exit_code
    )
    if scan.keeps_columns and render.form() == "text":
        raise UsageError("columns are kept only in CSV or JSON", "add --csv or --json")
    stream = MessageStream("Classifying", inputs, scan)
    work = partial(classify_with_previews, classifier)
    outputs = stream.with_progress(for_each(work, inputs, jobs, scan, classifier.expect_many))
    classified: Iterable[_Classified] = (
        _Classified(source, result, preview) for source, _, (result, preview) in outputs
    )
    if mismatch := mismatch_for(classifier.model):
        classified = _noting_mismatch(classified, mismatch)
    verdict_code = 0
    if exit_code:
        classified = list(islice(classified, 2))
        verdict_code = _exit_code_for(classified)
    if scan.keeps_columns:
        _show_with_kept_columns(classified, verdicts_shown, _csv_columns(model_labels))
    else:
        shown = (message for message in classified if message.result.verdict in verdicts_shown)
        render.show(shown, _print_table, columns=_csv_columns(model_labels))
    return stream.exit_code or verdict_code


def _verdicts_to_show(only: list[str], model_labels: list[str]) -> set[str]:
    """Return the verdicts given to --only, if the model can give them, or else all verdicts."""
    possible = [*model_labels, UNSURE]
    verdicts = {labels.fold(verdict) for verdict in only}
    if unknown := verdicts.difference(possible):
        raise UsageError(
            f"this model has no verdict {min(unknown)!r}",
            f"give --only one of {', '.join(possible)}",
        )
    return verdicts or set(possible)


def _noting_mismatch(
    classified: Iterable[_Classified], mismatch: Mismatch
) -> Iterator[_Classified]:
    """Pass the results on, with one note once most of the input so far is of the wrong kind."""
    messages = iter(classified)
    mismatched = 0
    for seen, message in enumerate(messages, 1):
        if mismatch.applies_to(message.preview):
            mismatched += 1
        yield message
        if 2 * mismatched > seen:
            terminal.notes([mismatch.note])
            break
    yield from messages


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


def _show_with_kept_columns(
    classified: Iterable[_Classified], verdicts_shown: set[str], result_columns: list[str]
) -> None:
    """Print CSV or JSON in which the input's own cells come before each result."""
    taken = {*result_columns, "posteriors"}

    def kept_cells(message: _Classified) -> dict[str, object]:
        cells = message.source.cells if isinstance(message.source, RowSource) else {}
        named = {}
        for name, cell in cells.items():
            new_name = name
            while new_name in taken or (new_name != name and new_name in cells):
                new_name = f"input_{new_name}"
            named[new_name] = cell
        return named

    messages = iter(classified)
    first = list(islice(messages, 1))
    kept_columns = list(kept_cells(first[0])) if first else []

    def records() -> Iterator[dict[str, object]]:
        for message in chain(first, messages):
            cells = kept_cells(message)
            if render.form() == "csv" and not cells.keys() <= set(kept_columns):
                raise UsageError(
                    f"{message.source} has other columns than the first input",
                    "classify each input by itself, or use --json",
                )
            if message.result.verdict in verdicts_shown:
                yield cells | message.as_json()

    render.show(records(), text="", columns=kept_columns + result_columns)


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
