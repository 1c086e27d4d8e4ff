"""`nbspam classify`, which prints a verdict for each message as soon as it is ready."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import click

import nbspam
from nbspam import labels
from nbspam.analysis.bulk import classify_with_previews, for_each_batch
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
from nbspam.sources.scan import MessageBatch, RowSource, Scan

_EXIT_CODES = {SPAM: 0, UNSURE: 2}
_EXIT_CODE_FOR_OTHER_VERDICTS = 1


Columns = dict[str, Sequence[Any]]  # The values of each field, for some messages.


class _Classified(NamedTuple):
    """The outcome for a batch of messages. It is held in columns, which are quick to print."""

    verdicts: list[str]  # Of every message. The columns have only the messages that are shown.
    mismatched: int  # How many messages are of a kind that the model was not trained on.
    kept: Columns  # The table's own cells, which are printed first.
    fields: Columns  # The fields of the JSON output.
    previews: list[Preview]  # Empty unless they are printed.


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
    mismatch = mismatch_for(classifier.model)
    with_captions = render.form() == "text" and sys.stdout.isatty()
    result_names = list(_flat(_fields([], [], []), model_labels))

    def work(batch: MessageBatch) -> _Classified:
        sources = batch.sources
        results, previews = classify_with_previews(classifier, batch.contents, with_captions)
        verdicts = [result.verdict for result in results]
        mismatched = sum(map(mismatch.applies_to, previews)) if mismatch else 0
        kept = _kept_cells(sources, result_names) if scan.keeps_columns else {}
        fields = _fields(sources, results, previews)
        if only:
            is_shown = [verdict in verdicts_shown for verdict in verdicts]
            kept, fields = _selected(kept, is_shown), _selected(fields, is_shown)
            previews = list(compress(previews, is_shown))
        return _Classified(verdicts, mismatched, kept, fields, previews if with_captions else [])

    batches: Iterable[_Classified] = stream.with_progress(
        for_each_batch(work, inputs, jobs, scan, classifier.expect_batches),
        messages_in=lambda batch: len(batch.verdicts),
    )
    if mismatch:
        batches = _noting_mismatch(batches, mismatch)
    verdict_code = 0
    if exit_code:
        batches = list(islice(batches, 2))
        verdict_code = _exit_code_for([verdict for batch in batches for verdict in batch.verdicts])
    if render.form() == "csv":
        _print_csv(batches, result_names, model_labels)
    elif render.form() == "json":
        _print_json(batches)
    else:
        _print_table(batches)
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


def _noting_mismatch(batches: Iterable[_Classified], mismatch: Mismatch) -> Iterator[_Classified]:
    """Pass the results on, with one note once most of the input so far is of the wrong kind."""
    batches = iter(batches)
    seen = mismatched = 0
    for batch in batches:
        seen += len(batch.verdicts)
        mismatched += batch.mismatched
        yield batch
        if 2 * mismatched > seen:
            terminal.notes([mismatch.note])
            break
    yield from batches


def _exit_code_for(verdicts: list[str]) -> int:
    if len(verdicts) > 1:
        raise UsageError("--exit-code speaks for one message", "give one, or read --json")
    if not verdicts:  # The input could not be read, and that error has its own code.
        return 0
    return _EXIT_CODES.get(verdicts[0], _EXIT_CODE_FOR_OTHER_VERDICTS)


def _fields(sources: Sequence[str], results: list[Result], previews: list[Preview]) -> Columns:
    """Return the fields that are printed for some messages."""
    by_field = zip(*results, strict=True) if results else [()] * len(Result._fields)
    return {
        "source": list(map(str, sources)),
        **dict(zip(Result._fields, by_field, strict=True)),
        "from": [preview.sender for preview in previews],
        "subject": [preview.subject for preview in previews],
    }


def _flat(fields: Columns, model_labels: list[str]) -> Columns:
    """Give each label's posterior a column of its own, for CSV."""
    by_label = {label: [row[label] for row in fields["posteriors"]] for label in model_labels}
    return flat(fields | {"posteriors": by_label})


def _selected(columns: Columns, is_shown: list[bool]) -> Columns:
    return {name: list(compress(column, is_shown)) for name, column in columns.items()}


def _kept_cells(sources: Sequence[str], result_names: list[str]) -> Columns:
    """Return the cells that a batch's rows carry, under names that no field of a result has."""
    rows = [source.cells if isinstance(source, RowSource) else {} for source in sources]
    taken = {*result_names, "posteriors"}
    names = rows[0].keys()  # A batch never has rows of two tables.
    kept: Columns = {}
    for name in names:
        new_name = name
        while new_name in taken or (new_name != name and new_name in names):
            new_name = f"input_{new_name}"
        kept[new_name] = [row[name] for row in rows]
    return kept


def _print_csv(
    batches: Iterable[_Classified], result_names: list[str], model_labels: list[str]
) -> None:
    """Print the kept columns of the first input and the results. The header is always printed."""
    batches = iter(batches)
    first = list(islice(batches, 1))
    kept_names = list(first[0].kept) if first else []
    render.csv_header(kept_names + result_names)
    for batch in chain(first, batches):
        sources = batch.fields["source"]
        if sources and not batch.kept.keys() <= set(kept_names):
            raise UsageError(
                f"{sources[0]} has other columns than the first input",
                "classify each input by itself, or use --json",
            )
        kept = [batch.kept.get(name, [None] * len(sources)) for name in kept_names]
        render.csv_columns([*kept, *_flat(batch.fields, model_labels).values()])


def _print_json(batches: Iterable[_Classified]) -> None:
    for batch in batches:
        columns = batch.kept | batch.fields
        rows = zip(*columns.values(), strict=True)
        render.json_lines(dict(zip(columns, row, strict=True)) for row in rows)


def _print_table(batches: Iterable[_Classified]) -> None:
    header = [f"{'verdict':8} {'score':>8}  source"]
    for batch in batches:
        columns = [batch.fields[name] for name in ("verdict", "score", "source", "entry")]
        lines = [
            f"{verdict:8} {terminal.number(score, '.6f'):>8}  {source}"
            + (f"  ({sender_rule})" if sender_rule else "")
            for verdict, score, source, sender_rule in zip(*columns, strict=True)
        ]
        if lines:
            terminal.lines(header)
            header = []
        if batch.previews:  # Only a terminal gets these. A pipe gets one line for each message.
            for line, preview in zip(lines, batch.previews, strict=True):
                terminal.line(line)
                terminal.caption(preview, indent=19)
        else:
            terminal.lines(lines)
