"""Messages from a table in a file, however it separates and quotes its cells.

Each text cell is a body, never parsed for headers.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import Literal, NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, UsageError
from nbspam.labels import Meanings
from nbspam.sources import columns, compression
from nbspam.sources.columns import SAMPLE_ROWS, Row
from nbspam.sources.scan import Item

# How a quote inside a cell is written: doubled, after a backslash as in R, or as it is.
Quoting = Literal["doubled", "backslash", "none"]

MAX_ROW_CHARACTERS = 16 << 20
_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 1 << 20
_SWALLOWED_ROW = re.compile(r"(?i)\n(?:ham|spam|0|1)\t|\t(?:ham|spam|0|1)\r?\n")
_R_VALUE = r"(?:[-+.\de]+|TRUE|FALSE|NA)"  # what R writes without quotes
_SPACED_BY_R = re.compile(rf'\s*(?:{_R_VALUE} )+"|\s*"(?>(?:\\"|[^"])*)" (?:"|{_R_VALUE}\s)')

_SAMPLE_CELL_CHARACTERS = 10_000
_MAX_COLUMNS = 1000  # in which the text and the label are looked for


class Dialect(NamedTuple):
    """A file, and how to read it."""

    path: str
    encoding: str
    separator: str
    quoting: Quoting = "doubled"
    has_row_names: bool = False  # R writes them first in each row, with no header above

    @contextmanager
    def opened(self) -> Iterator[io.TextIOBase]:
        with compression.opened(self.path) as stream:
            yield io.TextIOWrapper(stream, self.encoding)

    def rows(
        self, file: io.TextIOBase, strict: bool = False, is_sample: bool = False
    ) -> Iterator[Row]:
        """The file's rows. No more than the limit on a row is ever held, however it is packed."""
        characters = 0

        def counted(lines: Iterable[str]) -> Iterator[str]:
            nonlocal characters
            for line in lines:
                characters += len(line)
                if characters > MAX_ROW_CHARACTERS:
                    raise _RowTooLongError(
                        f"{self.path} has a row of more than {MAX_ROW_CHARACTERS:,} characters, "
                        "which is the limit",
                        "check its quotes, or remove the row",
                    )
                yield line
            if characters and not is_sample:
                raise csv.Error("its last quote is never closed")

        lines: Iterable[str] = iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), "")
        if self.separator == " ":  # a space at the end would start another cell
            lines = (line.rstrip(" \n") + "\n" * line.endswith("\n") for line in lines)
        if self.quoting == "backslash":
            lines = self._with_doubled_quotes(lines)
        for row in csv.reader(
            counted(lines),
            delimiter=self.separator,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=strict,
        ):
            characters = 0
            yield row

    def _with_doubled_quotes(self, lines: Iterable[str]) -> Iterator[str]:
        """The lines with R's inner quotes doubled. Its `\\"` may also end a text in a backslash."""
        gap = re.escape(self.separator)
        next_cell = rf'(?:{gap}|\n(?:{_R_VALUE}{gap})*)"[^{gap}\n]'
        inner_quote = re.compile(rf'\\"(?!(?:{gap}{_R_VALUE})*(?:{next_cell}|\n*\Z))')
        for line, following in pairwise(chain(lines, [""])):
            if '\\"' in line:
                # The replacement is as long as what it replaces.
                line = inner_quote.sub('""', line + following)[: len(line)]
            yield line


class _RowTooLongError(BadDataError):
    pass


def _dialect_of(path: str, encoding: str) -> Dialect:
    """The dialect of a file. This reads all of it, as one late quote can decide."""
    csv.field_size_limit(1 << 30)
    dialect = Dialect(path, encoding, "\t" if ".tsv" in path.lower()[-9:] else ",")
    try:
        with dialect.opened() as file:
            sample = file.read(_SAMPLE_CHARACTERS)
    except LookupError as error:
        raise UsageError(f"{encoding!r} is not an encoding", "try --encoding cp1252") from error
    if "\0" in sample[:100]:
        raise UnicodeError
    dialect = _with_quoting(_with_separator(dialect, sample))
    return dialect._replace(has_row_names=_has_row_names(_first_rows(dialect, sample)))


def _with_separator(dialect: Dialect, sample: str) -> Dialect:
    """The separator that gives most rows the same number of cells."""
    best_share = 0.5
    quotings: list[Quoting] = ["doubled", "backslash"] if '\\"' in sample else ["doubled"]
    for separator in " " if _SPACED_BY_R.match(sample) else _SEPARATORS:
        for quoting in quotings:
            rows = _first_rows(dialect._replace(separator=separator, quoting=quoting), sample)
            usual = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
            if rows and (usual / len(rows) > best_share or separator == " "):
                best_share, dialect = usual / len(rows), dialect._replace(separator=separator)
    return dialect


def _first_rows(dialect: Dialect, sample: str) -> list[Row]:
    rows = islice(dialect.rows(io.StringIO(sample), is_sample=True), SAMPLE_ROWS)
    return [row for row in rows if "".join(row).strip()]


def _with_quoting(dialect: Dialect) -> Dialect:
    """The first quoting that the whole file keeps to.

    Failing that, a quote in TSV is text, and CSV is read as leniently as a spreadsheet would.
    """
    quoting: Quoting
    for quoting in ("doubled", "backslash"):
        tried = dialect._replace(quoting=quoting)
        with suppress(csv.Error, _RowTooLongError), tried.opened() as file:
            cells = chain.from_iterable(tried.rows(file, strict=True))
            # In TSV, a quote that is only text may happen to be closed some rows further on.
            if not any(tried.separator == "\t" and _SWALLOWED_ROW.search(cell) for cell in cells):
                return tried
    return dialect._replace(quoting="none" if dialect.separator == "\t" else "doubled")


def _has_row_names(rows: list[Row]) -> bool:
    """Whether the header is one cell short, and the first column could be names."""
    if len(rows) < 2 or len(rows[0]) < 2:
        return False
    header, *body = rows
    body = body[:-1] or body  # the sample may end in the middle of a row
    names = {labels.fold(row[0]) for row in body}
    return (
        all(len(row) == len(header) + 1 for row in body)
        and len(names) == len(body)
        and names.isdisjoint([labels.SPAM, labels.HAM, "0"])
        and any(row[-1] for row in body)
    )


def rows_in(
    path: str, encoding: str, wanted: columns.Wanted, meanings: Meanings, label: str
) -> Iterator[Item]:
    """An item for each row, whose source is `path:row`. A `label` is given to them all."""
    try:
        table = _dialect_of(path, encoding)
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
    """An item for each row. With `meanings`, each row has its own label."""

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
