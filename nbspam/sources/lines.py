"""Read a file or a pipe that has one text on each line."""

import io
from collections.abc import Iterator

from nbspam.mail import charsets
from nbspam.sources import foreign
from nbspam.sources.scan import Item, Scan
from nbspam.sources.tables.table import MAX_ROW_CHARACTERS, text_stream, wrong_encoding


def texts_in(
    stream: io.BufferedReader, name: str, path: str, encoding: str, label: str, scan: Scan
) -> Iterator[Item]:
    """Yield each line as soon as it has arrived, with the source `path:line`.

    Empty lines are not learned. They are classified, so that every line gets a reply.
    """
    foreign.refuse_unsupported_format(stream.peek(), name)
    text = text_stream(stream, encoding, errors="surrogateescape")
    try:
        number = 0
        while line := text.readline(MAX_ROW_CHARACTERS):
            number += 1
            if number == 1 and "\0" in line:  # This is what UTF-16 looks like in UTF-8.
                raise wrong_encoding(name, encoding)
            rest = line
            while rest and not rest.endswith("\n"):  # Only the start of a huge line is read.
                rest = text.readline(MAX_ROW_CHARACTERS)
            if line.strip() or not scan.learning:
                yield Item(f"{path}:{number}", label, _repaired(line.removesuffix("\n")))
    except UnicodeError as error:
        raise wrong_encoding(name, encoding) from error
    finally:
        if not text.closed:
            text.detach()  # Otherwise the wrapper would close standard input.


def _repaired(line: str) -> str:
    """Decode a line that had invalid bytes as mail without a charset is decoded."""
    try:
        line.encode()
    except UnicodeEncodeError:
        return charsets.to_text(line.encode(errors="surrogateescape"), "")
    return line
