"""Print a command's result as text, JSON or CSV."""

import csv
import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from types import NoneType
from typing import Any, Literal, TypeVar

import click

from nbspam.analysis.rows import flat
from nbspam.cli.output import terminal
from nbspam.util.wording import printable

Form = Literal["text", "json", "csv"]
Shown = TypeVar("Shown")
_ENCODER = json.JSONEncoder(allow_nan=False)
# A spreadsheet evaluates a cell as a formula if it starts with one of these, ASCII or full-width.
_FORMULA_SIGNS = frozenset("=+-@\uff1d\uff0b\uff0d\uff20")


def form() -> Form:
    """Return the output format that the running command was asked for."""
    asked: Form = click.get_current_context().meta.get("form", "text")
    return asked


def show(
    result: Shown,
    text: Callable[[Shown], object] | str,
    rows: Iterable[object] | None = None,
    columns: Sequence[str] | None = None,
) -> None:
    """Print a result in the format that was asked for, and its `notes`, if any, on stderr.

    Parameters
    ----------
    result : record or iterable of records
        A record is a dataclass, a named tuple or a dict. Each is printed as soon as it arrives.
    text : str or callable
        For the text format: the line to print, or a function that prints `result`.
    rows : iterable of records, optional
        For CSV: the rows to print, if they are not the records themselves.
    columns : sequence of str, optional
        For CSV: the header, which is then printed even if there are no rows.
    """
    is_one_record = _fields(result) is not None
    records: Any = [result] if is_one_record else result
    if form() == "json":
        for record in records:
            json_line(plain(record))
    elif form() == "csv":
        csv_table((flat(plain(row)) for row in (records if rows is None else rows)), columns)
    elif isinstance(text, str):
        terminal.line(text)
    else:
        text(result)
    terminal.notes(getattr(result, "notes", ()))


def plain(value: Any) -> Any:
    """Convert a value to the types that JSON has. Every record in it becomes a dict."""
    if value is None or isinstance(value, str | int | float):
        return value
    if (fields := _fields(value)) is not None:
        return {name: plain(field) for name, field in fields.items()}
    return [plain(element) for element in value]


def _fields(value: Any) -> Mapping[str, object] | None:
    """Return a record's fields, from its `as_json()` if it has one, or None for any other value."""
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "as_json"):
        return dict(value.as_json())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif hasattr(value, "_fields"):
        names = value._fields
    else:
        return None
    return {name: getattr(value, name) for name in names if name != "notes"}


def json_line(fields: Mapping[str, object]) -> None:
    """Print one JSON object on a line."""
    json_lines([fields])


def json_lines(records: Iterable[Mapping[str, object]]) -> None:
    """Print some JSON objects, each on a line."""
    terminal.lines(map(_ENCODER.encode, records))


def csv_table(rows: Iterable[Mapping[str, object]], columns: Sequence[str] | None = None) -> None:
    """Print CSV, a row at a time. Give `columns` to have a header even when there is no row."""
    rows = iter(rows)
    # Fetch a row before printing the header, so that an unreadable input prints nothing.
    first = list(islice(rows, 1))
    names = columns or (list(first[0]) if first else [])
    if names:
        csv_header(names)
    for row in chain(first, rows):
        sys.stdout.write(",".join([_csv_field(row.get(name)) for name in names]) + "\n")
    sys.stdout.flush()


def csv_header(names: Iterable[str]) -> None:
    """Print the first line of CSV."""
    csv.writer(sys.stdout, lineterminator="\n").writerow(map(_harmless, names))


def csv_columns(columns: Iterable[Sequence[Any]]) -> None:
    """Print the rows of CSV that have these columns.

    Formatting a column at a time takes two thirds of the time that `csv.writer` does.
    """
    lines = map(",".join, zip(*map(_csv_fields, columns), strict=True))
    sys.stdout.write("\n".join([*lines, ""]))
    sys.stdout.flush()


def _csv_fields(column: Sequence[Any]) -> Iterable[str]:
    """Return `_csv_field` of each value in a column."""
    types = set(map(type, column))
    if types == {float}:
        return map(repr, column)
    if types <= {str, NoneType}:  # Most columns of text have only a few different values.
        field_of = {value: _csv_field(value) for value in set(column)}
        return map(field_of.__getitem__, column)
    return map(_csv_field, column)


def _csv_field(value: object) -> str:
    """Format a value for CSV.

    All text is quoted, so that it stays in one cell if a spreadsheet splits at semicolons too.
    """
    if isinstance(value, str):
        return '"' + _harmless(value).replace('"', '""') + '"'
    if isinstance(value, int | float):
        return str(value)
    return '""' if value is None else _csv_field(str(value))


def _harmless(text: str) -> str:
    """Escape text so that it is harmless in a terminal, and is not a formula in a spreadsheet."""
    text = printable(text)
    return "'" + text if text.lstrip()[:1] in _FORMULA_SIGNS else text
