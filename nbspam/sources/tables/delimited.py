"""Read CSV, TSV and the tables that R writes, whichever way they separate and quote their cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, compress, islice, pairwise
from typing import Literal, NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError
from nbspam.sources.tables import detection
from nbspam.sources.tables.table import (
    BATCH_ROWS,
    MAX_ROW_CHARACTERS,
    SAMPLE_ROWS,
    Row,
    RowBatch,
    RowTooLongError,
    Table,
    TableFile,
    row_too_long,
)

# How a quote inside a cell is written: doubled, after a backslash as in R, or as it is.
Quoting = Literal["doubled", "backslash", "none"]

_SEPARATORS = "\t;,|"  # in order of preference
_BATCH_CHARACTERS = 1 << 20
_SEARCHED_CHARACTERS = 1 << 13  # Longer pieces are slower, as one emoji widens the whole string.
# A whole cell in quotes, under any of the separators.
_QUOTED_CELL = re.compile(r'(?<![^\n\t;,|]) *+"(?:[^"]++|""|)*+"(?![^\n\t;,|])')
# A label beside a line break and a tab, which shows that a TSV cell has run into the next row.
_SWALLOWED_ROW = re.compile(r"(?i)\n(?:ham|spam|0|1)\t|\t(?:ham|spam|0|1)\r?\n")
_R_VALUE = r"(?:[-+.\de]+|TRUE|FALSE|NA)"  # what R writes without quotes
_SPACED_BY_R = re.compile(rf'\s*(?:{_R_VALUE} )+"|\s*"(?>(?:\\"|[^"])*)" (?:"|{_R_VALUE}\s)')


class _Dialect(NamedTuple):
    separator: str
    quoting: Quoting = "doubled"


def open_table(file: TableFile, sample: str) -> Table:
    """Return the table in a delimited file that starts with the text `sample`.

    This reads the whole file once, because a single quote near its end can decide the dialect.
    """
    csv.field_size_limit(1 << 30)
    separator = _find_separator(file, sample)
    dialect = _Dialect(separator, _find_quoting(file, separator))
    has_row_names = _has_row_names(_sample_rows(file, sample, dialect))
    return Table(partial(_numbered_batches, file, dialect, has_row_names), separator=separator)


def _numbered_batches(
    file: TableFile, dialect: _Dialect, has_row_names: bool
) -> Iterator[RowBatch]:
    """Yield the rows that are not empty, numbered as a spreadsheet would number them."""
    next_number = 1
    header_lacks_a_cell = has_row_names
    try:
        with file.open_text() as text:
            for rows in _parse(file.name, text, dialect):
                numbers = range(next_number, next_number + len(rows))
                next_number += len(rows)
                contents = ["".join(row).strip() for row in rows]
                batch = RowBatch(list(compress(numbers, contents)), list(compress(rows, contents)))
                if header_lacks_a_cell and batch.rows:
                    batch.rows[0].insert(0, "")
                    header_lacks_a_cell = False
                yield batch
    except csv.Error as error:
        raise BadDataError(
            f"{file.name} is not a well-formed table ({error})", "check its quotes"
        ) from error


def _parse(
    name: str, text: io.TextIOBase, dialect: _Dialect, strict: bool = False, is_sample: bool = False
) -> Iterator[list[Row]]:
    """Yield lists of rows. The limit on a row's length is enforced before the row is complete.

    Raises `csv.Error` if the text ends inside quotes, unless it is only a sample, and if `strict`
    also for a quote in the wrong place.
    """
    row_characters = 0

    def within_limit(lines: Iterable[str]) -> Iterator[str]:
        nonlocal row_characters
        for line in lines:
            row_characters += len(line)
            if row_characters > MAX_ROW_CHARACTERS:
                raise row_too_long(name)
            yield line
        if row_characters and not is_sample:
            raise csv.Error("its last quote is never closed")

    lines: Iterable[str] = iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), "")
    if dialect.separator == " ":  # A space at the end of a line would start another cell.
        lines = (line.rstrip(" \n") + "\n" for line in lines)
    if dialect.quoting == "backslash":
        lines = _with_doubled_quotes(lines, dialect.separator)
    reader = csv.reader(
        within_limit(lines),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_NONE if dialect.quoting == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=strict,
    )
    while True:
        rows, batch_characters = [], 0
        for row in islice(reader, SAMPLE_ROWS if is_sample else BATCH_ROWS):
            rows.append(row)
            batch_characters += row_characters
            row_characters = 0
            if batch_characters > _BATCH_CHARACTERS:
                break
        if not rows:
            return
        yield rows


def _with_doubled_quotes(lines: Iterable[str], separator: str) -> Iterator[str]:
    r"""Rewrite R's `\"` as `""`, except where it is a final backslash and the closing quote."""
    gap = re.escape(separator)
    next_cell = rf'(?:{gap}|\n(?:{_R_VALUE}{gap})*)"[^{gap}\n]'
    inner_quote = re.compile(rf'\\"(?!(?:{gap}{_R_VALUE})*(?:{next_cell}|\n*\Z))')
    for line, following in pairwise(chain(lines, [""])):
        if '\\"' in line:
            # The pattern looks ahead into the next line. The replacement keeps the line's length.
            line = inner_quote.sub('""', line + following)[: len(line)]
        yield line


