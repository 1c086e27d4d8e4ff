"""`nbspam audit`."""

from functools import partial

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import FROM_1, LabelledCommand, value
from nbspam.cli.output import render, terminal
from nbspam.sources.inputs import Inputs
from nbspam.store import journal_files, reading

_DEFAULT_LIMIT = 20
_COLUMNS = ["id", "source", "label", "score", "from", "subject", "date"]


@click.command(cls=LabelledCommand)
@options.labelled_mail
@options.model
@value(
    "--top N", f"List the worst N. Default: {_DEFAULT_LIMIT}, and all that is set aside.", FROM_1
)
@options.jobs
@options.json_or_csv
def audit(inputs: Inputs, model: str | None, top: int | None, jobs: int | None) -> None:
    """List the mail most likely to be mislabelled, worst first.

    Each message is scored by a model that was trained on neither it nor its copies. If you give no
    mail, the model's journal is audited. A message that is "set aside" has been excluded from
    training. `learn` and `forget` take an id from the list in place of a path.

    \b
    Example:
      nbspam audit --top 10
      nbspam learn --spam id:3f9a61c07b2e
    """
    path = reading.model_path(model)
    mail = inputs if inputs.names_mail() else None
    total = mail.total if mail else partial(journal_files.size, path)
    with terminal.progress("Reading mail", total) as progress:
        result = nbspam.audit(mail, path, top=top or _DEFAULT_LIMIT, jobs=jobs, progress=progress)
    if not top:
        listed = set(result.rows)
        result.rows.extend(row for row in result.set_aside if row not in listed)
    excluded = set(result.set_aside)
    records = []
    for row in result.rows:
        record: dict[str, object] = dict(zip(_COLUMNS, row, strict=True))
        if excluded:
            record["set_aside"] = row in excluded
        records.append(record)
    columns = [*_COLUMNS, "set_aside"] if excluded else _COLUMNS
    render.show(records, lambda _: _print_table(result), columns=columns)
    terminal.notes(result.notes)


def _print_table(result: nbspam.Audit) -> None:
    excluded = set(result.set_aside)
    rows = [
        (
            row.id,
            f"{row.label}, set aside" if row in excluded else row.label,
            f"{row.score:.4f}",
            (row.date or "-")[: len("2000-01-01")],
            terminal.cut(row.sender, 28),
            terminal.cut(row.subject, 40),
            row.source,
        )
        for row in result.rows
    ]
    terminal.table([("id", "filed as", "score", "date", "from", "subject", "source"), *rows], "<")
    note = f"These {len(rows):,} of {result.messages:,} messages look least like their label. "
    if excluded:
        note += f"The model does not count the {len(excluded):,} that are set aside. "
    remedy = "Correct one in the model with nbspam learn --spam ID, learn --ham ID or forget ID."
    terminal.notes([note + remedy])
