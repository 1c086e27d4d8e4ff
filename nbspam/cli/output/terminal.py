"""Text for a person: results to stdout, notes and progress to stderr."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice
from typing import TYPE_CHECKING
from unicodedata import category, east_asian_width

import click

from nbspam.util.grouping import Progress
from nbspam.util.wording import printable

if TYPE_CHECKING:
    from nbspam.training.metrics import Rate

_MESSAGES_BEFORE_A_BAR = 50
_ROWS_THAT_SET_WIDTHS = 10_000  # A longer table is streamed, and not held in memory.
_LONGEST_SHOWN = 80


def line(text: str = "") -> None:
    """Print one line of results, at once."""
    lines([text])


def lines(texts: Iterable[str]) -> None:
    """Print some lines of results, in one write."""
    sys.stdout.write("".join([printable(text) + "\n" for text in texts]))
    sys.stdout.flush()


def notes(texts: Iterable[str]) -> None:
    """Print remarks that are not results, on stderr."""
    for text in texts:
        click.echo(printable(text), err=True)


def table(rows: Iterable[Sequence[object]], align: str) -> None:
    """Print rows in columns. See `aligned` for `align`."""
    for text in aligned(rows, align):
        print(text)
    sys.stdout.flush()


def aligned(rows: Iterable[Sequence[object]], align: str) -> Iterator[str]:
    """Yield the lines of a table.

    `align` has `<` (left) or `>` (right) for each column, and its last sign applies to the rest.

    >>> list(aligned([("ham", 5), ("spam", 120)], "<>"))
    ['ham     5', 'spam  120']
    """
    texts = ([printable(str(cell)) for cell in row] for row in rows)
    first_rows = list(islice(texts, _ROWS_THAT_SET_WIDTHS))
    widths = [max(map(_width, column)) for column in zip(*first_rows, strict=True)]
    sides = align.ljust(len(widths), align[-1])
    for row in chain(first_rows, texts):
        yield "  ".join(map(_padded, row, sides, widths)).rstrip()


def _padded(text: str, side: str, width: int) -> str:
    space = " " * (width - _width(text))
    return text + space if side == "<" else space + text


def _width(text: str) -> int:
    """Return a text's width in a terminal, where an East Asian character takes two columns."""
    if text.isascii():
        return len(text)
    return len(text) + sum(east_asian_width(letter) in "WF" for letter in text)


def caption(preview: Iterable[str], indent: int) -> None:
    """Print a message's sender and subject on one line, unless both are empty."""
    if parts := [cut(part, _LONGEST_SHOWN) for part in preview if part]:
        line(" " * indent + " | ".join(parts))


def cut(text: str, width: int) -> str:
    """Shorten a text to `width`, after removing the invisible characters that pad spam."""
    text = visible(text)
    return text if len(text) <= width else text[: width - 3] + "..."


def visible(text: str) -> str:
    """Remove zero-width characters and direction marks."""
    return text if text.isascii() else "".join(c for c in text if category(c) != "Cf")


def short_path(path: str) -> str:
    """Abbreviate the home folder in a path to a tilde."""
    home = os.path.join(os.path.expanduser("~"), "")
    return f"~/{path.removeprefix(home)}" if path.startswith(home) and home != "/" else path


def number(value: float | None, form: str) -> str:
    """Format a number by the specification `form`. None becomes a dash."""
    return "-" if value is None else format(value, form)


def rate_rows(rates: "Mapping[str, Rate]", form: str) -> list[list[str]]:
    """Return a table row for each rate, with its name, value, interval and counts."""
    return [
        [
            # The JSON field says "lost", but a false positive is only misfiled.
            name.replace("ham_lost", "ham_called_spam").replace("_", " "),
            number(rate.rate, form),
            f"{number(rate.low, form)} to {number(rate.high, form)}",
            f"{rate.hits:,} of {rate.total:,}",
        ]
        for name, rate in rates.items()
    ]


@contextmanager
def progress(
    label: str, total: Callable[[], int | None], wanted: bool = True
) -> Iterator[Progress]:
    """Show a progress bar on a terminal. Yields a function that advances it by some messages.

    `total` is a function, so that messages are counted only if there will be a bar.
    """
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    bar = click.progressbar(count(), total() or None, label=label, show_pos=True, file=sys.stderr)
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
