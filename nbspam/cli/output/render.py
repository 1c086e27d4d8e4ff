"""Print what a job returned, as text, JSON or CSV."""

import csv
import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Literal, TypeVar

import click

from nbspam.api.frames import flat
from nbspam.cli.output import terminal
from nbspam.util.wording import printable

Form = Literal["text", "json", "csv"]
Shown = TypeVar("Shown")
_ENCODER = json.JSONEncoder(allow_nan=False)
# A spreadsheet runs a cell that starts with one of these, in ASCII or full width.
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def form() -> Form:
    """The form that the command's --json or --csv has asked for."""
    asked: Form = click.get_current_context().meta.get("form", "text")
    return asked


def show(
    result: Shown,
    text: Callable[[Shown], object] | str,
    rows: Iterable[object] | None = None,
    columns: Sequence[str] | None = None,
) -> None:
    """Print a record, or each of a stream of records as it comes.

    A record is a dataclass, a named tuple or a dict. `text` is the line for a person, or a function
    that prints the result for one. CSV has a line for each record, or for each of `rows` if they
    are given; name its `columns` to have a header even with no line. A result's `notes` go to
    stderr, whatever the form.
    """
    records: Any = [result] if _fields(result) is not None else result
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
    """A value as JSON holds it: every record in it becomes a dict."""
    if value is None or isinstance(value, str | int | float):
        return value
    if (fields := _fields(value)) is not None:
        return {name: plain(each) for name, each in fields.items()}
    return list(map(plain, value))


def _fields(value: Any) -> Mapping[str, object] | None:
    """A record's fields, or None for any other value. `as_json()` outranks its attributes."""
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "as_json"):
        return dict(value.as_json())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif not (names := getattr(value, "_fields", [])):
        return None
    return {name: getattr(value, name) for name in names if name != "notes"}


def json_line(fields: Mapping[str, object]) -> None:
    terminal.line(_ENCODER.encode(fields))


def csv_table(rows: Iterable[Mapping[str, object]], columns: Sequence[str] | None = None) -> None:
    """Print CSV, a row at a time. Give `columns` to have a header even when there is no row."""
    rows = iter(rows)
    first = list(islice(rows, 1))  # so that nothing is printed if the input cannot be read
    names = columns or [name for row in first for name in row]
    if names:
        csv.writer(sys.stdout, lineterminator="\n").writerow(map(_cell, names))
    # Quoted, text stays in one cell even where a semicolon is taken as a separator too.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain(first, rows):
        writer.writerow([_cell(row.get(name)) for name in names])
    sys.stdout.flush()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_SIGNS) else text
