"""Results to stdout; notes and progress to stderr."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice
from unicodedata import category, east_asian_width

import click

from nbspam.cli.failure import printable

_MESSAGES_BEFORE_A_BAR = 50
_ROWS_THAT_SET_WIDTHS = 10_000  # so that a longer table need not be held in memory
_LONGEST_SHOWN = 80
_ENCODER = json.JSONEncoder(allow_nan=False)
# A spreadsheet runs a cell that starts with one of these, in ASCII or full width.
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def line(text: str = "") -> None:
    """One line of results, at once."""
    _write_line(printable(text))


def json_line(fields: Mapping[str, object]) -> None:
    """One strict JSON object."""
    _write_line(_ENCODER.encode(fields))


def _write_line(text: str) -> None:
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def csv_table(rows: Iterable[Mapping[str, object]], columns: Sequence[str] | None = None) -> None:
    """CSV, a row at a time. Give `columns` to have a header even when there is no row."""
    import csv

    rows = iter(rows)
    first = list(islice(rows, 1))  # so that nothing is printed if the input cannot be read
    names = columns or [name for row in first for name in row]
    if names:
        csv.writer(sys.stdout, lineterminator="\n").writerow(map(_cell, names))
    # Quoted, text stays in one cell even where a semicolon is taken as a separator too.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain(first, rows):
        writer.writerow([_cell(row.get(name)) for name in names])
    sys.stdout.flush()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_SIGNS) else text


def notes(texts: Iterable[str]) -> None:
    """Remarks that are not results."""
    for text in texts:
        click.echo(printable(text), err=True)


def table(rows: Iterable[Sequence[object]], align: str) -> None:
    """Columns, each aligned as `<` or `>` in `align`; its last letter serves for the rest."""
    for text in aligned(rows, align):
        print(text)
    sys.stdout.flush()


def aligned(rows: Iterable[Sequence[object]], align: str) -> Iterator[str]:
    """The lines of a `table`."""
    texts = ([printable(str(cell)) for cell in row] for row in rows)
    opening = list(islice(texts, _ROWS_THAT_SET_WIDTHS))
    widths = [max(map(_width, column)) for column in zip(*opening, strict=True)]
    sides = align.ljust(len(widths), align[-1])
    for row in chain(opening, texts):
        yield "  ".join(map(_padded, row, sides, widths)).rstrip()


def _padded(text: str, side: str, width: int) -> str:
    space = " " * (width - _width(text))
    return text + space if side == "<" else space + text


def _width(text: str) -> int:
    """Chinese, Japanese and Korean letters take two columns of a terminal."""
    if text.isascii():
        return len(text)
    return len(text) + sum(east_asian_width(letter) in "WF" for letter in text)


def caption(found: Iterable[str], indent: int) -> None:
    """A line with a message's sender and subject, if it has anything to show."""
    if parts := [cut(part, _LONGEST_SHOWN) for part in found if part]:
        line(" " * indent + " | ".join(parts))


def cut(text: str, width: int) -> str:
    """No longer than `width`, and without the invisible letters that spam puts between others."""
    text = visible(text)
    return text if len(text) <= width else text[: width - 3] + "..."


def visible(text: str) -> str:
    """Without zero-width and direction marks."""
    return text if text.isascii() else "".join(c for c in text if category(c) != "Cf")


def short_path(path: str) -> str:
    """With a tilde for the home folder."""
    home = os.path.join(os.path.expanduser("~"), "")
    return f"~/{path.removeprefix(home)}" if path.startswith(home) and home != "/" else path


def heading(field: str) -> str:
    """A JSON field's name, for a person. No ham is lost by being called spam."""
    return field.replace("ham_lost", "ham_called_spam").replace("_", " ")


def number(value: float | None, form: str) -> str:
    """A dash for what is undefined."""
    return "-" if value is None else format(value, form)


def counted(messages: Mapping[str, int]) -> str:
    """Such as "12 ham, 1,034 spam"."""
    return ", ".join(f"{n:,} {label}" for label, n in messages.items())


@contextmanager
def progress(
    label: str, wanted: bool = True, total: int | Callable[[], int | None] | None = None
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of messages done. Only a terminal sees a bar.

    `total` may be a function, so that messages are counted only if there will be a bar.
    """
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    length = total() if callable(total) else total
    bar = click.progressbar(count(), length or None, label=label, show_pos=True, file=sys.stderr)
    waiting = 0
    with ExitStack() as shown:

        def advance(messages: int) -> None:
            nonlocal waiting
            waiting += messages
            if waiting >= _MESSAGES_BEFORE_A_BAR:
                if not bar.pos:
                    shown.enter_context(bar)
                bar.update(waiting)
                waiting = 0

        yield advance
        if bar.pos:
            bar.update(waiting)
