"""`nbspam audit` and `report`, which look over what has been taught."""

from functools import partial

import click

import nbspam
from nbspam.api.auditing import ReportRow
from nbspam.cli import options
from nbspam.cli.commands.info import doubts
from nbspam.cli.options import FROM_0, FROM_1, LabelledCommand, value
from nbspam.cli.output import render, terminal
from nbspam.sources.inputs import Inputs
from nbspam.store import journal_files, reading
from nbspam.util.wording import counted

_COLUMNS = ["id", "source", "label", "score", "from", "subject", "date"]

_TOP = 20


@click.command(cls=LabelledCommand)
@options.labelled_mail
@options.model
@value("--top N", "List the worst N. Default: 20, and all that is set aside.", FROM_1)
@options.jobs
@options.json_or_csv
def audit(inputs: Inputs, model: str | None, top: int | None, jobs: int | None) -> None:
    """List the mail most likely to be misfiled, worst first.

    Each message is judged by a model that saw neither it nor its copies. With no mail given, the
    model's journal is audited. `learn` and `forget` take an id from the list in place of a path.

    \b
    Example:
      nbspam audit --top 10
      nbspam learn --spam id:3f9a61c07b2e
    """
    path, mail = reading.model_path(model), inputs if inputs.names_mail() else None
    total = mail.total if mail else partial(journal_files.size, path)
    with terminal.progress("Reading mail", total) as progress:
        found = nbspam.audit(mail, path, top=top or _TOP, jobs=jobs, progress=progress)
    excluded, worst = set(found.set_aside), set(found.rows)
    if not top:
        found.rows.extend(row for row in found.set_aside if row not in worst)
    columns = _COLUMNS + ["set_aside"] * bool(excluded)
    rows = [dict(zip(columns, [*row, row in excluded], strict=False)) for row in found.rows]
    render.show(rows, lambda _: _print_table(found), columns=columns)
    terminal.notes(found.notes)


def _print_table(found: nbspam.Audit) -> None:
    excluded = set(found.set_aside)
    rows = [
        (
            row.id,
            row.label + ", set aside" * (row in excluded),
            f"{row.score:.4f}",
            (row.date or "-")[: len("2000-01-01")],
            terminal.cut(row.sender, 28),
            terminal.cut(row.subject, 40),
            row.source,
        )
        for row in found.rows
    ]
    terminal.table([("id", "filed as", "score", "date", "from", "subject", "source"), *rows], "<")
    note = f"These {len(rows):,} of {found.messages:,} messages look least like their label. "
    if excluded:
        note += f"The model does not count the {len(excluded):,} that are set aside. "
    remedy = "Correct one in the model with nbspam learn --spam ID, learn --ham ID or forget ID."
    terminal.notes([note + remedy])


@click.command()
@options.model
@value("--days N", "Only the last N days. Default: all.", FROM_0)
@options.json_or_csv
def report(model: str | None, days: int | None) -> None:
    """Sum up what was taught, by whom, and how often the model had been wrong.

    \b
    Example:
      nbspam report --days 30
    """
    found = nbspam.report(model, days)
    render.show(found, _print_report, found.rows, ReportRow._fields)


def _print_report(report: nbspam.Report) -> None:
    lines = [
        ("period", "all of the journal" if report.days is None else f"the last {report.days} days"),
        ("holds now", counted(report.messages) or "nothing"),
        ("taught", counted(report.taught) or "nothing"),
        ("forgotten", f"{report.forgotten:,}"),
        *doubts(report.set_aside, report.held_back),
    ]
    if judged := report.right + report.unsure + report.wrong:
        wrong = f"wrong about {report.wrong:,} ({report.wrong / judged:.1%})"
        rest = f"unsure of {report.unsure:,}, right about {report.right:,}"
        lines.append(("model had been", f"{wrong}, {rest}"))
    if report.moved or report.rescued or report.restored:
        moves = f"{report.moved:,} moved to Junk, {report.rescued:,} rescued"
        lines.append(("sort", f"{moves}, {report.restored:,} put back by --undo"))
    terminal.table(lines, "<")
    if report.rows:
        terminal.line()
        terminal.table([ReportRow._fields, *map(_cells, report.rows)], "<<>")


def _cells(row: ReportRow) -> list[str]:
    said = [row.right, row.unsure, row.wrong]
    verdicts = [f"{count:,}" if any(said) else "-" for count in said]
    return [row.by, row.label, f"{row.taught:,}", f"{row.relabelled:,}", *verdicts]
