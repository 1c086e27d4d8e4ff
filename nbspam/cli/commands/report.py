"""`nbspam report`."""

import click

import nbspam
from nbspam.cli import options
from nbspam.cli.options import FROM_0, value
from nbspam.cli.output import render, terminal
from nbspam.cli.output.model_summary import exclusion_rows
from nbspam.store.totals import ReportRow
from nbspam.util.wording import counted


@click.command()
@options.model
@value("--days N", "Only the last N days. Default: all.", FROM_0)
@options.json_or_csv
def report(model: str | None, days: int | None) -> None:
    """Sum up what the model has learned, from whom, and how often it had been wrong.

    \b
    Example:
      nbspam report --days 30
    """
    result = nbspam.report(model, days)
    render.show(result, _print_report, rows=result.rows, columns=ReportRow._fields)


def _print_report(report: nbspam.Report) -> None:
    lines = [
        ("period", "all of the journal" if report.days is None else f"the last {report.days} days"),
        ("holds now", counted(report.messages) or "nothing"),
        ("taught", counted(report.taught) or "nothing"),
        ("forgotten", f"{report.forgotten:,}"),
        *exclusion_rows(report.set_aside, report.held_back),
    ]
    if classified := report.right + report.unsure + report.wrong:
        wrong = f"wrong about {report.wrong:,} ({report.wrong / classified:.1%})"
        rest = f"unsure of {report.unsure:,}, right about {report.right:,}"
        lines.append(("model had been", f"{wrong}, {rest}"))
    if report.moved or report.rescued or report.restored:
        moves = f"{report.moved:,} moved to Junk, {report.rescued:,} rescued"
        lines.append(("sort", f"{moves}, {report.restored:,} put back by --undo"))
    terminal.table(lines, "<")
    if report.rows:
        terminal.line()
        terminal.table([ReportRow._fields, *(_cells(row) for row in report.rows)], "<<>")
    if report.users:
        terminal.line()
        rows = [
            (row.user, f"{row.spam:,}", f"{row.ham:,}", f"{row.counted:,}") for row in report.users
        ]
        terminal.table([("user", "spam", "ham", "in the site's model"), *rows], "<>")


def _cells(row: ReportRow) -> list[str]:
    # Messages that came from `train` were never classified first, so they have no verdicts.
    counts = [row.right, row.unsure, row.wrong]
    verdicts = [f"{count:,}" if any(counts) else "-" for count in counts]
    return [row.by, row.label, f"{row.taught:,}", f"{row.relabelled:,}", *verdicts]