def _sample_rows(file: TableFile, sample: str, dialect: _Dialect) -> list[Row]:
    rows = next(_parse(file.name, io.StringIO(sample), dialect, is_sample=True), [])
    return [row for row in rows if "".join(row).strip()]


def _find_separator(file: TableFile, sample: str) -> str:
    """Return the separator that splits the most rows into the same number of cells."""
    if _SPACED_BY_R.match(sample):
        return " "
    quotings: list[Quoting] = ["doubled", "backslash"] if '\\"' in sample else ["doubled"]
    # Punctuation inside quoted cells, such as the semicolons in HTML, is not a separator.
    unquoted = _QUOTED_CELL.sub("x", sample)
    best_separator = "\t" if detection.has_tsv_name(file.path) else ","
    best_share = 0.5
    for separator in _SEPARATORS:
        for quoting in quotings:
            rows = _sample_rows(file, unquoted, _Dialect(separator, quoting))
            widths = Counter(len(row) for row in rows if len(row) > 1)
            share = max(widths.values()) / len(rows) if widths else 0
            if share > best_share:
                best_separator, best_share = separator, share
    return best_separator


def _find_quoting(file: TableFile, separator: str) -> Quoting:
    """Return the first kind of quoting that the whole file obeys.

    If there is none, quotes in TSV are taken as text, and CSV is read as leniently as by Excel.
    """
    # Most files have nothing that the kinds disagree on, and searching is quicker than parsing.
    if not _contains(file, '"' if separator == "\t" else '\\"'):
        return "doubled"
    quoting: Quoting
    for quoting in ("doubled", "backslash"):
        with suppress(csv.Error, RowTooLongError), file.open_text() as text:
            batches = _parse(file.name, text, _Dialect(separator, quoting), strict=True)
            if not any(separator == "\t" and _has_swallowed_row(rows) for rows in batches):
                return quoting
    return "none" if separator == "\t" else "doubled"


def _contains(file: TableFile, wanted: str) -> bool:
    with file.open_text() as text:
        chunk = ""
        while more := text.read(_SEARCHED_CHARACTERS):
            chunk = chunk[-len(wanted) :] + more
            if wanted in chunk:
                return True
    return False


def _has_swallowed_row(rows: list[Row]) -> bool:
    """Return whether a quote that was only text happened to be closed in a later row."""
    return any("\n" in cell and _SWALLOWED_ROW.search(cell) for row in rows for cell in row)


def _has_row_names(rows: list[Row]) -> bool:
    """Return whether each row starts with a name that has no header above it, as R writes."""
    if len(rows) < 2 or len(rows[0]) < 2:
        return False
    header, *body = rows
    body = body[:-1] or body  # The sample may end in the middle of a row.
    row_names = {labels.fold(row[0]) for row in body}
    return (
        all(len(row) == len(header) + 1 for row in body)
        and len(row_names) == len(body)
        and row_names.isdisjoint([labels.SPAM, labels.HAM, "0"])
        and any(row[-1] for row in body)
    )
