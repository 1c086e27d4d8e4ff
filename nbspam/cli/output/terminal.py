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
_ROWS_THAT_SET_WIDTHS = 10_000  # so that a longer table need not be held in memory
_LONGEST_SHOWN = 80


def line(text: str = "") -> None:
    """Print one line of results, at once."""
    sys.stdout.write(printable(text) + "\n")
    sys.stdout.flush()


def notes(texts: Iterable[str]) -> None:
    """Print remarks that are not results."""
    for text in texts:
        click.echo(printable(text), err=True)


def table(rows: Iterable[Sequence[object]], align: str) -> None:
    """Print columns, each aligned as `<` or `>` in `align`; its last letter serves for the rest."""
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
    """The columns that a text takes. Chinese, Japanese and Korean letters take two each."""
    if text.isascii():
        return len(text)
    return len(text) + sum(east_asian_width(letter) in "WF" for letter in text)


def caption(found: Iterable[str], indent: int) -> None:
    """A line with a message's sender and subject, if it has anything to show."""
    if parts := [cut(part, _LONGEST_SHOWN) for part in found if part]:
        line(" " * indent + " | ".join(parts))


def cut(text: str, width: int) -> str:
    """Text of at most `width`, without the invisible letters that spam puts between others."""
    text = visible(text)
    return text if len(text) <= width else text[: width - 3] + "..."


def visible(text: str) -> str:
    """Text without zero-width and direction marks."""
    return text if text.isascii() else "".join(c for c in text if category(c) != "Cf")


def short_path(path: str) -> str:
    """A path with a tilde for the home folder."""
    home = os.path.join(os.path.expanduser("~"), "")
    return f"~/{path.removeprefix(home)}" if path.startswith(home) and home != "/" else path


def number(value: float | None, form: str) -> str:
    """A formatted number, or a dash for one that is undefined."""
    return "-" if value is None else format(value, form)


def rate_rows(rates: "Mapping[str, Rate]", form: str) -> list[list[str]]:
    """For each rate its name, its value, its interval and its counts."""
    return [
        [
            # No ham is lost by being called spam.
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
    """Yields a function to call with each number of messages done. Only a terminal sees a bar.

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
