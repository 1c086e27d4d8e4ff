"""Read Parquet files and Excel workbooks through pandas. Each needs an optional dependency."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from nbspam.errors import BadDataError, UnavailableError
from nbspam.sources.tables import header, names
from nbspam.sources.tables.table import Table, TableFile, table_in_memory


def open_parquet(file: TableFile) -> Table:
    """Return the table in a Parquet file, which is held in memory."""
    _require("pyarrow", "parquet", f"{file.name} is a Parquet file")
    import pandas  # Imported here for a faster start.

    with _parsing(file, "a Parquet file") as content:
        # Nullable types keep a column of integers exact, even if some are missing.
        frame = pandas.read_parquet(content, dtype_backend="numpy_nullable")
        if any(frame.index.names):  # A named index, such as an id, is one of the table's columns.
            frame = frame.reset_index(allow_duplicates=True)
    rows = frame.astype(object).to_numpy().tolist()
    return table_in_memory(range(1, len(rows) + 1), rows, [str(name) for name in frame.columns])


def open_xlsx(file: TableFile) -> Table:
    """Return the table in an Excel workbook, which is held in memory.

    Raises `BadDataError` if several sheets have data, unless only one has a text column's name.
    """
    _require("openpyxl", "xlsx", f"{file.name} is an Excel spreadsheet")
    import pandas  # Imported here for a faster start.

    with _parsing(file, "a spreadsheet") as content, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # openpyxl warns about styles that it drops.
        sheets = pandas.read_excel(
            content, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    filled = {name: sheet for name, sheet in filled.items() if _names_text(sheet)} or filled
    if len(filled) > 1:
        raise BadDataError(
            f"{file.name} has several sheets: {', '.join(repr(name) for name in filled)}",
            "save the one to read as a file of its own",
        )
    numbers, rows = [], []
    for sheet in filled.values():
        for number, row in enumerate(sheet.to_numpy().tolist(), 1):
            if any(str(cell).strip() for cell in row):
                numbers.append(number)
                rows.append(row)
    return table_in_memory(numbers, rows, header=None)


def _names_text(sheet: Any) -> bool:
    """Return whether a cell near the top of a sheet is a usual name for a text column."""
    top = sheet.head(header.MAX_ROWS_ABOVE_HEADER).to_numpy()
    return any(names.key(str(cell)) in names.TEXT for cell in top.flat)


def _require(package: str, extra: str, cause: str) -> None:
    if not find_spec(package):
        raise UnavailableError(
            f"{cause}, which needs the extra nbspam[{extra}]",
            f"add it with 'pipx inject nbspam {package}' or 'pip install {package}'",
        )


@contextmanager
def _parsing(file: TableFile, description: str) -> Iterator[io.BytesIO]:
    """Yield the file's content, and turn the many errors of a parser into one `BadDataError`."""
    with file.open_bytes() as stream:
        content = io.BytesIO(stream.read())
    try:
        yield content
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        raise BadDataError(
            f"{file.name} cannot be read as {description} ({type(error).__name__})",
            "get a whole copy, or save it as CSV",
        ) from error
