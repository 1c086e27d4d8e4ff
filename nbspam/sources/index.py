"""Messages from a TREC-style index: lines of `label path`."""

import os
from collections.abc import Iterator
from functools import partial

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, unreadable
from nbspam.sources import files
from nbspam.sources.report import without_report
from nbspam.sources.scan import Item, Scan


def is_index(path: str) -> bool:
    """Whether the name is `index` or ends in `.index`, and the file is no mailbox."""
    return os.path.basename(path).lower().rpartition(".")[2] == "index" and not files.is_mbox(path)


def total_in(index: str) -> int:
    return sum(1 for _ in _entries(index))


def mail_listed_in(index: str, meanings: labels.Meanings, scan: Scan) -> Iterator[Item]:
    """The messages that an index lists, one in each file. Paths may be relative to the index."""
    folder = os.path.join(os.path.dirname(index), "")
    label_of: dict[str, str] = {}
    synonyms = meanings.synonyms((name for _, name, listed in _entries(index) if listed), index)
    for number, name, listed in _entries(index):
        if not listed:
            scan.fail(_bad_line(index, number))
            continue
        if name not in label_of:
            label = labels.checked(name, f"{index} line {number}")
            label_of[name] = synonyms.get(label, label)
        path = listed if listed[0] == os.sep else folder + listed
        if "\\" in listed and not os.path.exists(path):
            path = os.path.join(folder, listed.replace("\\", "/"))
        # Left for a worker to read, which is cheaper than sending it the bytes.
        yield Item(
            path, label_of[name], partial(_listed_message, path, index, number, scan.learning)
        )


def _listed_message(path: str, index: str, number: int, learning: bool) -> bytes:
    try:
        raw = files.message_in(path)
    except NbspamError as error:
        raise type(error)(f"{index} line {number}: {error.cause}", error.remedy) from error
    return without_report(raw) if learning else raw


def _entries(index: str) -> Iterator[tuple[int, str, str]]:
    """Each line's number, label and path. A line that has no path gives an empty one."""
    try:
        with open(index, encoding="utf-8-sig", errors="surrogateescape") as lines:
            for number, line in enumerate(lines, 1):
                cells = line.strip().split(None, 1)
                if "\0" in line:  # not text, so every other line would fail too
                    raise _bad_line(index, number)
                if cells and cells[0][0] != "#":
                    yield number, cells[0], cells[1].strip('"') if len(cells) > 1 else ""
    except OSError as error:
        raise unreadable(index, error) from error


def _bad_line(index: str, number: int) -> BadDataError:
    return BadDataError(
        f"{index} line {number} is not 'label path' in UTF-8", "correct or remove it"
    )
