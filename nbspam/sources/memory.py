"""Read the messages that a Python program holds: a DataFrame, pairs, or bare messages."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, UsageError
from nbspam.sources.inputs import Inputs
from nbspam.sources.report import without_report
from nbspam.sources.scan import InputCount, Item, RowSource, Scan
from nbspam.sources.tables import cells
from nbspam.sources.tables.columns import ColumnOptions, Columns
from nbspam.sources.tables.label_column import LabelColumn
from nbspam.sources.tables.table import SAMPLE_ROWS

_ACCEPTED = "a DataFrame, (message, label) pairs, a list of messages, or nbspam.Inputs for files"


class WrongTypeError(UsageError, TypeError):
    """What was given as mail is of some other type."""


class _Row(NamedTuple):
    source: str
    message: bytes | str
    label_cell: str


class InMemory:
    """Rows in memory, which are read as the same rows in a CSV file would be.

    A row's source is "row" and its position, or its index label if the data comes from pandas.
    The column options are those of `Inputs`, and apply only to a DataFrame.
    """

    def __init__(
        self,
        data: Any,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
        spam_label: str | None = None,
    ) -> None:
        self._is_frame = hasattr(data, "itertuples")
        if not self._is_frame and (text_column or label_column):
            raise UsageError(
                f"a {type(data).__name__} has no columns to choose from",
                "give a DataFrame, or leave out text_column and label_column",
            )
        # The index of a DataFrame or a Series, which is None for any other data.
        self.index: Any = data.index if hasattr(data, "iloc") else None
        # A generator can be read only once, so it is copied.
        self._data: Any = data if self._is_frame else list(data)
        self._name = "the DataFrame" if self._is_frame else "the data"
        self._options = ColumnOptions(text_column, label_column)
        self._spam_label = spam_label

    def read(self, scan: Scan) -> Iterator[Item]:
        """Yield the rows. Where no labels are needed even empty rows count, so results line up."""
        if scan.keeps_columns:
            raise UsageError("typed text has no columns to keep", "give a table")
        if not self.total():
            raise self._no_messages()
        if self._is_frame:
            rows, label_column = self._read_frame(scan)
        else:
            rows = self._read_sequence(scan.need_labels)
            label_column = self._label_column(rows, "", scan) if scan.need_labels else None

        for source, message, label_cell in rows:
            if scan.learning and isinstance(message, bytes):
                message = without_report(message)
            label = (
                label_column.label(label_cell, f"{source} of {self._name}") if label_column else ""
            )
            yield Item(source, label, message)
        scan.counts.append(InputCount(self._name, "", len(rows)))

    def read_batched(self, scan: Scan) -> Iterator[Item]:
        """Yield the same as `read`, like `Inputs.read_batched` for any input but a table."""
        return self.read(scan)

    def total(self) -> int:
        """Return the number of rows."""
        return len(self._data)

    def may_arrive_slowly(self) -> bool:
        """Return False, as all the rows are already here."""
        return False

    def _sources(self) -> list[str]:
        if self.index is None:
            return [f"row {number}" for number in range(self.total())]
        return [RowSource.with_index_label(index_label) for index_label in self.index]

    def _read_sequence(self, need_labels: bool) -> list[_Row]:
        rows = []
        for source, value in zip(self._sources(), self._data, strict=True):
            is_sequence = isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
            if is_sequence and len(value) == 2:
                message, label = value
            elif is_sequence or need_labels:
                found = (
                    f"has {len(value)} values"
                    if is_sequence
                    else f"is of type {type(value).__name__}"
                )
                raise WrongTypeError(
                    f"{source} {found}, where a (message, label) pair should be",
                    "give pairs, a DataFrame, or nbspam.Inputs for files",
                )
            else:
                message, label = value, ""
            rows.append(_Row(source, _checked_message(message, source), cells.as_text(label)))
        return _without_empty(rows) if need_labels else rows

    def _read_frame(self, scan: Scan) -> tuple[list[_Row], LabelColumn | None]:
        frame = self._data
        sample = frame.dropna(how="all").head(SAMPLE_ROWS).itertuples(index=False, name=None)
        columns = Columns(
            self._name,
            header=[str(name) for name in frame.columns],
            rows=[[cells.as_sample(cell) for cell in row] for row in sample],
            option_format="{}_column",
        )
        label = columns.find_label(self._options.label, required=scan.need_labels)
        text = columns.find_text(self._options.text_names, label)

        text_cells = frame.iloc[:, text].astype(object).itertuples(index=False, name=None)
        label_cells = [""] * len(frame) if label is None else frame.iloc[:, label]
        rows = [
            _Row(source, cells.as_message(row_cells), cells.as_text(label_cell))
            for source, row_cells, label_cell in zip(
                self._sources(), text_cells, label_cells, strict=True
            )
        ]
        if label is None or not scan.need_labels:
            return rows, None
        rows = _without_empty(rows)
        label_column = self._label_column(rows, columns.header[label], scan)
        scan.add_note(columns.note(text, label, label_column.spam_values))
        return rows, label_column

    def _label_column(self, rows: list[_Row], name: str, scan: Scan) -> LabelColumn:
        if not rows:
            raise self._no_messages()
        _refuse_swapped(rows)
        meanings = labels.Meanings(scan.known_labels, self._spam_label)
        label_cells = [row.label_cell for row in rows]
        return LabelColumn(label_cells, name, meanings, self._name, spam_option="spam_label")

    def _no_messages(self) -> BadDataError:
        return BadDataError(f"{self._name} holds no messages", "check how it was made")


Readable = Inputs | InMemory
Data = Readable | Iterable[Any]


def as_inputs(
    data: Data,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    spam_label: object = None,
) -> Readable:
    """Return any `data` that the Python API accepts as an object with a `read` method.

    The other arguments are those of `Inputs`, and replace its own where they are given. Raises
    `WrongTypeError` for one message or a bare path, which would be ambiguous.
    """
    spam_name = None if spam_label is None else str(spam_label)
    if isinstance(data, InMemory):
        return data
    if isinstance(data, Inputs):
        return data._replace(
            text_column=text_column or data.text_column,
            label_column=label_column or data.label_column,
            spam_label=spam_name or data.spam_label,
        )
    is_one_thing = isinstance(data, str | bytes | bytearray | os.PathLike | Mapping)
    is_file = hasattr(type(data), "read")
    if is_one_thing or is_file or not isinstance(data, Iterable):
        raise WrongTypeError(f"mail cannot be given as {type(data).__name__}", f"give {_ACCEPTED}")
    return InMemory(data, text_column, label_column, spam_name)


def _checked_message(value: Any, source: str) -> bytes | str:
    if isinstance(value, str):
        return str(value)
    if cells.is_mail(value):
        return bytes(value)
    if cells.is_missing(value):
        return ""
    raise WrongTypeError(
        f"the message in {source} is of type {type(value).__name__}",
        "give text as str or mail as bytes, before its label, or nbspam.Inputs for files",
    )


def _without_empty(rows: list[_Row]) -> list[_Row]:
    return [row for row in rows if row.message.strip() or row.label_cell.strip()]


def _refuse_swapped(rows: list[_Row]) -> None:
    """Raise `UsageError` if the pairs are evidently (label, message)."""
    messages_are_labels = all(
        labels.fold(cells.as_text(row.message)) in labels.USUAL for row in rows
    )
    if messages_are_labels and any(labels.fold(row.label_cell) not in labels.USUAL for row in rows):
        raise UsageError("the labels stand before the messages", "give (message, label) pairs")
