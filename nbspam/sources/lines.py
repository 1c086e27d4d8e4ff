"""Read a file or a pipe that has one text on each line."""

import io
import re
from collections.abc import Iterator

from nbspam.sources import foreign
from nbspam.sources.scan import Item, Scan
from nbspam.sources.tables.table import (
    MAX_ROW_CHARACTERS,
    looks_like_utf16,
    text_stream,
    wrong_encoding,
)

# The error handler "surrogateescape" turns each invalid byte into one of these.
_INVALID_BYTE = re.compile("[\udc80-\udcff]")


def texts_in(
    stream: io.BufferedReader, name: str, path: str, encoding: str, label: str, scan: Scan
) -> Iterator[Item]:
    """Yield each line as soon as it has arrived, with the source `path:line`.

    Every line is classified, so that a sender gets a reply to each. When learning, empty lines are
    skipped, and invalid bytes raise `BadDataError`.
    """
    foreign.refuse_unsupported_format(stream.peek(), name)
    text = text_stream(stream, encoding, errors="surrogateescape")
    try:
        number = 0
        has_invalid_bytes = False
        while line := text.readline(MAX_ROW_CHARACTERS):
            number += 1
            if number == 1 and looks_like_utf16(line):
                raise wrong_encoding(name, encoding)
            if not has_invalid_bytes and _INVALID_BYTE.search(line):
                has_invalid_bytes = True
                problem = wrong_encoding(f"{name} line {number}", encoding)
                if scan.learning:
                    raise problem
                scan.add_note(str(problem))
            rest = line
            while rest and not rest.endswith("\n"):  # Only the start of a huge line is read.
                rest = text.readline(MAX_ROW_CHARACTERS)
            if line.strip() or not scan.learning:
                yield Item(f"{path}:{number}", label, line.removesuffix("\n"))
    except UnicodeError as error:
        raise wrong_encoding(name, encoding) from error
    finally:
        if not text.closed:
            text.detach()  # Otherwise the wrapper would close standard input.
