"""Read JSON Lines, or a JSON array, as a table with a row for each record."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from nbspam.errors import BadDataError
from nbspam.sources.tables.table import (
    BATCH_ROWS,
    MAX_ROW_CHARACTERS,
    RowBatch,
    Table,
    TableFile,
    row_too_long,
    table_in_memory,
)
from nbspam.util.grouping import groups

Record = dict[str, Any]

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_ONE_OBJECT_ON_A_LINE = re.compile(r"\s*\{(?:.*\}[ \t]*\n|.*\Z)")
_NOT_SPACE = re.compile(r"\S")


def is_json(sample: str) -> bool:
    """Return whether a text starts with a JSON object, or with an array of them."""
    return _JSON_START.match(sample) is not None


def open_table(file: TableFile, sample: str) -> Table:
    """Return the table in a JSON file that starts with the text `sample`.

    Its columns are all the keys that any record has, so this reads the whole file once. JSON Lines
    is then streamed, and any other layout is held in memory.
    """
    if not _ONE_OBJECT_ON_A_LINE.match(sample):
        records = _read_document(file)
        header = list({key: None for record in records for key in record})
        rows = [[record.get(key) for key in header] for record in records]
        return table_in_memory(range(1, len(rows) + 1), rows, header)

    header = list({key: None for _, _, record in _read_lines(file) for key in record})

    def batches() -> Iterator[RowBatch]:
        for lines in groups(_read_lines(file), lambda line: line[1], 1 << 20, BATCH_ROWS):
            yield RowBatch(
                numbers=[number for number, _, _ in lines],
                rows=[[record.get(key) for key in header] for _, _, record in lines],
            )

    return Table(batches, header)


def _read_lines(file: TableFile) -> Iterator[tuple[int, int, Record]]:
    """Yield the number, length and record of each line that is not empty."""
    with file.open_text() as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise row_too_long(file.name)
            if line.isspace():
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise _invalid_json(file, error, number) from error
            yield number, len(line), _as_record(file, value, number)


def _read_document(file: TableFile) -> list[Record]:
    """Return the records of an array, or of indented objects that follow one another."""
    with file.open_text() as text:
        document = text.read()
    decoder = json.JSONDecoder()
    values = []
    position = 0
    while start := _NOT_SPACE.search(document, position):
        try:
            value, position = decoder.raw_decode(document, start.start())
        except (ValueError, RecursionError) as error:
            raise _invalid_json(file, error, getattr(error, "lineno", 1)) from error
        values += value if isinstance(value, list) else [value]
    return [_as_record(file, value, number) for number, value in enumerate(values, 1)]


def _as_record(file: TableFile, value: object, number: int) -> Record:
    if isinstance(value, dict):
        return value
    if isinstance(value, str):
        return {"text": value}
    raise BadDataError(
        f"{file.name} row {number} is neither a JSON object nor a string",
        'write each row as an object, such as {"text": "hello"}',
    )


def _invalid_json(file: TableFile, error: Exception, line: int) -> BadDataError:
    reason = getattr(error, "msg", "it is too large or too deeply nested")
    return BadDataError(f"{file.name} line {line} is not valid JSON ({reason})", "correct it")
