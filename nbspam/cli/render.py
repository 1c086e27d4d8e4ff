"""Print what a job returned, as text, JSON or CSV."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from nbspam.api.frames import flat
from nbspam.cli import output

Form = Literal["text", "json", "csv"]
Shown = TypeVar("Shown")


def show(
    result: Shown,
    form: Form,
    text: Callable[[Shown], object],
    rows: Iterable[object] | None = None,
    columns: Sequence[str] | None = None,
) -> None:
    """Print a record, or each of a stream of records as it comes.

    A record is a dataclass, a named tuple or a dict. `text` prints the whole result for a person.
    CSV has a line for each record, or for each of `rows` if they are given; name its `columns` to
    have a header even with no line. A result's `notes` go to stderr, whatever the form.
    """
    records: Any = [result] if _fields(result) is not None else result
    if form == "json":
        for record in records:
            output.json_line(plain(record))
    elif form == "csv":
        output.csv_table((flat(plain(row)) for row in (records if rows is None else rows)), columns)
    else:
        text(result)
    output.notes(getattr(result, "notes", ()))


def plain(value: Any) -> Any:
    """A value as JSON holds it: every record in it becomes a dict."""
    if value is None or isinstance(value, str | int | float):
        return value
    if (fields := _fields(value)) is not None:
        return {name: plain(each) for name, each in fields.items()}
    return list(map(plain, value))


def _fields(value: Any) -> Mapping[str, object] | None:
    """None for what is no record. One whose JSON differs from its attributes has `as_json()`."""
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "as_json"):
        return dict(value.as_json())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif not (names := getattr(value, "_fields", [])):
        return None
    return {name: getattr(value, name) for name in names if name != "notes"}
