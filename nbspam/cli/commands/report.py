"""`nbspam report`."""

import click

import nbspam
from nbspam.api.reporting import ReportRow
from nbspam.cli import describing, options, output, render


@click.command("report")
@options.model
@click.option(
    "--days", type=click.IntRange(0), metavar="N", help="Only the last N days. Default: all."
)
@options.text_json_or_csv
def command(model: str | None, days: int | None, form: render.Form) -> None:
    """Sum up what was taught, by whom, and how often the model had been wrong.

    \b
    Example:
      nbspam report --days 30
    """
    report = nbspam.report(model, days)
    render.show(report, form, _print_table, report.rows, ReportRow._fields)


def _print_table(report: nbspam.Report) -> None:
    lines = [
        ("period", "all of the journal" if report.days is None else f"the last {report.days} days"),
        ("holds now", output.counted(report.messages) or "nothing"),
        ("taught", output.counted(report.taught) or "nothing"),
        ("forgotten", f"{report.forgotten:,}"),
        *describing.doubts(report.set_aside, report.held_back),
    ]
    if judged := report.right + report.unsure + report.wrong:
        wrong = f"wrong about {report.wrong:,} ({report.wrong / judged:.1%})"
        rest = f"unsure of {report.unsure:,}, right about {report.right:,}"
        lines.append(("model had been", f"{wrong}, {rest}"))
    if report.moved or report.rescued or report.restored:
        moves = f"{report.moved:,} moved to Junk, {report.rescued:,} rescued"
        lines.append(("sort", f"{moves}, {report.restored:,} put back by --undo"))
    output.table(lines, "<")
    if report.rows:
        output.line()
        output.table([ReportRow._fields, *map(_cells, report.rows)], "<<>")


def _cells(row: ReportRow) -> list[str]:
    said = [row.right, row.unsure, row.wrong]
    verdicts = [f"{count:,}" if any(said) else "-" for count in said]
    return [row.by, row.label, f"{row.taught:,}", f"{row.relabelled:,}", *verdicts]
