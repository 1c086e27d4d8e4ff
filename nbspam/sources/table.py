"""Messages from a table in a file. Each text cell is a body, never parsed for headers."""

import csv
from collections.abc import Iterator
from itertools import islice

from nbspam.errors import BadDataError, UsageError
from nbspam.labels import Meanings
from nbspam.sources import columns, dialect
from nbspam.sources.columns import Row
from nbspam.sources.dialect import Dialect
from nbspam.sources.item import Item

_SAMPLE_CELL_CHARACTERS = 10_000
_MAX_COLUMNS = 1000  # in which the text and the label are looked for


def rows_in(
    path: str, encoding: str, wanted: columns.Wanted, meanings: Meanings, label: str
) -> Iterator[Item]:
    """An item for each row, whose source is `path:row`. A `label` is given to them all."""
    try:
        table = dialect.of(path, encoding)
        sample = [
            [cell[:_SAMPLE_CELL_CHARACTERS] for cell in row[:_MAX_COLUMNS]]
            for _, row in islice(_rows(table), columns.SAMPLE_ROWS)
        ]
        if sample:
            width = max(map(len, sample)) + 1
            layout = columns.find(path, [_padded(row, width) for row in sample], wanted)
            yield from _items(table, layout, meanings if wanted.need_labels else None, label)
    except UnicodeError as error:
        raise BadDataError(
            f"{path} is not {encoding.removesuffix('-sig')} text",
            "name its encoding, such as --encoding cp1252 or --encoding utf-16",
        ) from error
    except csv.Error as error:
        raise BadDataError(f"{path} is not a sound table ({error})", "check its quotes") from error


def _items(
    table: Dialect, layout: columns.Layout, meanings: Meanings | None, label: str
) -> Iterator[Item]:
    """With `meanings`, each row has its own label."""

    def body_rows() -> Iterator[tuple[int, Row]]:
        for number, row in islice(_rows(table), layout.first_row, None):
            if (padded := _padded(row, len(layout.header))) != layout.header:
                yield number, padded

    cells = (layout.label(row) for _, row in body_rows())
    column = columns.LabelColumn(cells, meanings, table.path) if meanings else None
    for number, row in body_rows():
        where = f"{table.path} row {number}"
        if column:
            label = column.label(layout.label(row), where)
        elif label and (own := columns.says_spam_or_ham(layout, row)) and own != label:
            raise UsageError(
                f"{table.path} carries its own labels, and row {number} is {own}",
                "give it without an option",
            )
        yield Item(f"{table.path}:{number}", label, layout.text(row, table.separator))


def _rows(table: Dialect) -> Iterator[tuple[int, Row]]:
    """The rows that hold anything, numbered as a spreadsheet would."""
    with table.opened() as file:
        rows = table.rows(file)
        filled = ((number, row) for number, row in enumerate(rows, 1) if "".join(row).strip())
        if table.has_row_names:
            for number, header in islice(filled, 1):
                yield number, ["", *header]
        yield from filled


def _padded(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))
