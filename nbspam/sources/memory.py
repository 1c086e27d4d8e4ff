"""Messages that a program already holds: a DataFrame, pairs, or bare messages."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nbspam import labels
from nbspam.errors import BadDataError, UsageError
from nbspam.sources import columns
from nbspam.sources.inputs import Inputs
from nbspam.sources.report import without_report
from nbspam.sources.scan import InputCount, Item, Scan

_ACCEPTED = "a DataFrame, (message, label) pairs, a list of messages, or nbspam.Inputs for files"


class WrongTypeError(UsageError, TypeError):
    """What was given as mail is something else."""


class InMemory:
    """Rows that are read as the same rows in a CSV file would be. A source is such as `row 0`."""

    def __init__(self, data: Any) -> None:
        self._is_frame = hasattr(data, "itertuples")
        self._data: Any = data if self._is_frame else list(data)  # a generator is read but once
        self._name = "the DataFrame" if self._is_frame else "the data"

    def read(self, scan: Scan) -> Iterator[Item]:
        """Stream the rows. Without labels every row gives an item, so that results line up."""
        need_labels = scan.need_labels
        found = self._frame_rows(need_labels) if self._is_frame else self._rows(need_labels)
        rows = [
            (f"row {key}", _message(message, key), _cell(label)) for key, message, label in found
        ]
        if need_labels:
            rows = [row for row in rows if row[1].strip() or row[2].strip()]
            _refuse_swapped(rows)
        if not rows:
            raise BadDataError(f"{self._name} holds no messages", "check how it was made")
        cells = (cell for _, _, cell in rows if need_labels)
        column = columns.LabelColumn(cells, labels.Meanings(scan.known_labels), self._name)
        for source, message, cell in rows:
            if scan.learning and isinstance(message, bytes):
                message = without_report(message)
            label = column.label(cell, f"{source} of {self._name}") if need_labels else ""
            yield Item(source, label, message)
        scan.counts.append(InputCount(self._name, "", len(rows)))

    def total(self) -> int:
        return len(self._data)

    def reads_stdin(self) -> bool:
        return False

    def _rows(self, need_labels: bool) -> Iterator[tuple[object, object, object]]:
        for number, row in enumerate(self._data):
            is_row = isinstance(row, tuple | list) or getattr(row, "ndim", 0) == 1
            if is_row and len(row) == 2:
                message, label = row
                yield number, message, label
            elif is_row or need_labels:
                what = f"has {len(row)} values" if is_row else f"is of type {type(row).__name__}"
                raise WrongTypeError(
                    f"row {number} {what}, where a (message, label) pair should be",
                    "give pairs, a DataFrame, or nbspam.Inputs for files",
                )
            else:
                yield number, row, None

    def _frame_rows(self, need_labels: bool) -> Iterable[tuple[object, object, object]]:
        frame = self._data
        if frame.empty:
            return []
        head = frame.dropna(how="all").head(columns.SAMPLE_ROWS)
        texts, label = columns.text_and_label(
            self._name,
            [str(name) for name in frame.columns],
            [list(map(_cell, row)) for row in head.itertuples(index=False, name=None)],
            columns.Wanted(None, None, need_labels),
            "keep two columns, named 'text' and 'label', and take the {} from one of",
        )
        cells = [None] * len(frame) if label is None else frame.iloc[:, label]
        messages = map(
            _joined, frame.iloc[:, texts].astype(object).itertuples(index=False, name=None)
        )
        return zip(frame.index, messages, cells, strict=True)


Readable = Inputs | InMemory
Data = Readable | Iterable[Any]


def as_inputs(data: Data) -> Readable:
    """Whatever a caller may give as mail, ready to be read."""
    if isinstance(data, Readable):
        return data
    is_one_thing = isinstance(data, str | bytes | bytearray | os.PathLike | Mapping)
    if is_one_thing or hasattr(data, "read") or not isinstance(data, Iterable):
        raise WrongTypeError(f"mail cannot be given as {type(data).__name__}", f"give {_ACCEPTED}")
    return InMemory(data)


def _is_mail(value: object) -> bool:
    return isinstance(value, bytes | bytearray | memoryview) or hasattr(value, "as_bytes")


def _joined(cells: tuple[object, ...]) -> object:
    """A row's cells as one message. Raw mail has its subject in it, and a number is text."""
    return cells[-1] if _is_mail(cells[-1]) else "\n".join(filter(None, map(_cell, cells)))


def _message(value: Any, row: object) -> bytes | str:
    if _is_mail(value):
        return bytes(value)
    if isinstance(value, str) or _is_missing(value):
        return _cell(value)
    raise WrongTypeError(
        f"the message in row {row} is of type {type(value).__name__}",
        "give text as str or mail as bytes, before its label, or nbspam.Inputs for files",
    )


def _cell(value: object) -> str:
    """A value as a CSV file would hold it."""
    if isinstance(value, bytes):
        return value[:1000].decode(errors="replace")
    return "" if _is_missing(value) else str(value)


def _is_missing(value: object) -> bool:
    """Whether a value is None, NaN or one of pandas's missing values, without importing pandas."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def _refuse_swapped(rows: list[tuple[str, bytes | str, str]]) -> None:
    if any(labels.fold(cell) not in labels.USUAL for _, _, cell in rows) and all(
        labels.fold(_cell(message)) in labels.USUAL for _, message, _ in rows
    ):
        raise UsageError("the labels stand before the messages", "give (message, label) pairs")
