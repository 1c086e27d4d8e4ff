"""Read a file or a pipe that has one text on each line."""

import codecs
import io
import re
from collections.abc import Iterator

from nbspam.sources import foreign
from nbspam.sources.scan import MessageBatch, Scan
from nbspam.sources.tables.table import (
    MAX_ROW_CHARACTERS,
    looks_like_utf16,
    text_stream,
    wrong_encoding,
)

_READ_BYTES = 1 << 17
# The error handler "surrogateescape" turns each invalid byte into one of these.
_INVALID_BYTE = re.compile("[\udc80-\udcff]")


def texts_in(
    stream: io.BufferedReader, name: str, path: str, encoding: str, label: str, scan: Scan
) -> Iterator[MessageBatch]:
    """Yield the lines that have arrived, without waiting for more. A source is `path:line`.

    Every line is classified, so that a sender gets a reply to each. When learning, empty lines are
    skipped, and invalid bytes raise `BadDataError`.
    """
    foreign.refuse_unsupported_format(stream.peek(), name)
    next_number = 1
    has_invalid_bytes = False
    for lines in _arrived_lines(stream, name, encoding):
        if next_number == 1 and looks_like_utf16(lines[0]):
            raise wrong_encoding(name, encoding)
        numbered = dict(enumerate(lines, next_number))
        next_number += len(lines)
        if not has_invalid_bytes and _INVALID_BYTE.search("".join(lines)):
            has_invalid_bytes = True
            number = next(number for number, line in numbered.items() if _INVALID_BYTE.search(line))
            problem = wrong_encoding(f"{name} line {number}", encoding)
            if scan.learning:
                raise problem
            scan.add_note(str(problem))
        if scan.learning:
            numbered = {number: line for number, line in numbered.items() if line.strip()}
        if numbered:
            sources = [f"{path}:{number}" for number in numbered]
            yield MessageBatch(sources, [label] * len(sources), list(numbered.values()))


def _arrived_lines(stream: io.BufferedReader, name: str, encoding: str) -> Iterator[list[str]]:
    """Yield the lines that each read completes. Only the start of a huge line is kept."""
    text_stream(io.BytesIO(), encoding)  # This refuses a name that is not a text encoding.
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding)("surrogateescape"), translate=True
    )
    unfinished = ""
    is_at_end = False
    while not is_at_end:
        data = stream.read1(_READ_BYTES)
        is_at_end = not data
        try:
            continuation, *further = decoder.decode(data, final=is_at_end).split("\n")
        except UnicodeError as error:
            raise wrong_encoding(name, encoding) from error
        unfinished += continuation[: MAX_ROW_CHARACTERS - len(unfinished)]
        if further:
            *lines, unfinished = [unfinished, *further]
            yield lines
    if unfinished:
        yield [unfinished]
