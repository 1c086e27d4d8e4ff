"""What all table formats have in common: the file that is read, and the rows that come out."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from nbspam.errors import BadDataError, UsageError
from nbspam.sources import compression

Row = list[Any]

MAX_ROW_CHARACTERS = 16 << 20
BATCH_ROWS = 2000
SAMPLE_ROWS = 200  # The dialect, header and columns are chosen by looking at this many rows.


class RowBatch(NamedTuple):
    """Consecutive rows, with the number by which a user can find each."""

    numbers: Sequence[int]
    rows: list[Row]


class Table(NamedTuple):
    """A table in any format."""

    batches: Callable[[], Iterator[RowBatch]]  # Each call starts again at the first row.
    header: list[str] | None = None  # None if any header is among the rows
    separator: str | None = None  # Only delimited text has one, and all its cells are strings.


class TableFile(NamedTuple):
    """The bytes of a table, which can be read any number of times."""

    name: str  # for messages to the user
    path: str  # "-" for standard input
    encoding: str
    content: bytes | None = None  # the decompressed bytes of a pipe, which cannot be opened again

    @contextmanager
    def open_bytes(self) -> Iterator[io.BufferedIOBase]:
        """Open the decompressed content."""
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        with compression.opened(self.path) as stream:
            yield stream

    @contextmanager
    def open_text(self) -> Iterator[io.TextIOBase]:
        """Open the content as text. A wrong or unknown encoding raises an `NbspamError`."""
        with self.open_bytes() as stream:
            try:
                yield text_stream(stream, self.encoding)
            except UnicodeError as error:
                raise wrong_encoding(self.name, self.encoding) from error


def text_stream(stream: Any, encoding: str, errors: str = "strict") -> io.TextIOWrapper:
    """Wrap a binary stream to decode it. Raises `UsageError` if there is no such encoding."""
    try:
        return io.TextIOWrapper(stream, encoding, errors)
    except LookupError as error:
        raise UsageError(f"{encoding!r} is not an encoding", "try --encoding cp1252") from error


def looks_like_utf16(text: str) -> bool:
    """Return whether a text starts with the many NULs that UTF-16 has in another encoding."""
    return text.count("\0", 0, 100) > 1


def wrong_encoding(name: str, encoding: str) -> BadDataError:
    """Return the error for a file that is not text in the expected encoding."""
    return BadDataError(
        f"{name} is not {encoding.removesuffix('-sig')} text",
        "name its encoding, such as --encoding cp1252 or --encoding utf-16",
    )


class RowTooLongError(BadDataError):
    """A row is over the limit, which usually means that a quote is never closed."""


def row_too_long(name: str) -> RowTooLongError:
    """Return the error for a row of more than `MAX_ROW_CHARACTERS`."""
    return RowTooLongError(
        f"{name} has a row of more than {MAX_ROW_CHARACTERS:,} characters, which is the limit",
        "check its quotes, or remove the row",
    )


def table_in_memory(numbers: Sequence[int], rows: list[Row], header: list[str] | None) -> Table:
    """Return a `Table` for rows that have all been read already."""

    def batches() -> Iterator[RowBatch]:
        for start in range(0, len(rows), BATCH_ROWS):
            end = start + BATCH_ROWS
            yield RowBatch(numbers[start:end], rows[start:end])

    return Table(batches, header)
