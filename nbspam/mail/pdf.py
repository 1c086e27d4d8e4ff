"""A PDF's first words and links, by pypdf, if the `pdf` extra is installed."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nbspam.mail.budget import Budget, Spent
from nbspam.mail.views import View

MAX_PAGES = 3
_MAX_STREAM_BYTES = 512 << 10
_STEPS_TO_START = 30_000  # more than a server's patience, as pypdf is slow to import
_EVENTS_AT_ONCE = 1000
_STEPS_FOR_THOSE = 700
_STREAM_LIMITS = [
    f"{name}_maximum_output_length"
    for name in ("array_based_stream", "zlib", "lzw", "run_length", "brotli", "ascii85")
]

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # it remarks on every odd file


def read(data: bytes, budget: Budget, characters: int) -> View:
    """Stops after about so many `characters`, or where the budget or the file gives out."""
    budget.spend(_STEPS_TO_START)
    try:
        import pypdf
    except ImportError:
        return View()
    texts: list[str] = []
    links: list[str] = []

    def keep(text: str, *_: object) -> None:
        nonlocal characters
        texts.append(text)
        characters -= len(text)
        if characters <= 0:
            raise Spent

    limits: dict[str, Any] = dict.fromkeys(_STREAM_LIMITS, _MAX_STREAM_BYTES)
    # No other program is ever run on mail.
    settings = pypdf.apply_configuration(jbig2dec_binary=None, **limits)
    with settings, suppress(Exception, Spent), _charged_to(budget):
        pages = list(pypdf.PdfReader(io.BytesIO(data)).pages[:MAX_PAGES])
        for page in pages:
            for annotation in page.annotations or ():
                with suppress(Exception):  # most have no link
                    target = annotation.get_object()["/A"]["/URI"]
                    links.append(target.decode("latin-1") if isinstance(target, bytes) else target)
        for page in pages:
            page.extract_text(visitor_text=keep)
            texts.append(" ")
    return View("".join(texts), [link for link in links if isinstance(link, str)])


@contextmanager
def _charged_to(budget: Budget) -> Iterator[None]:
    """Count the lines of Python that this thread runs. pypdf has no limit on its total work."""
    events = 0

    def count(*_: object) -> Any:
        nonlocal events
        events += 1
        if not events % _EVENTS_AT_ONCE:
            budget.spend(_STEPS_FOR_THOSE)
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(before)
