"""Read the messages in a table, a batch of rows at a time.

A text cell is always a body. It is never parsed for mail headers.
"""

from collections.abc import Iterator
from itertools import chain, islice

from nbspam import labels
from nbspam.errors import UsageError
from nbspam.sources import foreign
from nbspam.sources.compression import READ_BYTES
from nbspam.sources.report import without_report
from nbspam.sources.scan import MessageBatch, Scan
from nbspam.sources.tables import binary, delimited, detection, json_records
from nbspam.sources.tables.columns import ColumnOptions
from nbspam.sources.tables.label_column import LabelColumn, stated_label
from nbspam.sources.tables.layout import Layout
from nbspam.sources.tables.table import (
    SAMPLE_ROWS,
    RowBatch,
    Table,
    TableFile,
    looks_like_utf16,
    wrong_encoding,
)

_SAMPLE_CHARACTERS = 1 << 20


def read_batches(
    file: TableFile, options: ColumnOptions, meanings: labels.Meanings, label: str, scan: Scan
) -> Iterator[MessageBatch]:
    """Yield the messages in a table, and note in `scan` which columns they came from.

    If `label` is not empty, every row gets it. Otherwise rows get the labels in the table if the
    scan needs labels. Raises an `NbspamError` if the table is malformed or its columns are unclear.
    """
    table = _open(file)
    sample = list(islice(chain.from_iterable(batch.rows for batch in table.batches()), SAMPLE_ROWS))
    if not sample:
        return
    reads_labels = scan.need_labels and not label
    layout = Layout(file, table, sample, options, reads_labels, scan)
    if layout.is_empty:
        return

    label_column = None
    if reads_labels:
        all_cells = chain.from_iterable(
            layout.label_cells(batch) for batch in layout.data_batches()
        )
        label_column = LabelColumn(all_cells, layout.label_name, meanings, file.name)

    for batch in layout.data_batches():
        if label_column:
            row_labels = _labels_in(file, batch, layout.label_cells(batch), label_column)
        else:
            row_labels = [label] * len(batch.rows)
            if label and layout.label is not None:
                _refuse_other_labels(file, batch, layout, label)
        contents = layout.contents(batch)
        if scan.learning:  # A cell of a Parquet file may be raw mail.
            contents = [without_report(raw) if isinstance(raw, bytes) else raw for raw in contents]
        yield MessageBatch(layout.sources(batch), row_labels, contents)
    scan.add_note(layout.note(label_column))


def _open(file: TableFile) -> Table:
    """Open a table in whichever format its content shows."""
    with file.open_bytes() as stream:
        start = stream.read(READ_BYTES)
    if detection.is_parquet(start):
        return binary.open_parquet(file)
    if detection.is_xlsx(start):
        return binary.open_xlsx(file)
    foreign.refuse_unsupported_format(start, file.name)
    foreign.refuse_data_or_document(start, file.name)
    with file.open_text() as text:
        sample = text.read(_SAMPLE_CHARACTERS)
    if looks_like_utf16(sample):
        raise wrong_encoding(file.name, file.encoding)
    if detection.has_json_name(file.path) or json_records.is_json(sample):
        return json_records.open_table(file, sample)
    return delimited.open_table(file, sample)


def _labels_in(
    file: TableFile, batch: RowBatch, label_cells: list[str], column: LabelColumn
) -> list[str]:
    """Return each row's label. Each distinct cell is looked up only once."""
    label_of = {
        cell: column.label(cell, f"{file.name} row {batch.numbers[label_cells.index(cell)]}")
        for cell in dict.fromkeys(label_cells)
    }
    return [label_of[cell] for cell in label_cells]


def _refuse_other_labels(file: TableFile, batch: RowBatch, layout: Layout, label: str) -> None:
    """Raise `UsageError` if a row contradicts the label that the whole table was given."""
    label_cells = layout.label_cells(batch)
    for cell in dict.fromkeys(label_cells):
        stated = stated_label(cell, layout.label_name)
        if stated and stated != label:
            number = batch.numbers[label_cells.index(cell)]
            raise UsageError(
                f"{file.name} carries its own labels, and row {number} is {stated}",
                "give it without an option",
            )
