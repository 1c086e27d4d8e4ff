"""Read the messages that a TREC-style index lists, in lines of the form `label path`."""

import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, unreadable
from nbspam.sources import files
from nbspam.sources.report import without_report
from nbspam.sources.scan import Item, Scan


class _Line(NamedTuple):
    number: int
    label: str
    path: str  # empty if the line has only one word


def is_index(path: str) -> bool:
    """Return whether a file is named `index` or `*.index`, and is not an mbox."""
    return os.path.basename(path).lower().rpartition(".")[2] == "index" and not files.is_mbox(path)


def total_in(index: str) -> int:
    """Return the number of messages that an index lists."""
    return sum(1 for _ in _lines(index))


def mail_listed_in(index: str, meanings: labels.Meanings, scan: Scan) -> Iterator[Item]:
    """Yield the listed messages, one for each file. Paths may be relative to the index."""
    folder = os.path.join(os.path.dirname(index), "")
    label_of: dict[str, str] = {}
    synonyms = meanings.synonyms((line.label for line in _lines(index) if line.path), index)
    for number, name, listed in _lines(index):
        if not listed:
            scan.fail(_bad_line(index, number))
            continue
        if name not in label_of:
            label = labels.checked(name, f"{index} line {number}")
            label_of[name] = synonyms.get(label, label)
        path = listed if listed[0] == os.sep else folder + listed
        if "\\" in listed and not os.path.exists(path):  # The index was written on Windows.
            path = os.path.join(folder, listed.replace("\\", "/"))
        # A worker process reads the file, which is cheaper than sending it the bytes.
        read = partial(_listed_message, path, index, number, scan.learning)
        yield Item(path, label_of[name], read)


def _listed_message(path: str, index: str, number: int, learning: bool) -> bytes:
    try:
        raw = files.message_in(path)
    except NbspamError as error:
        raise type(error)(f"{index} line {number}: {error.cause}", error.remedy) from error
    return without_report(raw) if learning else raw


def _lines(index: str) -> Iterator[_Line]:
    """Yield the lines of an index, except empty lines and comments."""
    try:
        with open(index, encoding="utf-8-sig", errors="surrogateescape") as lines:
            for number, line in enumerate(lines, 1):
                words = line.strip().split(None, 1)
                if "\0" in line:  # The file is not text, so every other line would fail too.
                    raise _bad_line(index, number)
                if words and words[0][0] != "#":
                    path = words[1].strip('"') if len(words) > 1 else ""
                    yield _Line(number, words[0], path)
    except OSError as error:
        raise unreadable(index, error) from error


def _bad_line(index: str, number: int) -> BadDataError:
    return BadDataError(
        f"{index} line {number} is not 'label path' in UTF-8", "correct or remove it"
    )
