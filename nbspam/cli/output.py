"""Results to stdout; notes and progress to stderr."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count

import click

from nbspam.cli.failure import printable

_MESSAGES_BEFORE_A_BAR = 50
_ENCODER = json.JSONEncoder(allow_nan=False)


def line(text: str = "") -> None:
    """One line of results, at once."""
    print(printable(text), flush=True)


def json_line(fields: Mapping[str, object]) -> None:
    """One strict JSON object."""
    print(_ENCODER.encode(fields), flush=True)


def notes(texts: Iterable[str]) -> None:
    """Remarks that are not results."""
    for text in texts:
        click.echo(printable(text), err=True)


def table(rows: Sequence[Sequence[object]], align: str) -> None:
    """Columns, each aligned as `<` or `>` in `align`; its last letter serves for the rest."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), align[-1])
    for row in cells:
        line("  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip())


def number(value: float | None, form: str) -> str:
    """A dash for what is undefined."""
    return "-" if value is None else format(value, form)


def counted(messages: Mapping[str, int]) -> str:
    """Such as "12 ham, 1,034 spam"."""
    return ", ".join(f"{n:,} {label}" for label, n in messages.items())


@contextmanager
def progress(label: str, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of messages done. Only a terminal sees a bar."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    # Mail is streamed, so its total is not known.
    bar = click.progressbar(count(), label=label, show_pos=True, file=sys.stderr)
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
