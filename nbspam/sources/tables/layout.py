"""Work out how a table is laid out, and take the messages out of its rows."""

from collections.abc import Iterator, Sequence

from nbspam.errors import BadDataError
from nbspam.sources.scan import RowSource, Scan
from nbspam.sources.tables import cells, header
from nbspam.sources.tables.columns import ColumnOptions, Columns
from nbspam.sources.tables.label_column import LabelColumn
from nbspam.sources.tables.table import Row, RowBatch, Table, TableFile
from nbspam.util.wording import plural

_MAX_COLUMNS = 1000  # Any further columns are ignored.


class Layout:
    """Where a table's data starts, and which of its columns are read.

    `sample` is the first rows of `table`. If `is_empty`, they are only a header, and no columns
    are chosen.
    """

    def __init__(
        self,
        file: TableFile,
        table: Table,
        sample: list[Row],
        options: ColumnOptions,
        reads_labels: bool,
        scan: Scan,
    ) -> None:
        self._file = file
        self._table = table
        self._width = min(max(len(row) for row in sample), _MAX_COLUMNS)
        rows = [[cells.as_sample(cell) for cell in _resized(row, self._width)] for row in sample]
        if table.header is None:
            requested = [*options.text_names, *scan.keep_columns, options.label or ""]
            self._header = header.find(rows, [name for name in requested if name])
        else:
            self._header = header.Header(table.header[: self._width], first_data_row=0)
        rows = rows[self._header.first_data_row :]
        self.is_empty = not rows
        if self.is_empty:
            return

        self._columns = Columns(file.name, self._header.names, rows)
        self.label = self._columns.find_label(options.label, required=reads_labels)
        self._text = self._columns.find_text(options.text_names, self.label)
        kept = [self._columns.find_requested(name, "keep") for name in scan.keep_columns]
        self._kept = self._unique_names(self._columns.in_use if scan.keep_all_columns else kept)

        self._text_spills = table.separator is not None and self._is_text_last(rows)

    @property
    def label_name(self) -> str:
        """The name of the label column, or an empty string."""
        return "" if self.label is None else self._header.names[self.label]

    def note(self, label_column: LabelColumn | None) -> str:
        """Return the line that tells the user how the table was read."""
        if label_column:
            note = self._columns.note(self._text, self.label, label_column.spam_values)
        else:
            note = self._columns.note(self._text, None)
        header_rows = 1 if self._table.header is None and any(self._header.names) else 0
        if title_rows := self._header.first_data_row - header_rows:
            note += f"; skipped {plural(title_rows, 'row')} above the table"
        return note

    def data_batches(self) -> Iterator[RowBatch]:
        """Yield the rows of data, each with at least as many cells as the header."""
        to_skip = self._header.first_data_row
        for numbers, rows in self._table.batches():
            if to_skip:
                skipped = min(to_skip, len(rows))
                numbers, rows, to_skip = numbers[skipped:], rows[skipped:], to_skip - skipped
            if not rows:
                continue
            if min(map(len, rows)) < self._width:
                rows = [row + [""] * (self._width - len(row)) for row in rows]
            # Files that were concatenated repeat the header.
            if self._table.header is None and self._header.names in rows:
                data = [at for at, row in enumerate(rows) if row != self._header.names]
                numbers, rows = [numbers[at] for at in data], [rows[at] for at in data]
            if rows:
                yield RowBatch(numbers, rows)

    def label_cells(self, batch: RowBatch) -> list[str]:
        """Return each row's cell in the label column, as text."""
        column = self.label
        assert column is not None
        if self._table.separator is None:
            return [cells.as_text(row[column]) for row in batch.rows]
        return [row[column] for row in batch.rows]

    def sources(self, batch: RowBatch) -> Sequence[str]:
        """Return each row's source, which carries any cells that the scan keeps."""
        path = self._file.path
        if not self._kept:
            return [f"{path}:{number}" for number in batch.numbers]
        return [
            RowSource.with_cells(
                f"{path}:{number}",
                {name: cells.as_scalar(row[at]) for name, at in self._kept.items()},
            )
            for number, row in zip(batch.numbers, batch.rows, strict=True)
        ]

    def contents(self, batch: RowBatch) -> Sequence[bytes | str]:
        """Return each row's message, with a line for each text column."""
        last = self._text[-1]
        rows = batch.rows
        if self._text_spills and max(map(len, rows)) > last + 1:
            rows = [self._with_spilled_text(row) for row in rows]
        if len(self._text) == 1:
            texts = [row[last] for row in rows]
            if set(map(type, texts)) == {str}:
                return texts
        contents = []
        for number, row in zip(batch.numbers, rows, strict=True):
            text_cells = [row[at] for at in self._text]
            if any(cells.is_nested(cell) for cell in text_cells):
                raise BadDataError(
                    f"{self._file.name} row {number} has a list or an object in place of its text",
                    "flatten the table, so that each row has its text in one cell",
                )
            contents.append(cells.as_message(text_cells))
        return contents

    def _is_text_last(self, rows: list[list[str]]) -> bool:
        """Return whether cells after the text are more of it, cut off by unquoted separators."""
        last = self._text[-1]
        if any(self._header.names[last + 1 :]) or last < max([self.label or 0, *self._text]):
            return False
        is_only_named_column = self._header.names[last] and not any(self._header.names[:last])
        if is_only_named_column:
            return True
        # Cells that follow in every row are more likely a column that has no name.
        return last > 0 and not all(any(row[last + 1 :]) for row in rows)

    def _with_spilled_text(self, row: Row) -> Row:
        last = self._text[-1]
        pieces = [row[last], *(cell for cell in row[last + 1 :] if cell)]
        return [*row[:last], (self._table.separator or "").join(pieces)]

    def _unique_names(self, columns: list[int]) -> dict[str, int]:
        """Name each column by its header, or by its number if that is empty or already taken."""
        named: dict[str, int] = {}
        for at in dict.fromkeys(columns):
            name = self._header.names[at].strip()
            named[name if name and name not in named else f"column_{at + 1}"] = at
        return named


def _resized(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))
