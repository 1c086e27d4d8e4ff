"""Find the header of a table that may have none, or may have a title above it."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from nbspam import labels
from nbspam.sources.tables import names

MAX_ROWS_ABOVE_HEADER = 30
_MIN_SHARE_OF_ONE_TYPE = 0.9
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
# "spam" and "ham" are column names too, but in a cell they are more often labels.
_USUAL_NAMES = (names.TEXT | names.SUBJECT | names.LABEL) - labels.USUAL


class Header(NamedTuple):
    """A table's column names, and where its data starts."""

    names: list[str]  # all empty if the table has no header
    first_data_row: int  # counted from 0, among the rows that are not empty


def find(sample: list[list[str]], requested: Collection[str]) -> Header:
    """Find the header among the first rows of a table, which are all of one length.

    It is the first row with a usual column name, or one that the user `requested`. Failing that,
    it is the row above a column of labels or numbers.

    >>> find([["Export", ""], ["Nr", "Remark"], ["7", "hello"], ["8", "win"]], [])
    Header(names=['Nr', 'Remark'], first_data_row=2)
    """
    filled = [len([cell for cell in row if cell.strip()]) for row in sample]
    usual_filled = Counter(reversed(filled)).most_common(1)[0][0]
    # A title fills only one cell, in a table whose rows fill more.
    first_full_row = next(at for at, count in enumerate(filled) if count >= min(usual_filled, 2))
    data_starts = _starts_of_typed_columns(sample) if usual_filled > 1 else []

    known = _USUAL_NAMES | {names.key(name) for name in requested if not name.isdigit()}
    for at, row in enumerate(sample[: max(data_starts, default=MAX_ROWS_ABOVE_HEADER)]):
        if at >= first_full_row and _has_known_name(row, sample, known):
            return Header(row, at + 1)
    if not data_starts and names.key(sample[0][0]) in names.TEXT and filled[0] == 1:
        return Header(sample[0], 1)  # There is one column, and its texts have unquoted commas.
    first_data_row = max(min(data_starts, default=0), first_full_row)
    if first_data_row > first_full_row:
        return Header(sample[first_data_row - 1], first_data_row)
    return Header([""] * len(sample[0]), first_data_row)


def _has_known_name(row: list[str], sample: list[list[str]], known: Collection[str]) -> bool:
    """Return whether a cell is a known name. One that recurs is a value, such as "email"."""
    return any(
        names.key(cell) in known
        and not any(other[column] == cell and other != row for other in sample)
        for column, cell in enumerate(row)
    )


def _starts_of_typed_columns(sample: list[list[str]]) -> list[int]:
    """For each column that is nearly all labels or all numbers, return the row where they start."""
    latest_start = min(MAX_ROWS_ABOVE_HEADER, len(sample) // 2)
    starts = []
    for column in zip(*sample, strict=True):
        types = [_type_of(cell) for cell in column]
        for start, cell_type in enumerate(types[: latest_start + 1]):
            rest = types[start:]
            if cell_type and rest.count(cell_type) >= _MIN_SHARE_OF_ONE_TYPE * len(rest):
                starts.append(start)
                break
    return starts


def _type_of(cell: str) -> str | None:
    value = labels.fold(cell)
    if value in (labels.SPAM, labels.HAM):
        return "label"
    if value in labels.YES_OR_NO or _NUMBER.fullmatch(value):
        return "number"
    return None
