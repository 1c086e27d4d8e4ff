"""`nbspam audit`."""

from functools import partial

import click

import nbspam
from nbspam.cli import corrections, options, output, render
from nbspam.cli.labelling import LabelledCommand
from nbspam.store import pairing, reading

_COLUMNS = ["id", "source", "label", "score", "from", "subject", "date"]
_TOP = 20


@click.command("audit", cls=LabelledCommand)
@options.labelled_mail
@options.model
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="List the worst N. Default: 20, and all that is set aside.",
)
@options.jobs
@options.text_json_or_csv
def command(
    inputs: nbspam.Inputs,
    model: str | None,
    top: int | None,
    jobs: int | None,
    form: render.Form,
) -> None:
    """List the mail most likely to be misfiled, worst first.

    Each message is judged by a model that saw neither it nor its copies. With no mail given, the
    model's journal is audited. `learn` and `forget` take an id from the list in place of a path.

    \b
    Example:
      nbspam audit --top 10
      nbspam learn --spam id:3f9a61c07b2e
    """
    path = reading.model_path(model)
    is_given = corrections.names_mail(inputs)
    total = partial(inputs.total, True) if is_given else partial(pairing.size, path)
    with output.progress("Reading mail", total=total) as progress:
        found = nbspam.audit(
            inputs if is_given else None, path, top=top or _TOP, jobs=jobs, progress=progress
        )
    aside, worst = set(found.set_aside), set(found.rows)
    if not top:
        found.rows.extend(row for row in found.set_aside if row not in worst)
    columns = _COLUMNS + ["set_aside"] * bool(aside)
    rows = [dict(zip(columns, [*row, row in aside], strict=False)) for row in found.rows]
    render.show(rows, form, lambda _: _print_table(found), columns=columns)
    output.notes(found.notes)


def _print_table(found: nbspam.Audit) -> None:
    aside = set(found.set_aside)
    rows = [
        (
            row.id,
            row.label + ", set aside" * (row in aside),
            f"{row.score:.4f}",
            (row.date or "-")[: len("2000-01-01")],
            output.cut(row.sender, 28),
            output.cut(row.subject, 40),
            row.source,
        )
        for row in found.rows
    ]
    output.table([("id", "filed as", "score", "date", "from", "subject", "source"), *rows], "<")
    note = f"These {len(rows):,} of {found.messages:,} messages look least like their label. "
    if aside:
        note += f"The model does not count the {len(aside):,} that are set aside. "
    remedy = "Correct one in the model with nbspam learn --spam ID, learn --ham ID or forget ID."
    output.notes([note + remedy])
